//go:build linux

package allatonce

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

const (
	seasonSize = 300        // enough for a set to be deleted whole
	year2100   = 4102444800 // in Unix seconds
)

// seasons ends a large set each step, by DEL or by expiry, and fills its name again at once, with a new deadline.
// It also leaves a copy that has expired to the background, and renames a small set.
var seasons = feature{
	name: "seasons", pause: 100 * time.Millisecond,
	schema: "ZADD champion:0 0 ann",
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		end := []string{"DEL season", "EXPIRE season 0"}[n%2]
		_, err := tx.Exec(ctx, fmt.Sprintf(`%s;
			INSERT INTO zsets SELECT 'season', 'p' || i, i FROM %s;
			EXPIREAT season %d; COPY season ended:%d; EXPIRE ended:%[4]d 0; RENAME champion:%d champion:%[4]d`,
			end, series(n, n+seasonSize-1), year2100+n, n, n-1))
		return err
	},
	model: func(n int) state {
		champion := rowOf(fmt.Sprint("champion:", n), "ann", 0.0)
		if n == 0 {
			return state{tables: results{"zsets": {champion}}}
		}
		members := rowsFor(n, n+seasonSize-1, func(i int) row { return rowOf("season", fmt.Sprint("p", i), float64(i)) })
		return state{
			tables: results{"zsets": append(members, champion)},
			queries: results{
				"ZCARD season":          {rowOf(seasonSize)},
				"ZRANGE season 200 200": {rowOf(fmt.Sprint("p", n+200))},
				"EXPIRETIME season":     {rowOf(year2100 + n)},
				"KEYS ended:*":          nil,
			},
		}
	},
}
