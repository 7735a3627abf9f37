//go:build linux

package allatonce

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const contestants = 300

// boards keeps a leaderboard with tie-breaks. In each step the oldest contestant leaves and a new one is moved, both by
// a ZRANGE over a list. Its model has positions, names by a join, and ranks.
var boards = feature{
	name: "boards", pause: 20 * time.Millisecond,
	schema: `CREATE TABLE contest (id INTEGER PRIMARY KEY, points INTEGER, reached INTEGER);
		CREATE INDEX contest_order ON contest (points DESC, reached) RANKED;
		CREATE TABLE medals (points INTEGER PRIMARY KEY, medal TEXT);
		INSERT INTO medals SELECT i, 'medal ' || i FROM ` + series(0, 10) + `;
		INSERT INTO contest SELECT i, i % 11, i % 7 FROM ` + series(1, contestants),
	step: script(fmt.Sprintf(`DELETE FROM contest ZRANGE (points DESC, reached) AROUND (id = $n) BY 0;
		INSERT INTO contest VALUES ($n + %[1]d, 99, ($n + %[1]d) %% 7);
		UPDATE contest SET points = id %% 11 ZRANGE (points DESC, reached) 0 TO 0`, contestants)),
	model: func(n int) state {
		var ids []int
		for id := n + 1; id <= n+contestants; id++ {
			ids = append(ids, id)
		}
		order := func(a, b int) int { return cmp.Or(b%11-a%11, a%7-b%7) }
		slices.SortStableFunc(ids, order)
		rank := func(at int) int {
			return 1 + slices.IndexFunc(ids, func(id int) bool { return order(id, ids[at]) == 0 })
		}
		at := 2 + n*13%(contestants-5)
		const ranks = "SELECT id, rank() OVER (ORDER BY points DESC, reached) FROM contest"
		around := fmt.Sprintf("SELECT zrank(), id, medal FROM contest LEFT JOIN medals USING (points) ZRANGE (points DESC, reached) AROUND (id = %d) BY 2", ids[at])
		return state{
			tables: results{
				"contest": rowsFor(n+1, n+contestants, func(i int) row { return rowOf(i, i%11, i%7) }),
				"medals":  rowsFor(0, 10, func(i int) row { return rowOf(i, fmt.Sprint("medal ", i)) }),
			},
			indexes: []string{"contest_order"},
			queries: results{
				around: rowsFor(at-2, at+2, func(i int) row { return rowOf(i, ids[i], fmt.Sprint("medal ", ids[i]%11)) }),
				fmt.Sprintf("%s LIMIT 3 OFFSET %d", ranks, at):                  rowsFor(at, at+2, func(i int) row { return rowOf(ids[i], rank(i)) }),
				fmt.Sprintf("SELECT * FROM (%s) WHERE id = %d", ranks, ids[at]): {rowOf(ids[at], rank(at))},
			},
		}
	},
}
