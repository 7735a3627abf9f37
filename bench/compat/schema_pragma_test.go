package compat

import (
	"database/sql"
	"fmt"
	"testing"
)

// openOne opens one connection to the trial's database on the disk.
func (t *trial) openOne() *sql.DB {
	t.Helper()
	db := t.open(t.path)
	db.SetMaxOpenConns(1)
	return db
}

const oddSchema = `
CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, a BOOLEAN DEFAULT false, b DEFAULT 1.50, c DEFAULT ( 'x'||'y' ), d DEFAULT - 0x10,
	e DEFAULT "word", f DEFAULT current_timestamp NOT NULL, g DEFAULT X'0a' REFERENCES counted ON DELETE SET DEFAULT, h varchar (10,2) DEFAULT NULL);
CREATE TABLE named (code TEXT UNIQUE, name TEXT COLLATE nocase PRIMARY KEY, n int, UNIQUE (n DESC, code COLLATE Rtrim) ON CONFLICT REPLACE);
CREATE TABLE clustered (a UNIQUE, b, c NOT NULL, d, PRIMARY KEY (c DESC, b), UNIQUE (d, b)) WITHOUT ROWID;
CREATE TABLE numbered (id INTEGER PRIMARY KEY, a UNIQUE) WITHOUT ROWID;
CREATE TABLE checked (id INTEGER PRIMARY KEY, a any) STRICT;
CREATE TABLE keyed (id TEXT PRIMARY KEY, a INT) STRICT;
CREATE TABLE heap (a, b REAL, c NUMERIC, FOREIGN KEY (a, b) REFERENCES clustered ON UPDATE CASCADE, FOREIGN KEY (c) REFERENCES named (n));
CREATE TABLE computed (a "INT" PRIMARY KEY DESC, b AS (a + 1) NOT NULL, c TEXT GENERATED ALWAYS AS (a) STORED UNIQUE, d DEFAULT +1 REFERENCES named MATCH FULL);
CREATE TABLE falling (id INTEGER PRIMARY KEY DESC, a Integer UNIQUE UNIQUE, UNIQUE (id));
CREATE TABLE twice (a TEXT UNIQUE, b, PRIMARY KEY (a DESC), UNIQUE (b DESC), UNIQUE (b));
CREATE TABLE altered (a DEFAULT 1.0, gone, b DEFAULT TRUE, UNIQUE (b, a));
ALTER TABLE altered DROP gone;
ALTER TABLE altered ADD c DEFAULT 1e2;
ALTER TABLE altered RENAME a TO first;
CREATE TABLE copied AS SELECT a, b, c, 1 AS d, CAST(a AS INT) AS e FROM heap;
CREATE INDEX by_sum ON heap (a + b DESC, c COLLATE NoCase) WHERE a > 0;
CREATE UNIQUE INDEX by_d ON clustered (d, c);
CREATE INDEX by_key ON counted (id, a);
CREATE VIEW casts AS SELECT CAST('1' AS INTEGER) i, CAST(1 AS TEXT) t, CAST(1 AS REAL) r, CAST(1 AS NUMERIC) n, CAST(1 AS BLOB) b, 1 one, 'x' || 'y' xy;
CREATE VIEW plain AS SELECT rowid AS id, a, b, c, +b AS bare, (SELECT h FROM counted) AS h, b COLLATE nocase AS collated FROM heap;
CREATE VIEW mixed (x, y, z) AS SELECT n, code, n FROM named UNION ALL SELECT 'a', 'b', 3;
CREATE TEMP TABLE scratch (x INT PRIMARY KEY, y);
CREATE TEMP TABLE checked (hides);`

func TestSchemaPragmasGiveSQLitesRows(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		db := t.openOne()
		t.exec(db, oddSchema)
		for _, table := range []string{
			"counted", "named", "clustered", "numbered", "checked", "keyed", "heap", "casts", "plain", "mixed", "scratch", "sqlite_sequence", "sqlite_master", "absent",
			"computed", "falling", "twice", "altered", "copied",
		} {
			for _, pragma := range []string{"table_info", "table_xinfo", "index_list", "index_xinfo", "foreign_key_list"} {
				t.seeRows(db, fmt.Sprintf("SELECT * FROM pragma_%s('%s')", pragma, table))
			}
			for _, pragma := range []string{"index_info", "index_xinfo"} {
				t.seeRows(db, fmt.Sprintf("SELECT l.name, i.* FROM pragma_index_list('%s') l, pragma_%s(l.name) i ORDER BY l.seq, i.seqno", table, pragma))
			}
		}
		for _, query := range []string{
			"PRAGMA main.table_info(checked)", "PRAGMA temp.table_info(checked)", "SELECT * FROM pragma_table_info('scratch', 'main')",
			"SELECT * FROM pragma_table_list ORDER BY 1, 2", "SELECT seq, name FROM pragma_database_list",
			"SELECT type, name, tbl_name FROM sqlite_master ORDER BY name",
			"SELECT arg, name FROM pragma_table_info WHERE arg = 'heap'",
		} {
			t.seeRows(db, query)
		}
	})
}

func TestTuningPragmasAnswerWhereSQLiteDoes(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		db := t.openOne()
		for _, setting := range [][2]string{
			{"page_size", "4096"}, {"auto_vacuum", "incremental"}, {"analysis_limit", "400"}, {"automatic_index", "off"}, {"busy_timeout", "7000"},
			{"cache_size", "-64000"}, {"cell_size_check", "on"}, {"checkpoint_fullfsync", "1"}, {"encoding", "'UTF-8'"}, {"fullfsync", "true"},
			{"journal_mode", "WAL"}, {"journal_size_limit", "1000000"}, {"locking_mode", "NORMAL"}, {"max_page_count", "2147483646"},
			{"mmap_size", "1048576"}, {"read_uncommitted", "1"}, {"secure_delete", "off"}, {"soft_heap_limit", "0"}, {"hard_heap_limit", "0"},
			{"synchronous", "NORMAL"}, {"temp_store", "memory"}, {"threads", "2"}, {"trusted_schema", "off"}, {"wal_autocheckpoint", "50"},
			{"application_id", "0x47504B47"}, {"user_version", "-3"},
		} {
			t.seeRows(db, "PRAGMA "+setting[0]+" = "+setting[1])
			t.seeRows(db, "PRAGMA "+setting[0])
		}
		for _, query := range []string{
			"SELECT * FROM pragma_page_size, pragma_cache_size, pragma_journal_mode, pragma_busy_timeout, pragma_application_id, pragma_foreign_keys",
			"SELECT page_count > freelist_count FROM pragma_page_count(), pragma_freelist_count()",
			"SELECT * FROM pragma_integrity_check, pragma_quick_check", "SELECT * FROM pragma_foreign_key_check",
			"SELECT name FROM pragma_collation_list ORDER BY 1",
			"SELECT DISTINCT name, builtin, type, enc, narg FROM pragma_function_list WHERE name IN ('abs', 'round', 'sum', 'ifnull', 'rank') ORDER BY 1, 5",
			"SELECT count(*) FROM pragma_compile_options WHERE compile_options IN ('THREADSAFE=1', 'ENABLE_FTS5')",
		} {
			t.seeRows(db, query)
		}
	})
}

func TestVersionsChangeWhenSQLitesDo(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		own, other := t.openOne(), t.openOne()
		t.exec(own, "PRAGMA journal_mode = wal; CREATE TABLE t (a)")
		var last [2]int
		for _, step := range []struct {
			db  *sql.DB
			sql string
		}{
			{own, "SELECT 1"}, {own, "INSERT INTO t VALUES (1)"}, {other, "INSERT INTO t VALUES (2)"}, {other, "SELECT * FROM t"},
			{other, "BEGIN; DELETE FROM t"}, {other, "ROLLBACK"}, {other, "DELETE FROM t WHERE a = 9"},
			{own, "CREATE INDEX i ON t (a)"}, {other, "CREATE INDEX j ON t (a)"}, {other, "DROP INDEX j"}, {own, "ALTER TABLE t ADD b"},
			{own, "CREATE VIEW v AS SELECT 1"}, {own, "DROP VIEW v"}, {own, "CREATE TEMP TABLE scratch (a)"}, {own, "CREATE TABLE IF NOT EXISTS t (a)"},
			{own, "CREATE TRIGGER g AFTER INSERT ON t BEGIN SELECT 1; END"}, {own, "DROP TRIGGER g"},
			{own, "PRAGMA user_version = 2"}, {other, "PRAGMA user_version = 3"}, {own, "BEGIN; DROP TABLE t; ROLLBACK"},
			{own, "BEGIN; SELECT * FROM t"}, {other, "INSERT INTO t (a) VALUES (3)"}, {own, "COMMIT"}, {own, "DROP TABLE t"},
		} {
			t.exec(step.db, step.sql)
			var now [2]int
			t.check(own.QueryRow("SELECT * FROM pragma_data_version, pragma_schema_version").Scan(&now[0], &now[1]))
			t.see(step.sql, now[0] != last[0], now[1] != last[1])
			last = now
		}
	})
}

func TestCaseSensitiveLike(t *testing.T) {
	standsIn(t, mattn, func(t *trial) {
		db := t.openOne()
		t.exec(db, `CREATE TABLE t (a TEXT, b TEXT COLLATE NOCASE CHECK (b NOT LIKE 'z%'));
			CREATE INDEX by_a ON t (a); CREATE INDEX by_b ON t (b);
			INSERT INTO t VALUES ('ab', 'ab'), ('Ab', 'Ab'), ('AB', 'AB'), ('a_', 'a_');
			CREATE VIEW v AS SELECT a FROM t WHERE a LIKE 'A%'`)
		for _, setting := range []string{"ON", "OFF"} {
			t.exec(db, "PRAGMA case_sensitive_like = "+setting)
			for _, condition := range []string{"a LIKE 'a%'", "b LIKE 'A%'", "a NOT LIKE '%b'", "like('A_', a)", `a LIKE 'A\_' ESCAPE '\'`, "a IN v"} {
				t.seeRows(db, "SELECT a FROM t WHERE "+condition+" ORDER BY a")
			}
			_, err := db.Exec("INSERT INTO t VALUES ('z', 'Z'); DELETE FROM t WHERE a = 'z'")
			t.see("checked", err == nil)
		}
	})
}
