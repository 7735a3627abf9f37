package systest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/testhook"
)

const scannedRows = 7000

// fillScanned makes a table t whose sums of x depend on their order, since its terms differ hugely in size and
// nearly cancel. The tags are equal under NOCASE, so it shows which row speaks for a group.
func fillScanned(t *testing.T, db *sett.DB, rows int, suffix string) {
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, tag TEXT COLLATE NOCASE, name TEXT, x REAL, n INTEGER, mixed, doc TEXT) `+suffix)
	exec(t, db, `WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < ?)
		INSERT INTO t SELECT i, substr('aAbBcC', 1 + i * i / 7 % 6, 1) || 'x', 'name ' || (i * 7919 % 10007),
			iif(i > 3500, -1, 1) * pow(1.7, i % 3500 * 37 % 190),
			CASE i WHEN 5000 THEN 9223372036854775807 WHEN 6500 THEN -9223372036854775807 ELSE i % 100 END,
			CASE i % 5 WHEN 0 THEN NULL WHEN 1 THEN i % 9 WHEN 2 THEN i % 9 + 0.0 WHEN 3 THEN '' || (i % 9) ELSE x'37' END,
			CASE i WHEN 5500 THEN '{' ELSE '[' || i || ']' END
		FROM s`, rows)
}

func useCores(t *testing.T, cores int) {
	before := runtime.GOMAXPROCS(cores)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// wantAsNaive compares rows, bit for bit, and errors with those of a session whose optimizer is off.
func wantAsNaive(t *testing.T, r, naive runner, statement string, args ...any) {
	t.Helper()
	want, wantErr := tryQuery(t.Context(), naive, statement, args...)
	got, err := tryQuery(t.Context(), r, statement, args...)
	if fmt.Sprint(err) != fmt.Sprint(wantErr) {
		t.Errorf("%s %v: got error %v, want %v", statement, args, err, wantErr)
	} else if !slices.EqualFunc(want, got, sameBits) {
		t.Errorf("%s %v (-want +got):\n%.2000s", statement, args, cmp.Diff(want, got))
	}
}

func openNaive(t *testing.T, db *sett.DB) *sett.Conn {
	conn := openConn(t, db)
	exec(t, conn, "PRAGMA optimizer = off")
	return conn
}

func TestLongScansGiveWhatOneCoreGives(t *testing.T) {
	useCores(t, 3)
	for _, suffix := range []string{"", "PARTITION BY HASH (id) PARTITIONS 3"} {
		db, store := openStrict(t, 150)
		fillScanned(t, db, scannedRows, suffix)
		naive := openNaive(t, db)
		if sums := query(t, naive, `SELECT sum(x) = sum(x ORDER BY id DESC) FROM t`); sums[0][0] != int64(0) || store.forks.Load() > 0 {
			t.Fatalf("the order of the terms makes no difference, or the oracle has forked")
		}
		for _, statement := range []string{
			`SELECT count(*) FROM t`,
			`SELECT count(*), sum(x), avg(x), total(mixed) FROM t WHERE n > 3 AND tag != 'AX'`,
			`SELECT tag, count(*), sum(x), min(name), max(mixed) FROM t GROUP BY tag`,
			`SELECT mixed, typeof(mixed), id, sum(x) FROM t GROUP BY mixed`,
			`SELECT name, tag, sum(x) FROM t GROUP BY name`,
			`SELECT n, tag, count(*), avg(x) FROM t GROUP BY n, tag`,
			`SELECT substr(name, 6, 2), name, max(n % 50) FROM t WHERE name LIKE '%1%' GROUP BY 1 ORDER BY 1 DESC`,
			`SELECT name, tag, max(name) FROM t WHERE n < 90`,
			`SELECT id / 1000, group_concat(name), json_group_array(tag) FROM t GROUP BY 1`,
			`SELECT id, name, max(tag) FROM t GROUP BY id`,
			`SELECT tag, count(DISTINCT name), group_concat(name ORDER BY n), sum(x) FILTER (WHERE n > 50) FROM t GROUP BY tag`,
			`SELECT id, name FROM t WHERE n = 7 ORDER BY id DESC`,
			`SELECT * FROM t WHERE id > 100 AND doc GLOB '*1*'`,
			`SELECT name FROM t WHERE n IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10) ORDER BY name`,
			`SELECT o.column1, (SELECT sum(x) FROM t WHERE tag > o.column1) FROM (VALUES ('a'), ('b')) AS o`,
			`SELECT count(DISTINCT strftime('%f', 'now', n * 0 || ' days')) FROM t WHERE date('now', n || ' days') >= date('now')`,
			// These fail: the sum overflows on its way, and of two errors the earlier row's counts.
			`SELECT sum(n) FROM t`,
			`SELECT count(*) FROM t WHERE doc ->> 0 > 0 AND n = -1`,
			`SELECT count(*) FROM t WHERE abs(-n - 1) > 0 AND doc ->> 0 > 0`,
			`SELECT sum(abs(-n - 1)) FROM t WHERE doc ->> 0 > 0`,
			`SELECT sum(abs(-n - 1)) FROM t GROUP BY doc ->> 0 % 2`,
			`SELECT json_group_array(iif(id = 5499, x'37', 1)) FROM t WHERE doc ->> 0 > 0`,
		} {
			before := store.forks.Load()
			wantAsNaive(t, db, naive, statement)
			if forks, open := store.forks.Load()-before, store.openForks.Load(); forks < 3 || open != 0 {
				t.Errorf("%s %s: %d forks, of which %d are open", statement, suffix, forks, open)
			}
		}
	}
}

func TestAWorkerLeavesWhatItsBufferCannotHold(t *testing.T) {
	useCores(t, 64) // which get 256 KiB each
	db, store := openStrict(t, 1000)
	fillScanned(t, db, scannedRows, "")
	exec(t, db, `UPDATE t SET doc = printf('%*d', 500, id)`)
	naive := openNaive(t, db)
	wantAsNaive(t, db, naive, `SELECT tag, group_concat(doc), sum(x) FROM t GROUP BY tag`)
	wantAsNaive(t, db, naive, `SELECT doc FROM t ORDER BY id DESC`)
	if store.forks.Load() < 4 {
		t.Errorf("only %d forks", store.forks.Load())
	}
}

// This store divides as it does for a user, and the groups of name outgrow the memory limit.
func TestALongScanOfFilesSpillsItsGroupsAsOneCoreDoes(t *testing.T) {
	useCores(t, 2)
	db := openDB(t, t.TempDir()+"?memory=8MiB")
	fillScanned(t, db, 40_000, "")
	exec(t, db, `UPDATE t SET name = printf('%200d', id / 3); VACUUM`)
	wantAsNaive(t, db, openNaive(t, db), `SELECT trim(name), tag, sum(x), group_concat(id) FROM t GROUP BY name`)
}

func TestComparisonsOnRecordsAgreeWithThoseOnValues(t *testing.T) {
	db, _ := openStrict(t, 100)
	exec(t, db, `CREATE TABLE t (k TEXT COLLATE NOCASE, gone, i INTEGER, r REAL, s TEXT, c TEXT COLLATE NOCASE, p TEXT COLLATE RTRIM, b, id, PRIMARY KEY (k, id))`)
	values := []any{nil, 0, 5, -5, 5.0, 5.5, math.MaxInt64, float64(1 << 63), "5", "5.0", " 5", "", "a", "A", "a ", "a\x00b", strings.Repeat("a", 200), []byte("a"), []byte{}}
	for i, v := range values {
		exec(t, db, `INSERT INTO t VALUES (coalesce(?1, 0), ?1, ?1, ?1, ?1, ?1, ?1, ?1, ?2)`, v, i)
	}
	exec(t, db, `ALTER TABLE t DROP COLUMN gone; ALTER TABLE t ADD COLUMN added DEFAULT 5; UPDATE t SET added = b WHERE id % 2`)
	naive := openNaive(t, db)
	for _, column := range []string{"+k", "i", "r", "s", "c", "p", "b", "added", "s COLLATE NOCASE"} {
		for _, form := range []string{"%s = ?", "%s != ?", "%s < ?", "? < %s", "%s >= ?", "%s IS ?", "%s IS NOT ?", "%s BETWEEN ?1 AND 'a' AND i <= ?1"} {
			for _, v := range values {
				wantAsNaive(t, db, naive, "SELECT k, s, added FROM t WHERE "+fmt.Sprintf(form, column), v)
			}
		}
	}
}

func TestAFetchTestsAndLendsItsRowsAsAScanDoes(t *testing.T) {
	useCores(t, 2)
	db, _ := openStrict(t, 150)
	fillScanned(t, db, scannedRows, "")
	exec(t, db, `CREATE INDEX by_name ON t (name DESC, tag); CREATE INDEX by_doc ON t (doc) INCLUDE (n, tag)`)
	naive := openNaive(t, db)
	for _, statement := range []string{
		`SELECT max(doc), min(name), count(*) FROM t INDEXED BY by_name WHERE name > 'name 2' AND n > 50 AND doc LIKE '%1%'`,
		`SELECT name, doc FROM t INDEXED BY by_name WHERE name > 'name 2' AND n = 5 ORDER BY name LIMIT 5 OFFSET 20`,
		`SELECT name, min(tag) FROM t INDEXED BY by_name WHERE name > 'name 2' AND tag != 'ax' GROUP BY name ORDER BY name DESC`,
		`SELECT n, max(doc), count(*) FROM t INDEXED BY by_doc WHERE doc > '[' AND n < 50 GROUP BY n`,
		`SELECT doc FROM t INDEXED BY by_doc WHERE doc > '[' AND n = 5 ORDER BY doc LIMIT 5 OFFSET 20`,
		`SELECT name FROM t WHERE id IN (4, 5, 105) AND n = 5`,
	} {
		wantAsNaive(t, db, naive, statement)
	}
}

func TestExplainAnalyzeShowsTheCacheBesideTheKeysRead(t *testing.T) {
	const statement = `ANALYZE SELECT name FROM t WHERE id = 50`
	for options, want := range map[string]string{
		"":              `keys read=1, seeks=1, time=[^,]+, cache hits=1, cache misses=0\)\n$`,
		"?leaf_cache=0": `keys read=1, seeks=1, time=[^,]+\)\n$`,
	} {
		db := openDB(t, t.TempDir()+options)
		fillScanned(t, db, 100, "")
		query(t, db, `SELECT * FROM t`)
		if got := explain(t, db, statement); !regexp.MustCompile(want).MatchString(got) {
			t.Errorf("with %q: got %s, want %s", options, got, want)
		}
	}
}

func TestScansReadEachKeyOnceAndNoneThatIsNotNeeded(t *testing.T) {
	useCores(t, 2)
	db, store := openStrict(t, 150)
	fillScanned(t, db, scannedRows, "")
	exec(t, db, "ANALYZE")
	for statement, want := range map[string]int64{
		`SELECT tag, sum(x) FROM t WHERE n > 3 GROUP BY tag`:   scannedRows,
		`SELECT name FROM t WHERE n = 50 LIMIT 50`:             4950,
		`SELECT min(id) FROM t WHERE n = 50`:                   50,
		`SELECT EXISTS (SELECT 1 FROM t WHERE doc = '{')`:      5500,
		`SELECT id, count(*) FROM t GROUP BY id LIMIT 20`:      21,
		`SELECT (SELECT name FROM t WHERE n = 50 ORDER BY id)`: 50,
	} {
		err := db.View(t.Context(), func(tx *sett.Tx) error {
			query(t, tx, statement) // which also reads the schema
			before := testhook.KeysRead(tx)
			query(t, tx, statement)
			if got := testhook.KeysRead(tx) - before; got != want {
				t.Errorf("%s read %d keys, want %d", statement, got, want)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	before := store.forks.Load()
	if query(t, db, `SELECT sum(x) FROM t WHERE id < 4000`); store.forks.Load() != before {
		t.Error("a short scan has forked")
	}
}

func TestTroubleInAWorkerEndsTheStatement(t *testing.T) {
	useCores(t, 2)
	errDisk := errors.New("the disk is gone")
	for want, trouble := range map[string]func(*sett.DB, context.CancelFunc) error{
		"the disk is gone": func(*sett.DB, context.CancelFunc) error { return errDisk },
		"internal error":   func(*sett.DB, context.CancelFunc) error { panic("a bug") },
		"context canceled": func(_ *sett.DB, cancel context.CancelFunc) error { cancel(); return nil },
		"closed":           func(db *sett.DB, _ context.CancelFunc) error { return db.Close() },
	} {
		db, store := openStrict(t, 150)
		fillScanned(t, db, scannedRows, "")
		exec(t, db, "ANALYZE")
		ctx, cancel := context.WithCancel(t.Context())
		var batches atomic.Int64
		store.inFork = func() error {
			if batches.Add(1) == 20 {
				return trouble(db, cancel)
			}
			return nil
		}
		_, err := tryQuery(ctx, db, `SELECT tag, sum(x) FROM t GROUP BY tag`)
		if wantError(t, err, want); store.openForks.Load() != 0 {
			t.Errorf("%s: %d forks are open", want, store.openForks.Load())
		}
		cancel()
	}
}

func TestClosingRowsEarlyEndsTheWorkers(t *testing.T) {
	useCores(t, 2)
	db, store := openStrict(t, 150)
	fillScanned(t, db, scannedRows, "")
	for row, err := range must(db.Query(t.Context(), `SELECT id FROM t`)).All() {
		if err != nil || row.Values()[0] == int64(5000) {
			break
		}
	}
	if forks, open := store.forks.Load(), store.openForks.Load(); forks < 3 || open != 0 {
		t.Errorf("%d forks, of which %d are open", forks, open)
	}
}

func TestALongScanLeavesACoreToAWriter(t *testing.T) {
	useCores(t, 2)
	db, store := openStrict(t, 50)
	fillScanned(t, db, scannedRows, "")
	exec(t, db, `CREATE TABLE log (id)`)
	for row, err := range must(db.Query(t.Context(), `SELECT id FROM t`)).All() {
		if err != nil {
			t.Fatal(err)
		}
		if id := row.Values()[0].(int64); id > 4200 && id%25 == 0 {
			exec(t, db, `INSERT INTO log VALUES (?)`, id)
		}
	}
	if forks := store.forks.Load(); forks < 3 || forks > 12 {
		t.Errorf("%d of 58 parts went to workers, want only the first few", forks)
	}
}

func TestAProgramsFunctionSeesALongScansRowsInOrderAndMayKeepThem(t *testing.T) {
	useCores(t, 2)
	var seen []any
	db := openWith(t, t.TempDir(), sett.WithPureFunction("note", func(doc string) int64 {
		seen = append(seen, doc)
		return 1
	}))
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, n, doc, pad);
		WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s WHERE i < 12000)
		INSERT INTO t SELECT i, i % 3, 'doc ' || i, randomblob(300) FROM s; VACUUM`)
	var want []any
	for i := 3; i <= 12000; i += 3 {
		want = append(want, fmt.Sprint("doc ", i))
	}
	for _, statement := range []string{
		`SELECT count(*) FROM t WHERE n = 0 AND note(doc)`,
		`SELECT sum(note(doc)) FROM t WHERE n = 0`,
		`SELECT count(*) FROM t WHERE n = 0 GROUP BY note(doc)`,
	} {
		seen = nil
		if wantRows(t, db, statement, []any{4000}); !cmp.Equal(want, seen) {
			t.Errorf("%s: the function saw %d rows, or not in order", statement, len(seen))
		}
	}
}

func TestRowsThatAreRejectedOrOnlyAggregatedAllocateNothing(t *testing.T) {
	db := openDB(t, ":memory:")
	fillScanned(t, db, scannedRows, "")
	exec(t, db, "ANALYZE")
	for _, statement := range []string{
		`SELECT * FROM t WHERE name = 'nobody'`,
		`SELECT * FROM t WHERE name LIKE '%nobody%' OR doc = tag`,
		`SELECT count(*), sum(x), max(doc), name FROM t WHERE tag = 'ax' AND n > 5`,
		`SELECT tag COLLATE BINARY, count(*), avg(x), min(name) FROM t GROUP BY 1`,
		`SELECT tag, count(*) FROM t GROUP BY tag`,
	} {
		if allocations := testing.AllocsPerRun(3, func() { query(t, db, statement) }); allocations > scannedRows/20 {
			t.Errorf("%s: %.0f allocations for %d rows", statement, allocations, scannedRows)
		}
	}
}

func TestALongScanSeesItsConnectionsCountersChange(t *testing.T) {
	useCores(t, 2)
	db, _ := openStrict(t, 1000)
	fillScanned(t, db, scannedRows, "")
	exec(t, db, `CREATE TABLE log (id INTEGER PRIMARY KEY)`)
	conn := openConn(t, db)
	var last int64
	for row, err := range must(conn.Query(t.Context(), `SELECT id FROM t WHERE n + last_insert_rowid() < 1000 OR id = 5000`)).All() {
		if err != nil {
			t.Fatal(err)
		}
		if last = row.Values()[0].(int64); last == 5000 {
			exec(t, conn, `INSERT INTO log VALUES (1000); DELETE FROM log`)
		} else if last > 5000 && last != 6500 { // whose n is negative
			t.Fatalf("row %d was tested with the last_insert_rowid() of an earlier moment", last)
		}
	}
	if last != 6500 {
		t.Errorf("the last row is %d, want 6500", last)
	}
}
