package compat

import "testing"

const family = `
CREATE TABLE parent (id INTEGER PRIMARY KEY, code TEXT COLLATE NOCASE UNIQUE);
CREATE TABLE pair (a TEXT NOT NULL, b INT NOT NULL, PRIMARY KEY (b, a)) STRICT, WITHOUT ROWID;
CREATE TABLE child (id REFERENCES parent ON DELETE RESTRICT, code REFERENCES parent (code), a, b DEFAULT 1, FOREIGN KEY (a, b) REFERENCES pair (a, b));
CREATE INDEX child_by_code ON child (code COLLATE NOCASE DESC, a + b);
CREATE VIEW codes AS SELECT code FROM parent;
INSERT INTO parent VALUES (1, 'one'), (2, '2');
INSERT INTO pair VALUES ('x', 1);
INSERT INTO child VALUES ('1', 'ONE', 'x', 1), (NULL, 2, NULL, 9);`

func TestPragmasDescribeTheSchema(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:")
		t.exec(db, family)
		for _, query := range []string{
			"PRAGMA table_xinfo(child)", "PRAGMA database_list", "PRAGMA index_list(pair)", "PRAGMA index_info(sqlite_autoindex_pair_1)",
			"SELECT * FROM pragma_table_list WHERE name NOT LIKE 'sqlite%' ORDER BY name", "PRAGMA table_list(codes)",
			"SELECT * FROM pragma_index_xinfo('child_by_code') WHERE key",
			"SELECT m.name, k.* FROM sqlite_master m, pragma_foreign_key_list(m.name) k ORDER BY k.id, k.seq",
			"PRAGMA query_only", "PRAGMA defer_foreign_keys", "PRAGMA case_sensitive_like = OFF",
		} {
			t.seeRows(db, query)
		}
	})
}

func TestForeignKeyCheckFindsOrphans(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:?_fk=0")
		t.exec(db, family)
		t.seeRows(db, "PRAGMA foreign_key_check")
		t.exec(db, `INSERT INTO child (id) VALUES (3);
			CREATE TABLE "it's" (k TEXT PRIMARY KEY, gone REFERENCES nowhere) WITHOUT ROWID;
			INSERT INTO "it's" VALUES ('a', 1), ('b', NULL)`)
		t.seeRows(db, "PRAGMA foreign_key_check(child)")
		t.seeRows(db, `PRAGMA main.foreign_key_check("it's")`)
		t.exec(db, `DROP TABLE "it's"; DELETE FROM child; INSERT INTO child (a, b) VALUES ('x', 1), ('X', 1), ('x', 2)`)
		t.seeRows(db, "PRAGMA foreign_key_check")
	})
}

func TestDeferredForeignKeysLastOneTransaction(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:?_fk=1")
		db.SetMaxOpenConns(1)
		t.exec(db, family)
		for _, statement := range []string{
			"BEGIN", "DELETE FROM parent", "PRAGMA defer_foreign_keys = ON", "DELETE FROM parent", "COMMIT",
			"INSERT INTO parent VALUES (1, 'one'), (2, '2')", "COMMIT", "BEGIN", "DELETE FROM parent", "ROLLBACK",
			"PRAGMA query_only = ON", "DELETE FROM child", "VACUUM", "BEGIN", "SELECT 1", "COMMIT", "PRAGMA query_only = OFF", "DELETE FROM child",
		} {
			_, err := db.Exec(statement)
			t.see(statement, err == nil)
		}
	})
}

func TestOptimizeIsATableToo(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:")
		for _, query := range []string{"PRAGMA optimize", "PRAGMA optimize(0x10002)", "SELECT * FROM pragma_optimize", "SELECT * FROM pragma_optimize(2)"} {
			t.seeRows(db, query)
		}
	})
}

func TestTheTemporaryDatabaseLeavesTheHeaderAlone(t *testing.T) {
	like(t, modernc, func(t *trial) {
		db := t.open(":memory:")
		db.SetMaxOpenConns(1)
		for _, name := range []string{"user_version", "application_id"} {
			t.exec(db, "PRAGMA "+name+" = 4")
			t.seeRows(db, "PRAGMA temp."+name)
			_, _ = db.Exec("PRAGMA temp." + name + " = 5") // which Sett refuses
			t.seeRows(db, "PRAGMA main."+name)
		}
	})
}
