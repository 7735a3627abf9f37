package systest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/engine"
)

// eventually waits for something that happens in the background.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting until " + what)
		}
	}
}

func waitForNoStrayKeys(t *testing.T, db *sett.DB) {
	t.Helper()
	eventually(t, "no stray keys are left", func() bool { return must(strayKeys(db)) == 0 })
}

// A cost is the keys that a statement read, its seeks, and the keys that it wrote.
type cost struct{ Read, Seeks, Written int }

var costFigures = regexp.MustCompile(`keys read=(\d+), seeks=(\d+)(?:, keys written=(\d+))?`)

func costOf(t *testing.T, r runner, statement string) cost {
	t.Helper()
	figures := costFigures.FindStringSubmatch(explain(t, r, "ANALYZE "+statement))
	return cost{must(strconv.Atoi(figures[1])), must(strconv.Atoi(figures[2])), must(strconv.Atoi("0" + figures[3]))}
}

// The figures here are those of docs/indexes.md.
func TestEachFormCostsWhatItsDesignSays(t *testing.T) {
	const (
		byKeyRange   = "SELECT * FROM t WHERE id BETWEEN 101 AND 200"
		byCustomer   = "SELECT total FROM t WHERE customer = 7"
		inPartition  = "SELECT id FROM t WHERE customer = 7 AND day > 0"
		acrossThem   = "SELECT id FROM t WHERE day = 7"
		changeKey    = "UPDATE t SET id = -id WHERE id = 500"
		changeTotal  = "UPDATE t SET total = 0 WHERE id = 600"
		changeDay    = "UPDATE t SET day = 0 WHERE id = 700"
		threeIndexes = "CREATE INDEX a ON t (customer); CREATE INDEX b ON t (day); CREATE INDEX c ON t (total)"
		partitioned  = "PRIMARY KEY (customer, id)) PARTITION BY HASH (customer) PARTITIONS 8;"
	)
	for _, form := range []struct {
		name, definition string
		costs            map[string]cost
	}{
		{"clustered", "PRIMARY KEY (id));" + threeIndexes, map[string]cost{byKeyRange: {100, 1, 0}, changeKey: {2, 2, 8}}},
		{"heap", "PRIMARY KEY (id)) HEAP;" + threeIndexes, map[string]cost{byKeyRange: {200, 101, 0}, changeKey: {3, 3, 3}}},
		{"plain", "PRIMARY KEY (id)); CREATE INDEX a ON t (customer, day)",
			map[string]cost{byCustomer: {20, 11, 0}, changeTotal: {1, 1, 1}, changeDay: {1, 1, 3}}},
		{"covering", "PRIMARY KEY (id)); CREATE INDEX a ON t (customer, day) INCLUDE (total)",
			map[string]cost{byCustomer: {10, 1, 0}, changeTotal: {1, 1, 2}}},
		{"partial", "PRIMARY KEY (id)); CREATE INDEX a ON t (customer, day) WHERE customer < 10", map[string]cost{byCustomer: {20, 11, 0}, changeDay: {1, 1, 1}}},
		{"async", "PRIMARY KEY (id)); CREATE INDEX a ON t (customer, day) ASYNC", map[string]cost{changeDay: {2, 1, 3}}},
		{"feed", "PRIMARY KEY (id)); CREATE CHANGEFEED f ON t", map[string]cost{changeDay: {2, 1, 3}}},
		{"local", partitioned + "CREATE INDEX a ON t (day) LOCAL", map[string]cost{acrossThem: {10, 8, 0}, inPartition: {10, 1, 0}}},
		{"global", partitioned + "CREATE INDEX a ON t (day) GLOBAL", map[string]cost{acrossThem: {10, 1, 0}}},
	} {
		for statement, want := range form.costs {
			db := openDB(t, ":memory:")
			exec(t, db, "CREATE TABLE t (id INTEGER, customer INTEGER, day INTEGER, total REAL, "+form.definition)
			exec(t, db, series+"INSERT INTO t SELECT i, i % 300, 1 + i / 10, i FROM n", 3000)
			if got := costOf(t, db, statement); got != want {
				t.Errorf("%s: %s costs %+v, want %+v\n%s", form.name, statement, got, want, explain(t, db, statement))
			}
		}
	}
}

func TestPartitionedRanksAreExactAndCheap(t *testing.T) {
	const rows = 20_000
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, score INTEGER) PARTITION BY HASH (id) PARTITIONS 7;
		CREATE INDEX by_score ON t (score) RANKED`)
	exec(t, db, series+"INSERT INTO t SELECT i, (i - 1) / 3 FROM n", rows) // so a row's rank is its id less one
	wantPlan(t, explain(t, db, "SELECT * FROM t WHERE id = 5"), "1 of 7 partitions")
	wantPlan(t, explain(t, db, "SELECT * FROM t WHERE id IN (5, 6)"), "up to 2 of 7 partitions")
	wantPlan(t, explain(t, db, "SELECT * FROM t WHERE score = 5"), "all 7 partitions")
	random := rand.New(rand.NewPCG(5, 5))
	for _, at := range append([]int{0, 17, 112, 113, rows - 1}, random.Perm(rows)[:200]...) {
		wantRows(t, db, fmt.Sprintf("SELECT zrank(), id FROM t ZRANGE score %d TO %[1]d", at), []any{at, at + 1})
		wantRows(t, db, fmt.Sprintf("SELECT id FROM t ORDER BY score DESC, id DESC LIMIT 1 OFFSET %d", at), []any{rows - at})
		wantRows(t, db, fmt.Sprintf("SELECT zrank() FROM t ZRANGE score AROUND (id = %d) BY 0", at+1), []any{at})
	}
	wantRows(t, db, fmt.Sprintf("SELECT id FROM t ZRANGE score %d TO -1", rows))
	if keys := keysRead(t, db, "SELECT id FROM t ZRANGE score 12345 TO 12345"); keys > rows/10 {
		t.Errorf("a position took %d keys", keys)
	}
}

// buildUnderWriters runs a CREATE INDEX on t while four writers change it, and returns how many commits overlapped with the build.
func buildUnderWriters(t *testing.T, db *sett.DB, rows int, create string) int64 {
	t.Helper()
	var overlapping atomic.Int64
	var built atomic.Bool
	var writers sync.WaitGroup
	for seed := range uint64(4) {
		writers.Go(func() {
			for r := rand.New(rand.NewPCG(seed, 9)); !built.Load(); {
				script := []string{
					"UPDATE t SET score = score + 1, note = note || 'x' WHERE id = ?1",
					"DELETE FROM t WHERE id = ?1",
					"INSERT OR IGNORE INTO t VALUES (?1, ?1 % 7, 'new', -?1)",
					"UPDATE OR IGNORE t SET id = id + 1 WHERE id = ?1",
					"BEGIN; DELETE FROM t WHERE id BETWEEN ?1 AND ?1 + 5; ROLLBACK",
					"UPDATE t SET tag = (SELECT sum(tag) FROM t WHERE id IN (?1, ?1 + 1)) - tag " + // two rows swap their tags
						"WHERE id IN (?1, ?1 + 1) AND (SELECT count(*) FROM t WHERE id IN (?1, ?1 + 1)) = 2 AND NOT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'online')",
				}[r.IntN(6)]
				_, err := db.Exec(t.Context(), script, 1+r.IntN(rows))
				var building int64
				if err = errors.Join(err, db.QueryRow(t.Context(), "SELECT count(*) FROM sett_indexes WHERE state = 'building'").Scan(&building)); err != nil {
					t.Error(script, err)
					return
				}
				overlapping.Add(building)
			}
		})
	}
	_, err := db.Exec(t.Context(), create)
	built.Store(true)
	if writers.Wait(); err != nil {
		t.Fatal(err)
	}
	return overlapping.Load()
}

func TestIndexBuiltUnderWritersEqualsOneBuiltAtRest(t *testing.T) {
	rows := effort.Pick(5000, 20_000, 40_000)
	for layout, index := range map[string]string{
		"":                                    "INDEX %s ON t (score DESC) INCLUDE (note) RANKED",
		"HEAP":                                "INDEX %s ON t (length(note)) WHERE score > 2",
		"PARTITION BY HASH (id) PARTITIONS 4": "UNIQUE INDEX %s ON t (id, tag)",
		"STRICT":                              "INDEX %s ON t (tag) ASYNC",
	} {
		db := openDB(t, t.TempDir()+"?sync=off&memory=1MB")
		exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, score INT, note TEXT, tag INT) "+layout)
		exec(t, db, series+"INSERT INTO t SELECT i, i % 100, 'note', i FROM n", rows)
		if commits := buildUnderWriters(t, db, rows, "CREATE "+fmt.Sprintf(index, "online")); commits == 0 && !testing.Short() {
			t.Errorf("%s: no writer got on during the build", index)
		}
		exec(t, db, "WAIT FOR INDEX online; BEGIN; CREATE "+fmt.Sprintf(index, "rested")+"; COMMIT")
		const read = "SELECT id, score, note FROM t INDEXED BY %s WHERE score + 0 > 2 AND score > 2"
		if diff := cmp.Diff(query(t, db, fmt.Sprintf(read, "rested")), query(t, db, fmt.Sprintf(read, "online"))); diff != "" {
			t.Errorf("%s:\n%s", index, diff)
		}
		wantRows(t, db, "SELECT count(DISTINCT entries || ' ' || size) FROM sett_indexes WHERE name IN ('online', 'rested')", []any{1})
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	}
}

// interruptBuild runs create, and meanwhile in a transaction between the build's start and its end.
// It needs a synctest bubble.
func interruptBuild(ctx context.Context, t *testing.T, db *sett.DB, create string, meanwhile func(*sett.Conn)) error {
	t.Helper()
	first, gate := openConn(t, db), openConn(t, db)
	exec(t, first, "BEGIN")
	queue := func(run func() (sett.Result, error)) <-chan error {
		done := make(chan error, 1)
		go func() {
			_, err := run()
			done <- err
		}()
		synctest.Wait()
		return done
	}
	// Writers take turns in order, so the gate gets one between the two of the build.
	done := queue(func() (sett.Result, error) { return db.Exec(ctx, create) })
	begun := queue(func() (sett.Result, error) { return gate.Exec(t.Context(), "BEGIN") })
	exec(t, first, "COMMIT")
	if err := <-begun; err != nil {
		t.Fatal(err)
	}
	wantRows(t, gate, "SELECT count(*) FROM sett_indexes WHERE state = 'building'", []any{1})
	meanwhile(gate)
	exec(t, gate, "COMMIT")
	return <-done
}

func TestInterruptedBuildIsWholeOrLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const create = "CREATE UNIQUE INDEX by_tag ON t (tag)"
		for _, test := range []struct{ meanwhile, wantErr string }{
			{"UPDATE t SET tag = 3001 - tag", ""}, // every row takes another's value
			{"ALTER TABLE t DROP spare; UPDATE t SET tag = -1 WHERE id = 1", ""},
			{"CREATE INDEX other ON t (spare)", ""},
			{"DROP TABLE t; CREATE TABLE t (tag); INSERT INTO t VALUES (1)", ""},
			{"UPDATE t SET tag = 7 WHERE id = 1", "tag = 7 is taken"},
			{"INSERT INTO t (tag) VALUES (-1), (-1)", "tag = -1 is taken"},
			{"DROP TABLE t", "no such table"},
			{"CREATE TABLE by_tag (x)", "already exists"},
			{"", "context canceled"},
		} {
			db := openDB(t, ":memory:")
			exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, spare, tag);"+series+"INSERT INTO t SELECT i, 0, i FROM n", 3000)
			ctx, cancel := context.WithCancel(t.Context())
			err := interruptBuild(ctx, t, db, create, func(conn *sett.Conn) {
				// It gets on without the turn, and says so, but no query uses it yet.
				eventually(t, "the entries are loaded", func() bool {
					return len(query(t, conn, "SELECT 1 FROM sett_indexes WHERE name = 'by_tag' AND progress = 1 AND entries = 3000")) > 0
				})
				wantPlan(t, explain(t, conn, "SELECT * FROM t WHERE tag = 5"), "Full scan")
				if exec(t, conn, test.meanwhile); test.meanwhile == "" {
					cancel()
				}
			})
			cancel()
			indexes := 1
			if test.wantErr != "" {
				indexes = 0
				wantError(t, err, test.wantErr)
			} else if err != nil {
				t.Errorf("%s: %v", test.meanwhile, err)
			}
			wantRows(t, db, "SELECT count(*) FROM sett_indexes WHERE name = 'by_tag' AND kind = 'unique'", []any{indexes})
			wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
			waitForNoStrayKeys(t, db)
		}
	})
}

func TestAsyncBacklogIsBoundedButOneTransactionMayPassIt(t *testing.T) {
	if testing.Short() {
		t.Skip("it writes more rows than the bound")
	}
	const rows, lag = 2 * engine.MaxBacklog, "SELECT lag FROM sett_indexes WHERE name = 'by_x'"
	conn := openConn(t, openDB(t, ":memory:"))
	exec(t, conn, "CREATE TABLE t (x); CREATE INDEX by_x ON t (x) ASYNC; BEGIN;"+series+"INSERT INTO t SELECT i FROM n", rows)
	wantRows(t, conn, lag, []any{rows})
	exec(t, conn, "COMMIT; BEGIN")
	if left := query(t, conn, lag)[0][0].(int64); left > engine.MaxBacklog {
		t.Errorf("a writer took the turn with %d events waiting", left)
	}
	exec(t, conn, "COMMIT")
	eventually(t, "the index catches up by itself", func() bool { return query(t, conn, lag)[0][0] == int64(0) })
	wantRows(t, conn, "SELECT count(*) FROM t INDEXED BY by_x", []any{rows})
}

func TestBuildThatAnOpenTransactionOutwaitsLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openDB(t, ":memory:?busy_timeout=200ms")
		exec(t, db, "CREATE TABLE t (x);"+series+"INSERT INTO t SELECT i FROM n", 3000)
		err := interruptBuild(t.Context(), t, db, "CREATE INDEX by_x ON t (x)", func(*sett.Conn) {
			eventually(t, "the build has given up", func() bool {
				return len(query(t, db, "SELECT 1 FROM sett_indexes WHERE name = 'by_x'")) == 0
			})
			// The first attempt to clear up meets the same transaction.
			_, err := db.Exec(t.Context(), "DELETE FROM t")
			wantError(t, err, "busy")
		})
		wantError(t, err, "busy")
		waitForNoStrayKeys(t, db)
	})
}

func TestBuildIsListedOnlyWithItsTable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openDB(t, ":memory:")
		exec(t, db, "CREATE TABLE t (x);"+series+"INSERT INTO t SELECT i FROM n", 3000)
		err := interruptBuild(t.Context(), t, db, "CREATE INDEX by_x ON t (x)", func(conn *sett.Conn) {
			exec(t, conn, "DROP TABLE t")
			wantRows(t, conn, "SELECT name FROM sett_indexes WHERE tbl_name = 't'")
		})
		wantError(t, err, "no such table")
	})
}

func TestABulkStatementKeepsItsIndexesRightHoweverItEnds(t *testing.T) {
	const rows = 25_000
	db := openDB(t, ":memory:?memory=256KiB")
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, v INT CHECK (v >= 0), w INT);
		CREATE INDEX by_v ON t (v) RANKED; CREATE INDEX by_w ON t (w) INCLUDE (v)`)
	want := func(positive, sum int) {
		t.Helper()
		wantRows(t, db, "SELECT count(*) FROM t INDEXED BY by_v WHERE v > 0", []any{positive})
		wantRows(t, db, "SELECT sum(v) FROM t INDEXED BY by_w", []any{sum})
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	}
	exec(t, db, series+"INSERT INTO t SELECT i, 0, i % 7 FROM n", rows)
	want(0, 0)
	exec(t, db, series+"INSERT INTO t SELECT 1 + i % 100, 0, 0 FROM n WHERE true ON CONFLICT DO UPDATE SET v = 1 - v", rows+100)
	want(100, 100) // each of a hundred rows flipped 251 times

	const failing = " t SET v = iif(id <= 20000, 2, -1)"
	_, err := db.Exec(t.Context(), "UPDATE"+failing)
	wantError(t, err, "CHECK")
	want(100, 100)
	_, err = db.Exec(t.Context(), "UPDATE OR FAIL"+failing)
	wantError(t, err, "CHECK")
	want(20_000, 40_000)
	exec(t, db, "DELETE FROM t WHERE id > 10")
	want(10, 20)
}
