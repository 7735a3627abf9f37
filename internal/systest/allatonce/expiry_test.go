//go:build linux

package allatonce

import (
	"fmt"
	"time"
)

// expiry keeps the 30 passes of its last three steps. It expires older ones by moving their end into the past, since the model cannot
// depend on the clock, and leaves them to the sweeper. Their names come round again every fourth step, so a write may find one still held.
//
// When the sweeper comes is not in the model. But in every state, each pass that was issued is either stored or counted by the
// trigger, and has its stamp for just as long as it is stored.
var expiry = feature{
	name: "expiry", pause: 30 * time.Millisecond,
	schema: `CREATE TABLE passes (id INTEGER PRIMARY KEY, name TEXT UNIQUE, ends REAL);
		CREATE INDEX passes_by_end ON passes (ends) EXPIRE AFTER 60;
		CREATE INDEX passes_by_id ON passes (id DESC) RANKED;
		CREATE TABLE stamps (pass INTEGER PRIMARY KEY REFERENCES passes ON DELETE CASCADE);
		CREATE TABLE lapsed (n INTEGER); INSERT INTO lapsed VALUES (0);
		CREATE TRIGGER pass_lapsed AFTER DELETE ON passes BEGIN UPDATE lapsed SET n = n + 1; END`,
	step: script(`UPDATE passes SET ends = id WHERE id <= ($n - 3) * 10;
		INSERT INTO passes SELECT ($n - 1) * 10 + i, 'pass ' || ((($n - 1) * 10 + i) % 40), 9e10 FROM ` + series(1, 10) + `;
		INSERT INTO stamps SELECT id FROM passes WHERE id > ($n - 1) * 10`),
	model: func(n int) state {
		passes := rowsFor(max(1, n*10-29), n*10, func(i int) row { return rowOf(i, fmt.Sprint("pass ", i%40), 9e10) })
		const waiting = "(SELECT lag FROM sett_indexes WHERE name = 'passes_by_end')"
		return state{
			tables:  results{"passes": passes},
			indexes: []string{"passes_by_end", "passes_by_id"},
			others:  []string{"stamps", "lapsed", "pass_lapsed"},
			queries: results{
				"SELECT count(*) FROM passes":                          {rowOf(len(passes))},
				"SELECT count(*) - " + waiting + " FROM stamps":        {rowOf(len(passes))},
				"SELECT n + (SELECT count(*) FROM stamps) FROM lapsed": {rowOf(n * 10)},
			},
		}
	},
}
