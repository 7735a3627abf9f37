package compat

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
)

func (t *trial) conn(db *sql.DB) *sql.Conn {
	conn, err := db.Conn(context.Background())
	t.check(err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// Each step is a statement after the letter of its connection.
func TestTransactionsTakeTheirLocksAsInSQLite(t *testing.T) {
	const read, write = "SELECT sum(n) FROM t", "UPDATE t SET n = n + 1"
	for name, steps := range map[string][]string{
		"BEGIN holds nothing":           {"a BEGIN", "b " + write, "a " + read, "a " + write, "a COMMIT"},
		"a first write is never stale":  {"a BEGIN DEFERRED", "b " + write, "a " + write, "a COMMIT"},
		"a stale snapshot cannot write": {"a BEGIN", "a " + read, "b " + write, "a " + read, "a " + write, "a " + read, "b " + write, "a " + write, "a COMMIT", "a " + write},
		"another table makes it stale":  {"a BEGIN", "a " + read, "b CREATE TABLE u (x)", "a " + write, "a ROLLBACK"},
		"a write of no rows does not":   {"a BEGIN", "a " + read, "b DELETE FROM t WHERE n < 0", "a " + write, "a COMMIT"},
		"a rollback does not":           {"a BEGIN", "a " + read, "b BEGIN", "b " + write, "b ROLLBACK", "a " + write, "a COMMIT"},
		"reading no table is no read":   {"a BEGIN", "a SELECT 1", "a PRAGMA foreign_keys", "b " + write, "a " + write, "a COMMIT"},
		"a subquery reads":              {"a BEGIN", "a SELECT 1 IN (SELECT n FROM t)", "b " + write, "a " + write, "a COMMIT"},
		"IN a table reads":              {"a BEGIN", "a SELECT 1 IN t", "b " + write, "a " + write, "a COMMIT"},
		"a common table reads":          {"a BEGIN", "a WITH c AS (SELECT n FROM t) VALUES (1) UNION SELECT n FROM c", "b " + write, "a " + write, "a COMMIT"},
		"a schema pragma reads":         {"a BEGIN", "a PRAGMA schema_version", "b " + write, "a " + write, "a COMMIT"},
		"user_version is data":          {"a BEGIN", "a PRAGMA user_version", "b PRAGMA user_version = 1", "a PRAGMA user_version = 1", "a COMMIT"},
		"a write holds the lock":        {"a BEGIN", "a " + write, "b " + write, "b " + read, "b BEGIN", "b " + write, "a COMMIT", "b " + write, "b COMMIT"},
		"IMMEDIATE":                     {"a BEGIN IMMEDIATE", "b " + write, "b BEGIN IMMEDIATE", "b " + read, "a COMMIT"},
		"EXCLUSIVE":                     {"a BEGIN EXCLUSIVE", "b " + write, "a ROLLBACK", "b " + write},
		"SAVEPOINT is deferred":         {"a SAVEPOINT s", "b " + write, "a " + write, "a RELEASE s"},
		"savepoints before the write":   {"a SAVEPOINT s", "a " + read, "a SAVEPOINT u", "a " + write, "a RELEASE u", "a " + read, "a ROLLBACK TO s", "a " + read, "a " + write, "a RELEASE s"},
		"an empty transaction":          {"a BEGIN", "a COMMIT", "a BEGIN", "a ROLLBACK", "a COMMIT"},
		"foreign_keys in a transaction": {"a PRAGMA foreign_keys", "a BEGIN", "a PRAGMA foreign_keys = ON", "a PRAGMA foreign_keys", "a COMMIT", "a PRAGMA foreign_keys = ON", "a SAVEPOINT s", "a PRAGMA foreign_keys = OFF", "a ROLLBACK", "a PRAGMA foreign_keys"},
	} {
		t.Run(name, func(t *testing.T) {
			standsInForBoth(t, func(t *trial) {
				db := t.open(t.path + "?_journal=WAL&_timeout=20")
				t.exec(db, "CREATE TABLE t (n); INSERT INTO t VALUES (1)")
				conns := map[byte]*sql.Conn{'a': t.conn(db), 'b': t.conn(db)}
				for _, step := range steps {
					var n sql.NullInt64
					err := conns[step[0]].QueryRowContext(t.Context(), step[2:]).Scan(&n)
					if err == sql.ErrNoRows { //nolint:errorlint // Scan returns it bare
						err = nil
					}
					t.see(step, n, codesOf(err), err != nil && strings.HasPrefix(err.Error(), "database is locked"))
				}
				t.seeRows(db, read)
			})
		})
	}
}

func TestTxlockDecidesWhenBeginTxLocks(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		for _, lock := range []string{"", "deferred", "immediate", "EXCLUSIVE"} {
			db := t.open(t.path + lock + "?_journal=WAL&_timeout=20&_txlock=" + lock)
			t.exec(db, "CREATE TABLE t (n)")
			tx, err := db.Begin()
			t.check(err)
			_, err = db.Exec("INSERT INTO t VALUES (1)")
			t.see(lock, codesOf(err))
			_, err = tx.Exec("ROLLBACK; BEGIN IMMEDIATE; INSERT INTO t VALUES (2)")
			t.see("begun again", err, tx.Commit())
			t.seeRows(db, "SELECT n FROM t")
		}
	})
}

func TestRowsStayOpenAcrossTheFirstWrite(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(t.path)
		t.exec(db, "CREATE TABLE t (n); CREATE TABLE copied (n); INSERT INTO t VALUES (1), (2), (3)")
		tx, err := db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
		t.check(err)
		rows, err := tx.Query("SELECT n FROM t")
		t.check(err)
		for n := 0; rows.Next(); {
			t.check(rows.Scan(&n))
			_, err = tx.Exec("INSERT INTO copied VALUES (?)", n)
			t.check(err)
		}
		t.check(rows.Err())
		t.check(tx.Commit())
		t.seeRows(db, "SELECT n FROM copied")
	})
}

func TestCloseLetsATransactionFinish(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(t.path)
		t.exec(db, "CREATE TABLE t (n)")
		tx, err := db.Begin()
		t.check(err)
		_, err = tx.Exec("INSERT INTO t VALUES (1)")
		t.check(err)
		t.check(db.Close())
		_, err = tx.Exec("INSERT INTO t VALUES (2)")
		t.see("after Close", err, tx.Commit(), db.Ping())
		t.seeRows(t.open(t.path), "SELECT n FROM t")
	})
}

func TestArgumentsAreTakenAsByTheDriver(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(":memory:")
		t.exec(db, "CREATE TABLE t (id INTEGER PRIMARY KEY, x)")
		t.seeCounts(t.exec(db, "BEGIN; INSERT INTO t (x) VALUES (1), (2); COMMIT"))
		t.seeCounts(t.exec(db, "UPDATE t SET x = 3 WHERE id = 1; SELECT 1"))
		t.seeCounts(t.exec(db, "INSERT INTO t (x) VALUES ($1); INSERT INTO t (x) VALUES ($2), ($3)", "a", "b", "c"))
		t.seeCounts(t.exec(db, "INSERT INTO t (x) VALUES (?); INSERT INTO t (x) VALUES (?)", "d", "e"))
		t.seeCounts(t.exec(db, "INSERT INTO t (x) VALUES ($1); INSERT INTO t (x) VALUES ($1)", "f", "g"))
		t.seeCounts(t.exec(db, "INSERT INTO t (x) VALUES (?)", "h", "surplus"))
		t.seeRows(db, "SELECT x FROM t")
		t.seeRows(db, "SELECT $2 AS a, $1 AS b, $2 AS c, '$1' AS d", "one", "two")
		t.seeRows(db, "SELECT $3 AS a, $1 AS b", "one", "two", "three")
		t.seeRows(db, "SELECT 1", "surplus")
		_, err := db.Exec("SELECT ?, ?", 1)
		t.see("too few", err != nil)
	})
}

func TestPrepareReportsAnUnknownName(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		db := t.open(":memory:")
		tx, err := db.Begin()
		t.check(err)
		for _, step := range []string{"", "CREATE TABLE t (x)"} {
			_, err = tx.Exec(step)
			t.check(err)
			for _, text := range []string{
				"SELECT x FROM t WHERE x = ?", "INSERT INTO t VALUES (?)", "UPDATE t SET y = 1", "DELETE FROM t", "SAVEPOINT s",
				"ALTER TABLE t ADD y", "DROP TABLE t", "DROP TABLE IF EXISTS t", "CREATE TABLE t (x)", "SELECT x FROM t; SELECT 1", "CREATE TABLE u (x); SELECT x FROM u",
			} {
				_, err := tx.Prepare(text)
				t.see(text, codesOf(err), err)
			}
			for _, text := range []string{"CREATE INDEX i ON t (x)", "CREATE TRIGGER r AFTER INSERT ON t BEGIN SELECT 1; END"} {
				_, err := tx.Prepare(text)
				t.see(text, codesOf(err))
			}
		}
		t.check(tx.Rollback())
	})
}

func TestOddValuesComeBackAsFromTheDriver(t *testing.T) {
	scenario := func(options string) func(*trial) {
		return func(t *trial) {
			db := t.open(":memory:?" + options)
			t.exec(db, `CREATE TABLE t (at DATETIME, ok BOOLEAN, plain TEXT, untyped);
				INSERT INTO t VALUES ('0000-00-00 00:00:00', 2, '2024-02-29', '2024-02-29 10:11:12'), ('', -1, 1, 'soon'), (1700000000, 1, NULL, 5), (1.5, 'yes', '', NULL)`)
			t.exec(db, "INSERT INTO t (at, ok) VALUES (?, 0), (?, 0)", time.Time{}, moment.UTC())
			t.seeRows(db, "SELECT *, at || '' FROM t")
		}
	}
	standsIn(t, mattn, scenario("_loc=Asia/Tokyo"))
	standsInForBoth(t, scenario(""))
	standsIn(t, modernc, scenario("_inttotime=1&_texttotime=true"))
}

func TestTimeSwitchesHoldInEveryMode(t *testing.T) {
	for _, options := range []string{"_inttotime=0", "_inttotime=1&_texttotime=1", "_inttotime=false&_texttotime=0"} {
		like(t, modernc, func(t *trial) {
			db := t.open(":memory:?" + options)
			t.exec(db, "CREATE TABLE t (at DATETIME, plain TEXT); INSERT INTO t VALUES (1700000000, 'soon'), ('2024-02-29 10:11:12', '2024-02-29')")
			t.seeRows(db, "SELECT at, plain, coalesce(at, 0), upper(plain) FROM t")
		})
	}
}

func TestTwoOptionsForOneSetting(t *testing.T) {
	scenario := func(options, pragma string) func(*trial) {
		return func(t *trial) { t.seeRows(t.open(t.path+"?"+options), "PRAGMA "+pragma) }
	}
	for _, c := range [][2]string{
		{"_sync=FULL&_synchronous=OFF", "synchronous"}, {"_synchronous=FULL&_sync=OFF", "synchronous"}, {"_sync=FULL&_sync=OFF", "synchronous"},
		{"_fk=1&_foreign_keys=0", "foreign_keys"}, {"_foreign_keys=1&_fk=0", "foreign_keys"}, {"_timeout=7&_busy_timeout=9", "busy_timeout"},
		{"_fk=&_query_only=&_timeout=&_loc=", "query_only"},
	} {
		t.Run(c[0], func(t *testing.T) { likeBoth(t, scenario(c[0], c[1])) })
	}
	for _, c := range [][2]string{
		{"_fk=1&_pragma=foreign_keys(0)", "foreign_keys"}, {"_pragma=foreign_keys(1)&_pragma=foreign_keys(0)", "foreign_keys"},
		{"_timeout=7&_pragma=busy_timeout(9)", "busy_timeout"}, {"_pragma=synchronous(OFF)&_sync=FULL", "synchronous"},
	} {
		t.Run(c[0], func(t *testing.T) { like(t, modernc, scenario(c[0], c[1])) })
	}
	standsInForBoth(t, scenario("_foreign_keys=1&_fk=", "foreign_keys"))
}

func TestDSNsThatOnlySQLitesDriversTake(t *testing.T) {
	for _, dsn := range []string{"", ":memory:?cache=shared", "PATH?mode=memory", "PATH?parseTime=true&_unknown=1&_pragma=unknown(1)", "file:PATH?charset=utf8&busy_timeout=5000", "file:?mode=memory"} {
		t.Run(dsn, func(t *testing.T) {
			standsInForBoth(t, func(t *trial) {
				t.check(os.WriteFile(t.path, nil, 0o600))
				dsn := strings.ReplaceAll(dsn, "PATH", t.path)
				t.exec(t.open(dsn), "CREATE TABLE made (x)")
				t.seeRows(t.open(dsn), listTables)
				t.seeRows(t.open(t.path), listTables)
			})
		})
	}
}

func TestDSNsThatMakeANewDatabase(t *testing.T) {
	for i, dsn := range []string{"PATH?mode=rw", "file:PATH?vfs=unix", "PATH?vfs=unix-excl", "PATH?_pragma=synchronous(false)", "file:PATH 100%", "file:PATH%zz%41"} {
		t.Run(strconv.Itoa(i), func(t *testing.T) { // a test's name is a part of its folder's, so it must hold no escape
			standsInForBoth(t, func(t *trial) {
				t.exec(t.open(strings.ReplaceAll(dsn, "PATH", t.path)), "CREATE TABLE made (x)")
				made, err := os.ReadDir(filepath.Dir(t.path))
				t.check(err)
				t.see("name", made[0].Name())
			})
		})
	}
}

func TestReadersJoinAWriterWithoutSyncs(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		t.exec(t.open(t.path+"?_sync=OFF"), "CREATE TABLE made (x)")
		for _, options := range []string{"", "?_fk=1", "?mode=ro&_sync=NORMAL"} {
			t.seeRows(t.open("file:"+t.path+options), listTables)
		}
	})
}

func TestTypeNamesAreSpelledAsByTheDriver(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(":memory:")
		t.exec(db, "CREATE TABLE t (a integer, b Text, c varchar(10), d datetime, e Bool, f real, g blob, h int, i any, j)")
		rows, err := db.Query("SELECT *, 1 FROM t")
		t.check(err)
		defer rows.Close()
		columns, err := rows.ColumnTypes()
		t.check(err)
		for _, column := range columns {
			t.see(column.Name(), column.DatabaseTypeName())
		}
		t.check(rows.Err())
	})
}

func TestVacuumIntoTakesItsTargetAsSQLiteDoes(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		db := t.open(t.path)
		t.exec(db, "CREATE TABLE made (x)")
		t.exec(db, "VACUUM INTO ?", "file:"+t.path+"-copy?unknown=1")
		t.seeRows(t.open(t.path+"-copy"), listTables)
		_, err := db.Exec("VACUUM INTO ?", t.path+"-copy")
		t.see("again", codesOf(err), strings.HasPrefix(fmt.Sprint(err), "output file already exists"))
	})
}
