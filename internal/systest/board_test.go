package systest

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/effort"
)

const boardSchema = `CREATE TABLE scores (id INTEGER PRIMARY KEY, season INTEGER, points INTEGER, reached INTEGER, code TEXT UNIQUE);
	CREATE INDEX board ON scores (season, points DESC, reached) RANKED;
	CREATE TABLE users (id INTEGER PRIMARY KEY, name TEXT, team INTEGER);
	CREATE VIEW places AS SELECT id, season, code, rank() OVER best AS shared, row_number() OVER best AS own FROM scores
		WINDOW best AS (PARTITION BY season ORDER BY points DESC, reached)`

// In season 7, player n has the position n. There are ten values of points, so ties in those grow with the table,
// and every two players tie in the time too.
func fillBoard(t *testing.T, r runner, size int64) {
	t.Helper()
	exec(t, r, boardSchema)
	exec(t, r, rankedSeries+"INSERT INTO scores SELECT n, 7, 9 - n * 10 / ?2, n / 2, 'c' || n FROM series", 0, size)
	exec(t, r, rankedSeries+"INSERT INTO scores SELECT -n, 6 + n % 2 * 2, n, n, NULL FROM series", 1, 200)
	exec(t, r, "INSERT INTO users SELECT id, 'user ' || id, id % 5 FROM scores")
}

func boardProbes() []rankedProbe {
	const (
		zrange  = " WHERE season = 7 ZRANGE (points DESC, reached) "
		named   = " FROM scores LEFT JOIN users USING (id)"
		window  = "() OVER (ORDER BY points DESC, reached) AS place"
		ranks   = "SELECT id, rank" + window + " FROM scores WHERE season = 7"
		numbers = "SELECT id, row_number" + window + " FROM scores WHERE season = 7"
	)
	same := func(n, _ int64) ([]any, int64) { return []any{n}, n }
	mirrored := func(n, size int64) ([]any, int64) { return []any{n}, size - 1 - n }
	rank := func(n, _ int64) ([]any, int64) { return []any{n}, n - n%2 + 1 }
	number := func(n, _ int64) ([]any, int64) { return []any{n}, n + 1 }
	return []rankedProbe{
		{"SELECT zrank() FROM scores" + zrange + "AROUND (id = ?) BY 0", same},
		{"SELECT zrank() FROM scores" + zrange + "AROUND (id = ?) BY 0 REV", mirrored},
		{"SELECT zrank() FROM scores WHERE season = 7 ZRANGE (points, reached DESC) AROUND (code = 'c' || ?) BY 0", mirrored},
		{"SELECT id FROM scores" + zrange + "?1 TO ?1", same},
		{"SELECT id FROM scores" + zrange + "-1 - ?1 TO -1 - ?1", mirrored},
		{"SELECT zrank() FROM scores" + zrange + "? TO -inf BYSCORE LIMIT 1", func(n, size int64) ([]any, int64) { return []any{9 - n%10}, n % 10 * size / 10 }},
		{"SELECT users.id" + named + zrange + "?1 TO ?1", same},
		{"SELECT zrank() + 0 * team" + named + zrange + "AROUND (scores.id = ?) BY 0", same},
		{"SELECT shared FROM scores LEFT JOIN (SELECT id, shared FROM places) USING (id)" + zrange + "?1 TO ?1", rank},
		{"SELECT (SELECT shared FROM places WHERE id = scores.id) FROM scores" + zrange + "?1 TO ?1", rank},

		{"SELECT place FROM (" + ranks + " LIMIT 1 OFFSET ?)", rank},
		{"SELECT place FROM (" + ranks + " ORDER BY points DESC, reached LIMIT 1 OFFSET ?)", rank},
		{"SELECT place FROM (" + numbers + " ORDER BY place LIMIT 1 OFFSET ?)", number},
		{"SELECT place FROM (" + ranks + ") ORDER BY place LIMIT 1 OFFSET ?", rank},
		{"SELECT max(place) FROM (" + numbers + ") WHERE place BETWEEN ?1 - 8 AND ?1 + 1", number},
		{"SELECT place FROM (" + ranks + ") WHERE id = ?", rank},
		{"SELECT place + 0 * team FROM (SELECT team, rank" + window + named + " WHERE season = 7 LIMIT 1 OFFSET ?)", rank},
		{"SELECT place FROM (SELECT users.id AS who, rank" + window + named + " WHERE season = 7) WHERE who = ?", rank},
		{"SELECT shared FROM places WHERE id = ?", rank},
		{"SELECT own FROM places WHERE code = 'c' || ?", number},
		{"SELECT own FROM places WHERE season = 7 AND id IN (?, -1)", number},
		{"SELECT own FROM places WHERE season = 7 LIMIT 1 OFFSET ?", number},
		{"SELECT shared FROM places ORDER BY season, own LIMIT 1 OFFSET ? + 99", rank},
		{"SELECT shared FROM users JOIN places USING (id) WHERE users.id = ?", rank},
	}
}

func TestRanksWithTieBreaksDoNotGrowWithTheTable(t *testing.T) {
	t.Parallel()
	costs := func(size int64) map[string]float64 {
		const probes = 20
		db, costs := openDB(t, ":memory:"), map[string]float64{}
		fillBoard(t, db, size)
		for _, state := range []string{"as loaded", "analyzed"} {
			for _, p := range boardProbes() {
				random := rand.New(rand.NewPCG(1, 2))
				for range probes {
					args, want := p.ask(random.Int64N(size), size)
					if diff := cmp.Diff([][]any{{want}}, query(t, db, p.statement, args...)); diff != "" {
						t.Fatalf("%s: %s with %v (-want +got):\n%s", state, p.statement, args, diff)
					}
					keys := keysRead(t, db, p.statement, args...)
					if int64(keys) > size/2 { // or a walk would take minutes to fail
						t.Fatalf("%s: %s with %v read %d keys:\n%s", state, p.statement, args, keys, explain(t, db, p.statement, args...))
					}
					costs[state+": "+p.statement] += float64(keys) / probes
				}
			}
			exec(t, db, "ANALYZE")
		}
		return costs
	}
	rankedCompare(t, costs(2000), costs(effort.Pick[int64](12_000, 40_000, 200_000)))
}

// The keys of a unique index leave out the row's own key, unless they hold a NULL.
func TestAUniqueIndexCountsRowsThatTieInNulls(t *testing.T) {
	t.Parallel()
	const size = 3000
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, season, points, reached); CREATE UNIQUE INDEX i ON t (season, points DESC, reached) RANKED")
	// The seasons NULL, 1 and 2 take turns. In each, the positions follow the ids, and only season 2 has no NULL.
	exec(t, db, rankedSeries+"INSERT INTO t SELECT n, nullif(n % 3, 0), -n / 30, CASE n % 3 WHEN 0 THEN 5 WHEN 2 THEN n END FROM series", 0, size)
	for _, statement := range []string{
		"SELECT zrank() FROM t WHERE season IS nullif(?1 % 3, 0) ZRANGE (points DESC, reached) AROUND (id = ?1) BY 0",
		"SELECT n - 1 FROM (SELECT id, row_number() OVER (PARTITION BY season ORDER BY points DESC, reached, id) AS n FROM t) WHERE id = ?",
	} {
		for id := int64(2000); id < 2040; id++ {
			if diff := cmp.Diff([][]any{{id / 3}}, query(t, db, statement, id)); diff != "" {
				t.Fatalf("%s with %d (-want +got):\n%s", statement, id, diff)
			}
			if keys := keysRead(t, db, statement, id); keys > size/10 {
				t.Fatalf("%s with %d read %d keys", statement, id, keys)
			}
		}
	}
}

func TestExplainSaysWhyZRangeWalksAJoin(t *testing.T) {
	t.Parallel()
	db := openDB(t, ":memory:")
	fillBoard(t, db, 20)
	const order = " ZRANGE (points DESC, reached) 3 TO 5"
	for rest, reason := range map[string]string{
		"LEFT JOIN users USING (id)" + order:                          "",
		"JOIN users USING (id)" + order:                               "the inner join of users may drop or repeat rows",
		"LEFT JOIN users ON team = scores.id" + order:                 "the LEFT JOIN of users is not on a unique key",
		"LEFT JOIN users USING (id) WHERE team IS NOT 1" + order:      "a condition on users may drop rows",
		"LEFT JOIN users USING (id) ZRANGE (points, name) 3 TO 5":     "the order reads users",
		"FULL JOIN users USING (id)" + order:                          "a FULL JOIN may add or repeat rows",
		"JOIN (SELECT 1 AS bonus) ZRANGE (bonus, points DESC) 3 TO 5": "the score is not a table's",
	} {
		plan := explain(t, db, "ANALYZE SELECT * FROM scores "+rest)
		if _, said, _ := strings.Cut(plan, "walking the join because "); !strings.HasPrefix(said, reason) || reason == "" && said != "" {
			t.Errorf("%s: want the reason %q in:\n%s", rest, reason, plan)
		}
	}
}
