package compat

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
)

var moment = time.Date(2024, 2, 29, 23, 59, 58, 123456789, time.FixedZone("IST", 19800))

// words is a Valuer and a Scanner.
type words []string

func (w words) Value() (driver.Value, error) { return strings.Join(w, " "), nil }

func (w *words) Scan(src any) error {
	*w = strings.Fields(src.(string))
	return nil
}

func show(v any) string {
	if t, ok := v.(time.Time); ok {
		return t.Format(time.RFC3339Nano)
	}
	return fmt.Sprintf("%#v", v)
}

func TestValuesComeBackAsTheyWent(t *testing.T) {
	type level int8
	for declared, values := range map[string][]any{
		"DATETIME":  {moment, moment.UTC(), time.Time{}, sql.NullTime{}, (*time.Time)(nil)},
		"timestamp": {moment, sql.NullTime{Time: moment.UTC(), Valid: true}},
		"DATE":      {time.Date(1969, 7, 20, 0, 0, 0, 0, time.UTC)},
		"BOOLEAN":   {true, false, sql.NullBool{}, sql.NullBool{Bool: true, Valid: true}},
		"INTEGER":   {true, level(-3), int64(math.MinInt64), uint64(math.MaxInt64), time.Minute, sql.Null[int]{V: 4, Valid: true}},
		"REAL":      {0.1, float32(0.1), math.Inf(1), 3},
		"TEXT":      {"", "a\x00b", "\xff", "007", []byte("text"), words{"a", "b"}, uuid.MustParse("f81d4fae-7dec-11d0-a765-00a0c91e6bf6")},
		"BLOB":      {[]byte{0, 255}, []byte(nil), "text"},
	} {
		t.Run(declared, func(t *testing.T) {
			likeBoth(t, func(t *trial) {
				db := t.open(":memory:")
				t.exec(db, "CREATE TABLE t (x "+declared+")")
				for _, v := range values {
					t.exec(db, "DELETE FROM t; INSERT INTO t VALUES (?)", v)
					back, kind := reflect.New(reflect.TypeOf(v)), ""
					t.check(db.QueryRow("SELECT x, typeof(x) FROM t WHERE x IS ?", v).Scan(back.Interface(), &kind))
					t.see(show(v), show(back.Elem().Interface()), kind)
				}
			})
		})
	}
}

func TestDeclaredTypesShapeResults(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db := t.open(":memory:")
		t.exec(db, `CREATE TABLE t (at DATETIME, ok BOOLEAN, plain TEXT, b BLOB, n INT, r DOUBLE, v VARCHAR(9), untyped);
			CREATE VIEW v AS SELECT * FROM t`)
		for _, at := range []any{
			moment, "2024-02-29", "2024-02-29 10:11", "2024-02-29T10:11:12", "2024-02-29 10:11:12.5", "2024-02-29T10:11:12Z",
			"2024-02-29T10:11:12.25-07:00", 1700000000, 1700000000123, 2460370.5, nil,
		} {
			t.exec(db, "INSERT INTO t (at, ok, plain, b) VALUES (?1, ?2, ?1, ?3)", at, at == nil, []byte{})
		}
		t.seeRows(db, "SELECT at, ok, plain, b, NOT ok, datetime(at) FROM v")
		t.seeRows(db, "SELECT max(at), (SELECT at FROM t) AS first FROM t")
		t.seeRows(db, "SELECT at FROM t WHERE rowid = 1 UNION ALL SELECT at FROM t WHERE rowid = 2")
		t.seeRows(db, "WITH c AS (SELECT DISTINCT ok FROM t) SELECT ok FROM c ORDER BY ok")
		t.seeRows(db, "UPDATE t SET ok = 1 WHERE rowid = 1 RETURNING at, ok")
		rows, err := db.Query("SELECT at, ok, plain, n, r, v FROM t")
		t.check(err)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		t.check(err)
		for _, c := range columns {
			nullable, known := c.Nullable()
			t.see(c.Name(), c.DatabaseTypeName(), c.ScanType(), nullable, known)
		}
	})
}

// mattn's driver gives the zero time for such text, and so loses it.
func TestTextThatIsNoTimeStaysText(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:")
		t.exec(db, "CREATE TABLE t (at DATETIME); INSERT INTO t VALUES ('soon'), ('')")
		t.seeRows(db, "SELECT at FROM t")
	})
}

func TestTimeOptions(t *testing.T) {
	scenario := func(options string) func(*trial) {
		return func(t *trial) {
			db := t.open(":memory:?" + options)
			t.exec(db, "CREATE TABLE t (at DATETIME); INSERT INTO t VALUES (?), ('2024-07-01 12:00:00'), (?)", moment, "2024-07-01 12:00:00+02:00")
			t.seeRows(db, "SELECT CAST(at AS TEXT) FROM t")
			for id := 1; id <= 3; id++ {
				var at time.Time
				t.check(db.QueryRow("SELECT at FROM t WHERE rowid = ?", id).Scan(&at))
				t.see("time", show(at))
			}
		}
	}
	for _, options := range []string{"", "_loc=auto", "_loc=Asia/Tokyo"} {
		t.Run(options, func(t *testing.T) { like(t, mattn, scenario(options)) })
	}
	for _, options := range []string{
		"_time_format=sqlite", "_time_format=datetime", "_time_format=string_no_monotonic", "_time_format=sqlite&_timezone=Asia/Tokyo",
		"_time_integer_format=unix&_inttotime=1", "_time_integer_format=unix_milli&_inttotime=1",
		"_time_integer_format=unix_micro&_inttotime=1", "_time_integer_format=unix_nano&_inttotime=1",
	} {
		t.Run(options, func(t *testing.T) { like(t, modernc, scenario(options)) })
	}
}

func TestParametersAndResults(t *testing.T) {
	likeBoth(t, func(t *trial) {
		db := t.open(":memory:")
		t.seeRows(db, "SELECT :a, @b, $c, :a", sql.Named("c", 3), sql.Named("a", 1), sql.Named("b", 2))
		t.seeRows(db, "SELECT ?2, ?1, ?2", "one", "two")
		t.seeRows(db, "SELECT $1, $2, $1 -- a comment", "one", "two")
		t.exec(db, "CREATE TABLE t (id INTEGER PRIMARY KEY, x UNIQUE); CREATE TABLE heap (x)")
		for _, statement := range []string{
			"INSERT INTO t (x) VALUES (1), (2)", "INSERT OR IGNORE INTO t (x) VALUES (1)", "UPDATE t SET x = x + 10",
			"INSERT INTO t (x) VALUES (11) ON CONFLICT DO UPDATE SET x = 0", "INSERT INTO heap VALUES (1)",
			"REPLACE INTO t VALUES (7, 0)", "INSERT INTO t (x) VALUES (5) RETURNING id", "DELETE FROM t",
		} {
			t.seeCounts(t.exec(db, statement))
		}
	})
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:")
		t.seeRows(db, "SELECT $2, $1", "one", "two")
		t.seeRows(db, "CREATE TABLE t (x); INSERT INTO t VALUES (5); SELECT x, last_insert_rowid() FROM t;")
	})
}

func TestDSNs(t *testing.T) {
	scenario := func(dsn string) func(*trial) {
		return func(t *trial) {
			t.exec(t.open(t.path), "CREATE TABLE on_disk (x)")
			dsn := strings.ReplaceAll(dsn, "PATH", t.path)
			first, second := t.open(dsn), t.open(dsn)
			_, err := first.Exec("CREATE TABLE made (x)")
			t.see("can write", err == nil)
			t.seeRows(second, listTables)
			for _, pragma := range []string{"foreign_keys", "busy_timeout", "synchronous"} {
				if strings.Contains(dsn, pragma) {
					t.seeRows(second, "PRAGMA "+pragma)
				}
			}
			t.see("can make one", t.open(strings.ReplaceAll(dsn, t.path, t.path+"2")).Ping() == nil)
		}
	}
	for _, dsn := range []string{
		"file:PATH", "file://PATH?cache=shared&mode=rwc", "file://localhostPATH?mode=rw", "file:PATH?mode=ro", "file:PATH?immutable=1",
		"PATH?_journal=WAL&_timeout=5000&_fk=true&_txlock=immediate&_sync=NORMAL", "PATH?_query_only=1",
		"file::memory:", "file::memory:?cache=shared", "file:named?mode=memory", "file:named?mode=memory&cache=shared", "file:/named?vfs=memdb",
		":memory:?_foreign_keys=off&_busy_timeout=2500&_synchronous=OFF&_journal_mode=MEMORY&_auto_vacuum=full",
	} {
		t.Run(dsn, func(t *testing.T) { likeBoth(t, scenario(dsn)) })
	}
	like(t, mattn, scenario("PATH?_cache_size=-2000&_mutex=full&_locking_mode=NORMAL&_recursive_triggers=1&_secure_delete=off"))
	like(t, modernc, scenario(":memory:?_pragma=foreign_keys(0)&_pragma=busy_timeout%3D750&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"))
}
