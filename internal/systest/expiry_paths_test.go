package systest

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/effort"
)

// The oracle of these tests is a twin database without expiry or indexes, in which DELETE removes each row as it falls due.

// An expiryForm is one way to make the rows of t expire.
type expiryForm struct {
	name, storage, index string
	// due is the condition that an expired row meets, where ? is the time.
	due string
}

var expiryForms = []expiryForm{
	{"ranked", "", "(at) RANKED EXPIRE AFTER 100", "at + 100 <= ?"},
	{"descending in a heap", "HEAP", "(at DESC, score) EXPIRE AFTER 100", "at + 100 <= ?"},
	{"partial expression", "", "(at + score / 2.0) EXPIRE AFTER 90 RANKED WHERE team <> 2", "at + score / 2.0 + 90 <= ? AND team <> 2"},
	{"virtual column", "", "(ends) EXPIRE AFTER 0", "ends <= ?"},
	{"partitioned", "PARTITION BY HASH (id) PARTITIONS 3", "(at DESC) RANKED EXPIRE AFTER 100", "at + 100 <= ?"},
}

const expiryTables = `
	CREATE TABLE t (id INTEGER PRIMARY KEY, at, team INTEGER, score INTEGER, tag TEXT UNIQUE, ends AS (at + 100)) %s;
	CREATE TABLE others (id INTEGER PRIMARY KEY, n);
	CREATE TABLE seen (n);
	CREATE VIEW best AS SELECT team, max(score) AS score FROM t GROUP BY team;
	CREATE TRIGGER look AFTER UPDATE ON others BEGIN INSERT INTO seen SELECT count(*) FROM t WHERE team = new.id %% 4; END;
	WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400)
	INSERT INTO t SELECT i, iif(i %% 17, 901 + i * 37 %% 200 + i %% 2 / 2.0, NULL), i %% 4, i * 13 %% 50, 'tag' || i FROM n;
	INSERT INTO others SELECT id * 7, 0 FROM t WHERE id <= 30;`

const expiryIndexes = `
	CREATE INDEX board ON t (team, score) RANKED;
	CREATE INDEX by_score ON t (score DESC) INCLUDE (at) RANKED;
	CREATE INDEX by_parity ON t (score %% 2, team) WHERE score > 10;
	CREATE INDEX late ON t (team, tag) ASYNC;
	CREATE INDEX expiring ON t %s; ANALYZE`

// expiryQueries has, for each statement, words that its plan must have in the first form, so that the path is known to be taken.
var expiryQueries = map[string]string{
	"SELECT * FROM t NOT INDEXED ORDER BY id":                                        "Full scan",
	"SELECT * FROM t WHERE id IN (3, 50, 51, 52, 200, 333) ORDER BY id":              "Primary key get",
	"SELECT id FROM t WHERE tag IN ('tag3', 'tag50', 'tag51', 'tag200') ORDER BY id": "index only",
	"SELECT id, at FROM t WHERE at > 905 ORDER BY at, id":                            "expiring",
	"SELECT id, tag FROM t INDEXED BY board WHERE team = 1 ORDER BY score, id":       "Fetch",
	"SELECT id, at FROM t INDEXED BY by_score WHERE score < 9 ORDER BY id":           "index only",
	"SELECT id FROM t WHERE score % 2 = 1 AND team = 3 AND score > 10 ORDER BY id":   "by_parity",
	"SELECT tag FROM t INDEXED BY late WHERE team = 0 ORDER BY tag":                  "late",
	"SELECT count(*) FROM t":                                                                   "Count",
	"SELECT count(*) FROM t WHERE team = 1 AND score >= 20":                                    "Count",
	"SELECT count(*) FROM t WHERE team = 3 AND score = 9":                                      "Count",
	"SELECT count(*) FROM t WHERE at < 1050":                                                   "Count",
	"SELECT min(at), max(at) FROM t":                                                           "",
	"SELECT min(at) FROM t":                                                                    "expiring",
	"SELECT max(score) FROM t WHERE team = 1":                                                  "board",
	"SELECT max(id) FROM t":                                                                    "",
	"SELECT id FROM t ORDER BY score, id LIMIT 5 OFFSET 60":                                    "by_score",
	"SELECT id FROM t ORDER BY at DESC, id DESC LIMIT 5 OFFSET 100":                            "expiring",
	"SELECT id FROM t ORDER BY at, id LIMIT 5 OFFSET 40":                                       "expiring",
	"SELECT id FROM t WHERE team IN (0, 3) ORDER BY score, id LIMIT 20":                        "",
	"SELECT id FROM t WHERE team IN (0, 3) ORDER BY team, score, id LIMIT 3 OFFSET 70":         "board",
	"SELECT id FROM t WHERE tag = 'tag9' OR score = 7 OR id = 11 ORDER BY id":                  "",
	"SELECT DISTINCT score FROM t ORDER BY 1":                                                  "",
	"SELECT zrank(), id FROM t WHERE team = 1 ZRANGE score 18 TO 24":                           "board",
	"SELECT zrank(), id FROM t ZRANGE score -30 TO -25 REV":                                    "by_score",
	"SELECT zrank(), id FROM t ZRANGE score AROUND (id = 34) BY 2":                             "",
	"SELECT o.id, t.tag FROM others o LEFT JOIN t USING (id) ORDER BY 1":                       "",
	"SELECT o.id, count(*) FROM others o JOIN t ON t.score + 0 = o.id + 0 GROUP BY 1":          "",
	"SELECT id, (SELECT count(*) FROM t WHERE score < others.id) FROM others ORDER BY 1":       "",
	"SELECT id FROM others WHERE id IN (SELECT id FROM t) ORDER BY 1":                          "",
	"SELECT id FROM others WHERE NOT EXISTS (SELECT 1 FROM t WHERE id = others.id) ORDER BY 1": "",
	"SELECT * FROM best ORDER BY 1":                                                            "",
	"SELECT n FROM seen ORDER BY rowid":                                                        "",
	"PRAGMA integrity_check":                                                                   "",
}

// randomExpiryWrite often wants a key that an expired row holds, and may write a row that has expired already.
func randomExpiryWrite(random *rand.Rand, now int64) string {
	id, tag, at := 1+random.IntN(420), fmt.Sprintf("'tag%d'", 1+random.IntN(420)), now-110+random.Int64N(150)
	values := fmt.Sprintf("INTO t VALUES (%d, %d, %d, %d, %s)", id, at, random.IntN(4), random.IntN(50), tag)
	writes := []string{
		"INSERT " + values, "INSERT OR IGNORE " + values, "REPLACE " + values,
		"INSERT " + values + " ON CONFLICT DO UPDATE SET score = (score + 1) % 50",
		fmt.Sprintf("UPDATE t SET tag = %s WHERE id = %d", tag, id),
		fmt.Sprintf("UPDATE t SET id = %d WHERE tag = %s", id, tag),
		fmt.Sprintf("UPDATE t SET at = %d WHERE score = %d", at, random.IntN(50)),
		fmt.Sprintf("DELETE FROM t WHERE id BETWEEN %d AND %d", id, id+3),
		fmt.Sprintf("UPDATE others SET n = n + 1 WHERE id = %d", 7*(1+random.IntN(30))),
	}
	return writes[random.IntN(len(writes))]
}

func openWithClock(t *testing.T, dsn string, c clock.Clock, options ...sett.Option) *sett.DB {
	t.Helper()
	db, err := sett.Open(dsn, append(options, withClock(c))...)
	succeed(t, err)
	t.Cleanup(func() { succeed(t, db.Close()) })
	return db
}

// waiting returns how many expired rows have yet to be removed.
func waiting(t *testing.T, r runner) int64 {
	t.Helper()
	return query(t, r, "SELECT ifnull(sum(lag), 0) FROM sett_indexes WHERE kind LIKE '%expiring%'")[0][0].(int64)
}

func awaitSweep(t *testing.T, db *sett.DB, left int64) {
	t.Helper()
	eventually(t, fmt.Sprint("the expired rows are down to ", left), func() bool { return waiting(t, db) == left })
}

func wantSameRows(t *testing.T, db, twin runner, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		want := query(t, twin, strings.NewReplacer("INDEXED BY board", "", "INDEXED BY by_score", "", "INDEXED BY late", "").Replace(statement))
		if got := query(t, db, statement); !reflect.DeepEqual(got, want) {
			t.Fatalf("%s\ngives %.300v\nwant  %.300v", statement, got, want)
		}
	}
}

func TestNoStatementSeesAnExpiredRow(t *testing.T) {
	for seed, form := range expiryForms {
		t.Run(form.name, func(t *testing.T) {
			t.Parallel()
			dsn, now, random := t.TempDir()+"?sync=off", heldClock(), rand.New(rand.NewPCG(uint64(seed), 17))
			db, twin := openWithClock(t, dsn, now), openDB(t, ":memory:")
			exec(t, db, fmt.Sprintf(expiryTables, form.storage)+fmt.Sprintf(expiryIndexes, form.index))
			exec(t, twin, fmt.Sprintf(expiryTables, form.storage))
			compare := func() {
				t.Helper()
				exec(t, db, "WAIT FOR INDEX late")
				for statement, path := range expiryQueries {
					if wantSameRows(t, db, twin, statement); seed == 0 && path != "" && !strings.Contains(explain(t, db, statement), path) {
						t.Errorf("%s: no %q in\n%s", statement, path, explain(t, db, statement))
					}
				}
			}
			for _, step := range []time.Duration{0, 2, 20, 70} { // few expired rows are listed, and many are met one by one
				now.Advance(step * time.Second)
				second := now.Now().Unix()
				exec(t, twin, "DELETE FROM t WHERE "+form.due, second)
				compare()
				for range effort.Pick(15, 60, 150) {
					write := randomExpiryWrite(random, second)
					got, err := db.Exec(t.Context(), write)
					want, wantErr := twin.Exec(t.Context(), write)
					if (err == nil) != (wantErr == nil) || got.RowsAffected != want.RowsAffected {
						t.Fatalf("%s: changes %d rows (%v), want %d (%v)", write, got.RowsAffected, err, want.RowsAffected, wantErr)
					}
					exec(t, twin, "DELETE FROM t WHERE "+form.due, second)
				}
			}
			exec(t, db, "INSERT INTO seen VALUES (0)")
			exec(t, twin, "INSERT INTO seen VALUES (0)")
			held := waiting(t, db)
			succeed(t, db.Close())
			now.Set(time.Unix(5, 0))
			db = openWithClock(t, dsn, now)
			if compare(); held < 10 || waiting(t, db) != held {
				t.Errorf("%d expired rows waited before the restart, and %d after it", held, waiting(t, db))
			}
			now.Hold(false)
			awaitSweep(t, db, 0)
			compare()
			wantRows(t, db, "SELECT entries FROM sett_indexes WHERE name = 't'", query(t, twin, "SELECT count(*) FROM t")...)
		})
	}
}

// makeWindow gives t the rows 1 to n, of which one more expires with each millisecond from second 1000 on, in a scattered order.
func makeWindow(t *testing.T, db *sett.DB, n int) {
	t.Helper()
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, at REAL, score INTEGER, padding TEXT);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1)
		INSERT INTO t SELECT i, (1000001 + i * 7919 % ?1) / 1000.0, i, format('%100d', i) FROM n`, n)
	exec(t, db, "CREATE INDEX board ON t (score) RANKED; CREATE INDEX by_time ON t (at) RANKED EXPIRE AFTER 0; ANALYZE")
}

// survivors lists the ids that makeWindow's table has after so many milliseconds.
func survivors(n, elapsed int) (ids []int) {
	for i := 1; i <= n; i++ {
		if i*7919%n >= elapsed {
			ids = append(ids, i)
		}
	}
	return ids
}

func TestALongScanOnSeveralCoresLeavesOutExpiredRows(t *testing.T) {
	const rows = 20_000
	now := heldClock()
	db := openWithClock(t, t.TempDir()+"?sync=off", now)
	makeWindow(t, db, rows)
	exec(t, db, "VACUUM") // a range is divided by its files
	for _, elapsed := range []int{300, 12_000} {
		now.Set(time.UnixMilli(1_000_000 + int64(elapsed)))
		ids, sum := survivors(rows, elapsed), 0
		for _, id := range ids {
			sum += id
		}
		wantRows(t, db, "SELECT count(padding), sum(score) FROM t NOT INDEXED", []any{len(ids), sum})
	}
}

func TestRanksCostTheExpiredRowsAndNotTheTable(t *testing.T) {
	rows := effort.Pick(5000, 20_000, 200_000)
	now := heldClock()
	db := openWithClock(t, ":memory:", now)
	makeWindow(t, db, rows)
	for _, expired := range []int{0, 50, rows / 2} {
		now.Set(time.UnixMilli(1_000_000 + int64(expired)))
		ids := survivors(rows, expired)
		middle := len(ids) / 2
		const lookups = 400 // for the buckets at the ends of the counted ranges
		for _, c := range []struct {
			statement  string
			want, most int
		}{
			{fmt.Sprintf("SELECT count(*) FROM t WHERE score < %d", ids[middle]), middle, lookups + 6*expired},
			{fmt.Sprintf("SELECT id FROM t ORDER BY score LIMIT 1 OFFSET %d", middle), ids[middle], 3*lookups + 6*expired},
			// However many rows have expired, these have no need to look at them.
			{"SELECT count(*) FROM t WHERE at > 0", len(ids), lookups},
			{"SELECT cast(round(1000 * min(at)) AS INTEGER) FROM t", 1_000_001 + expired, 40},
			{fmt.Sprintf("SELECT count(*) FROM t WHERE score <= %d", ids[9]), 10, lookups},
			{fmt.Sprintf("SELECT score FROM t WHERE id = %d", ids[0]), ids[0], 1},
			{"SELECT sum(lag) FROM sett_indexes", expired, lookups},
		} {
			wantRows(t, db, c.statement, []any{c.want})
			if read := keysRead(t, db, c.statement); read > c.most {
				t.Errorf("with %d rows expired, %s reads %d keys, want at most %d", expired, c.statement, read, c.most)
			}
		}
	}
}

func TestOtherTablesReadNoMoreKeysBesideAnExpiringOne(t *testing.T) {
	now := heldClock()
	db := openWithClock(t, ":memory:", now)
	exec(t, db, "CREATE TABLE plain (id INTEGER PRIMARY KEY, n); CREATE INDEX by_n ON plain (n) RANKED; INSERT INTO plain VALUES (1, 1), (2, 2)")
	costs := func() (all []cost) {
		for _, statement := range []string{"SELECT * FROM plain", "SELECT count(*) FROM plain", "INSERT INTO plain VALUES (3, 3)", "DELETE FROM plain WHERE id = 3"} {
			all = append(all, costOf(t, db, statement))
		}
		return all
	}
	costs()
	before := costs()
	makeWindow(t, db, 100)
	now.Advance(time.Hour)
	if after := costs(); !slices.Equal(before, after) {
		t.Errorf("the costs were %v, and are now %v", before, after)
	}
}

func TestRanksAreExactWhenTheExpiredKeysDoNotFitInMemory(t *testing.T) {
	const rows, expired = 3000, 1000
	now := heldClock()
	db := openWithClock(t, ":memory:?memory=64KiB", now)
	makeWindow(t, db, rows)
	now.Advance(expired * time.Millisecond)
	ids := survivors(rows, expired)
	wantRows(t, db, "SELECT count(*) FROM t WHERE score > 0", []any{len(ids)})
	wantRows(t, db, "SELECT id FROM t ORDER BY score LIMIT 1 OFFSET 1500", []any{ids[1500]})
}
