//go:build linux

package allatonce

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

const parcels = 1200 // enough for an index on them to be built online

// generated keeps parcels in a table with SQLite's key rules, whose columns of both generated kinds are under indexes
// of each kind. It moves one parcel a step. Now and then it builds an index on a virtual column, and alters the table.
var generated = feature{
	name: "generated", pause: 40 * time.Millisecond,
	schema: `PRAGMA key_rules = sqlite;
		CREATE TABLE parcels (code TEXT PRIMARY KEY, facts TEXT, weight INTEGER AS (facts ->> 'weight'),
			label AS (upper(code)) STORED UNIQUE, heavy AS (weight > 50)) PARTITION BY HASH (code) PARTITIONS 3;
		PRAGMA key_rules = default;
		CREATE INDEX parcels_by_weight ON parcels (weight) RANKED;
		CREATE INDEX parcels_by_heavy ON parcels (heavy) INCLUDE (weight) ASYNC;
		INSERT INTO parcels SELECT 'p' || i, json_object('weight', i % 89) FROM ` + series(1, parcels),
	prepare: every(10, execute("CREATE INDEX IF NOT EXISTS parcels_built ON parcels (heavy, label)")),
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		text := fmt.Sprintf(`DELETE FROM parcels WHERE label = 'P' || $n;
			INSERT INTO parcels VALUES ('p' || ($n + %[1]d), '{"weight":0}');
			UPDATE parcels SET facts = json_set(facts, '$.weight', weight + ($n + %[1]d) %% 89) WHERE rowid = $n + %[1]d;`, parcels)
		switch n % 10 {
		case 3:
			text += "ALTER TABLE parcels ADD CONSTRAINT light CHECK (weight < 89); ALTER TABLE parcels ALTER weight SET NOT NULL"
		case 6:
			text += "ALTER TABLE parcels DROP CONSTRAINT light; ALTER TABLE parcels ALTER weight DROP NOT NULL; DROP INDEX IF EXISTS parcels_built"
		}
		return script(text)(ctx, tx, n)
	},
	model: func(n int) state {
		light := 0
		rows := rowsFor(n+1, n+parcels, func(i int) row {
			heavy := 1
			if i%89 <= 50 {
				heavy, light = 0, light+1
			}
			return rowOf(fmt.Sprint("p", i), fmt.Sprintf(`{"weight":%d}`, i%89), i%89, fmt.Sprint("P", i), heavy)
		})
		return state{
			tables:   results{"parcels": rows},
			indexes:  []string{"parcels_by_weight", "parcels_by_heavy"},
			prepared: []string{"parcels_built"},
			queries:  results{"SELECT count(*) FROM parcels WHERE weight <= 50": {rowOf(light)}},
		}
	},
}
