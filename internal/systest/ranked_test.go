package systest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/testhook"
)

// rankedSeries gives the numbers n from ?1 up to but not including ?2.
const rankedSeries = "WITH RECURSIVE series(n) AS (SELECT ?1 UNION ALL SELECT n + 1 FROM series WHERE n + 1 < ?2) "

// Member n has the id n and the rank n. Every three have one score.
const rankedFill = rankedSeries + "INSERT INTO players SELECT n, 7, n / 3, 'player ' || n FROM series"

// A rankedProbe asks about member n of size, and knows the answer.
type rankedProbe struct {
	statement string
	ask       func(n, size int64) (args []any, want int64)
}

func rankedProbes() []rankedProbe {
	const (
		id    = "SELECT id FROM players WHERE season = 7 "
		rank  = "SELECT zrank() FROM players WHERE season = 7 ZRANGE points "
		count = "SELECT count(*) FROM players WHERE season = 7 "
	)
	same := func(n, _ int64) ([]any, int64) { return []any{n}, n }
	mirrored := func(n, size int64) ([]any, int64) { return []any{n}, size - 1 - n }
	return []rankedProbe{
		{rank + "AROUND (id = ?) BY 0", same},
		{rank + "AROUND (id = ?) BY 0 REV", mirrored},
		{rank + "? TO +inf BYSCORE LIMIT 1", func(n, _ int64) ([]any, int64) { return []any{n / 3}, n - n%3 }},
		{rank + "? TO -inf BYSCORE REV LIMIT 1", func(n, size int64) ([]any, int64) { return []any{n / 3}, max(0, size-3-n+n%3) }},
		{id + "ZRANGE points ?1 TO ?1", same},
		{id + "ZRANGE points ?1 TO ?1 REV", mirrored},
		{id + "ZRANGE points -1 - ?1 TO -1 - ?1", mirrored},
		{id + "ZRANGE points -inf TO +inf BYSCORE LIMIT 1 OFFSET ?", same},
		{id + "ORDER BY points, id LIMIT 1 OFFSET ?", same},
		{id + "ORDER BY points DESC, id DESC LIMIT 1 OFFSET ?", mirrored},
		{count, func(_, size int64) ([]any, int64) { return nil, size }},
		{count + "AND points >= 0 AND points < ?", func(n, _ int64) ([]any, int64) { return []any{n / 3}, n - n%3 }},
		{count + "AND (points, id) > (?1 / 3, ?1)", mirrored},
		{count + "ZRANGE points 0 TO ? EXCLUSIVE BYSCORE", func(n, _ int64) ([]any, int64) { return []any{n / 3}, n - n%3 }},
		{count + "ZRANGE points +inf TO ? BYSCORE REV", func(n, size int64) ([]any, int64) { return []any{n / 3}, size - n + n%3 }},
		{"SELECT (SELECT count(*) FROM players WHERE season = me.season AND (points, id) < (me.points, me.id)) FROM players AS me WHERE id = ?", same},
	}
}

// rankedCosts returns the mean keys read by each probe in each state of a database.
func rankedCosts(t *testing.T, size int64) map[string]float64 {
	probes := effort.Pick(15, 60, 60)
	costs := map[string]float64{}
	measure := func(state string, r runner, size int64) {
		for _, p := range rankedProbes() {
			random, total := rand.New(rand.NewPCG(1, 2)), 0
			for range probes {
				args, want := p.ask(random.Int64N(size), size)
				if diff := cmp.Diff([][]any{{want}}, query(t, r, p.statement, args...)); diff != "" {
					t.Fatalf("%s: %s with %v (-want +got):\n%s", state, p.statement, args, diff)
				}
				total += keysRead(t, r, p.statement, args...)
			}
			costs[state+": "+p.statement] = float64(total) / float64(probes)
		}
	}
	dsn := t.TempDir() + "?sync=off"
	db := openDB(t, dsn)
	conn := openConn(t, db)
	exec(t, conn, `CREATE TABLE players (id INTEGER PRIMARY KEY, season INTEGER, points INTEGER, name TEXT);
		CREATE INDEX by_points ON players (season, points) RANKED; CREATE TABLE ballast (b)`)
	exec(t, conn, rankedFill, 0, size)
	measure("committed", conn, size)

	exec(t, conn, "BEGIN")
	exec(t, conn, rankedFill, size, size+300)
	measure("writing", conn, size+300)
	exec(t, conn, "SAVEPOINT s; INSERT INTO ballast VALUES (zeroblob(12000000))") // more than a buffer holds
	exec(t, conn, rankedFill, size+300, size+600)
	measure("spilled", conn, size+600)
	exec(t, conn, "ROLLBACK TO s")
	measure("back at a savepoint", conn, size+300)
	exec(t, conn, "ROLLBACK")
	measure("rolled back", conn, size)

	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	measure("reopened", openDB(t, dsn), size)
	return costs
}

// rankedCompare wants each cost to be at most twice its base.
func rankedCompare(t *testing.T, base, costs map[string]float64) {
	t.Helper()
	for what, cost := range costs {
		if cost == 0 || cost > 2*base[what] {
			t.Errorf("%s: read %.1f keys, against %.1f", what, cost, base[what])
		}
	}
}

func TestRankPositionAndCountDoNotGrowWithTheTable(t *testing.T) {
	rankedCompare(t, rankedCosts(t, 2000), rankedCosts(t, effort.Pick[int64](12_000, 40_000, 200_000)))
}

func TestSortedSetCallsDoNotGrowWithTheSet(t *testing.T) {
	costs := func(size int64) map[string]float64 {
		const probes = 100
		ctx, db, costs := t.Context(), openDB(t, ":memory:"), map[string]float64{}
		exec(t, db, rankedSeries+"INSERT INTO zsets SELECT 'z', n, n FROM series", 0, size)
		// Among these, the statistics say that a set is tiny.
		exec(t, db, rankedSeries+"INSERT INTO zsets SELECT n, 'only', 0 FROM series", 0, size)
		exec(t, db, "ANALYZE")
		query(t, db, "SELECT count(*) FROM zsets WHERE key = 'z' AND score > 0") // the first use
		for name, call := range map[string]func(*sett.SortedSet, int64) error{
			"Rank":        func(s *sett.SortedSet, n int64) error { return zerr(s.Rank(ctx, fmt.Sprint(n))) },
			"Around":      func(s *sett.SortedSet, n int64) error { return zerr(s.Around(ctx, fmt.Sprint(n), 2)) },
			"Slice":       func(s *sett.SortedSet, n int64) error { return zerr(s.Slice(ctx, n, n+9)) },
			"Band":        func(s *sett.SortedSet, n int64) error { return zerr(s.Band(ctx, float64(n/2), float64(n), 10)) },
			"Count":       func(s *sett.SortedSet, n int64) error { return zerr(s.Count(ctx, float64(n/2), float64(n))) },
			"RemoveSlice": func(s *sett.SortedSet, n int64) error { return zerr(s.RemoveSlice(ctx, n, n)) },
			"RemoveBand":  func(s *sett.SortedSet, n int64) error { return zerr(s.RemoveBand(ctx, float64(n), float64(n))) },
		} {
			random := rand.New(rand.NewPCG(3, 4))
			for i := range 2 * probes {
				zrolledBack(t, db, func(tx *sett.Tx) {
					set, what := tx.SortedSet("z"), name
					if i%2 == 1 {
						set, what = set.Reverse(), name+" in reverse"
					}
					zcheck(t, call(set, random.Int64N(size)))
					costs[what] += float64(testhook.KeysRead(tx)) / probes
				})
			}
		}
		return costs
	}
	rankedCompare(t, costs(2000), costs(effort.Pick[int64](12_000, 40_000, 200_000)))
}

// churnSlack allows for one jump over dead keys, and for those too few to be worth a jump.
const churnSlack = 24

// churnCosts runs a step many times, and compares the mean keys that it reads first and last.
func churnCosts(t *testing.T, step func(n int, measured bool) (keys int)) {
	t.Helper()
	const window = 200
	steps := effort.Pick(3000, 10_000, 200_000) + window
	var first, last float64
	for n := range steps {
		switch {
		case n < window:
			first += float64(step(n, true)) / window
		case n >= steps-window:
			last += float64(step(n, true)) / window
		default:
			step(n, false)
		}
	}
	if first == 0 || last > first+1 {
		t.Errorf("read %.1f keys at first, and %.1f after %d steps", first, last, steps)
	}
}

func TestChurnSlowsNeitherATableNorItsNeighbours(t *testing.T) {
	for _, index := range []string{"plain", "ranked"} {
		for use, statement := range map[string]string{
			"queue":     "UPDATE jobs SET due = ?1 WHERE queue = 'b' ZRANGE due -inf TO ?1 BYSCORE LIMIT 1",
			"heartbeat": "UPDATE jobs SET due = ?1 WHERE queue = 'b' ZRANGE due 0 TO 0 REV",
		} {
			t.Run(use+"/"+index, func(t *testing.T) {
				t.Parallel()
				conn := openConn(t, openDB(t, ":memory:"))
				exec(t, conn, "CREATE TABLE jobs (id INTEGER PRIMARY KEY, queue TEXT, due INTEGER);"+
					"CREATE INDEX by_due ON jobs (queue, due)"+map[string]string{"ranked": " RANKED"}[index])
				exec(t, conn, rankedSeries+"INSERT INTO jobs SELECT n, char(97 + n % 3), n - 300 FROM series", 0, 300)
				reads := func() map[string]int {
					costs := map[string]int{}
					for _, queue := range []string{"a", "c", "b"} {
						for _, clause := range []string{"0 TO 0", "0 TO 0 REV", "-inf TO +inf BYSCORE"} {
							read := "SELECT id FROM jobs WHERE queue = '" + queue + "' ZRANGE due " + clause
							costs[read] = keysRead(t, conn, read)
						}
					}
					return costs
				}
				query(t, conn, "SELECT count(*) FROM jobs WHERE queue = 'b'") // so that writers keep the counts
				before := reads()
				churnCosts(t, func(n int, measured bool) int {
					if measured {
						return keysRead(t, conn, statement, n)
					}
					if changed := exec(t, conn, statement, n).RowsAffected; changed != 1 {
						t.Fatalf("step %d changed %d rows", n, changed)
					}
					return 0
				})
				if use == "heartbeat" { // nothing has yet read below the newest score
					query(t, conn, "SELECT id FROM jobs WHERE queue = 'b' ORDER BY due")
				}
				for read, cost := range reads() {
					if cost > before[read]+churnSlack {
						t.Errorf("%s: read %d keys before, and %d after", read, before[read], cost)
					}
				}
			})
		}
	}
}

func TestClaimsSlowNeitherAQueueNorTheSetsBesideIt(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), openDB(t, ":memory:")
	neighbours := []string{"a", "r", "t"} // around the queue, and around its receipts
	for _, name := range neighbours {
		exec(t, db, rankedSeries+"INSERT INTO zsets SELECT ?3, n, n FROM series", 0, 100, name)
	}
	costs := func() map[string]float64 {
		costs := map[string]float64{}
		for _, name := range neighbours {
			zrolledBack(t, db, func(tx *sett.Tx) {
				for _, set := range []*sett.SortedSet{tx.SortedSet(name), tx.SortedSet(name).Reverse()} {
					zcheck(t, errors.Join(zerr(set.Rank(ctx, "50")), zerr(set.Slice(ctx, 60, 62)), zerr(set.Count(ctx, math.Inf(-1), math.Inf(1)))))
				}
				costs[name] = float64(testhook.KeysRead(tx))
			})
		}
		return costs
	}
	costs() // the first use
	before := costs()
	// Each job outlives the transactions that put and claim it, so it leaves dead keys in the store.
	var held sett.Claim
	churnCosts(t, func(n int, _ bool) (keys int) {
		zcheck(t, db.Update(ctx, func(tx *sett.Tx) (err error) {
			q := tx.Queue("q")
			if n > 1 {
				zcheck(t, q.Ack(ctx, held))
			}
			if n > 0 {
				held, err = q.Claim(ctx, time.Hour)
			}
			keys = int(testhook.KeysRead(tx))
			return errors.Join(err, q.Put(ctx, fmt.Sprint(n), time.Unix(int64(n), 0)))
		}))
		return keys
	})
	rankedCompare(t, before, costs())
}
