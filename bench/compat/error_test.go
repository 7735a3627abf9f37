package compat

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	mattnsqlite "github.com/mattn/go-sqlite3"
	moderncsqlite "modernc.org/sqlite"
	modernclib "modernc.org/sqlite/lib"

	native "github.com/settdb/sett"
	"github.com/settdb/sett/sqlite3"
	"github.com/settdb/sett/sqlite3/sqlite"
	lib "github.com/settdb/sett/sqlite3/sqlite/lib"
)

// codesOf asserts the error's type, as programs do that do not use errors.As.
func codesOf(err error) string {
	switch e := err.(type) { //nolint:errorlint // a wrapped error must not pass
	case nil:
		return "ok"
	case mattnsqlite.Error:
		return fmt.Sprint(int(e.Code), int(e.ExtendedCode))
	case sqlite3.Error:
		return fmt.Sprint(int(e.Code), int(e.ExtendedCode))
	case *moderncsqlite.Error:
		return fmt.Sprint(e.Code())
	case *sqlite.Error:
		return fmt.Sprint(e.Code())
	}
	return "no code"
}

const refusingSchema = `
CREATE TABLE parent (id INTEGER PRIMARY KEY, token TEXT CONSTRAINT one_each UNIQUE, a, b, UNIQUE (a, b));
CREATE TABLE child (id REFERENCES parent, held REFERENCES parent ON DELETE RESTRICT, late REFERENCES parent DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE keyed (code TEXT PRIMARY KEY, n NOT NULL DEFAULT 1 CHECK ( n<>('secret') ), m CONSTRAINT small CHECK (m < 9));
CREATE TABLE pair (a, b, PRIMARY KEY (b, a)) WITHOUT ROWID;
CREATE TABLE typed (i INTEGER, t TEXT, b BLOB) STRICT;
CREATE TABLE heap (x, y);
CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT);
CREATE TABLE loose (x REFERENCES heap (y));
CREATE UNIQUE INDEX by_x ON heap (x);
CREATE UNIQUE INDEX by_lower ON heap (lower(y));
CREATE VIEW v AS SELECT x FROM heap;
INSERT INTO parent VALUES (1, 'secret', 1, 2), (2, 'other', 1, 3);
INSERT INTO child VALUES (1, 2, NULL);
INSERT INTO keyed (code) VALUES ('secret');
INSERT INTO pair VALUES ('secret', 1);
INSERT INTO heap VALUES ('secret', 'secret');
INSERT INTO counted VALUES (9223372036854775807);`

// refusals are the statements whose errors programs take apart, so their words must be SQLite's and no more.
var refusals = []string{
	"INSERT INTO parent (id) VALUES (1)", "INSERT INTO parent (token) VALUES ('secret')", "INSERT INTO parent (a, b) VALUES (1, 2)",
	"INSERT INTO parent (id) VALUES ('secret')", "UPDATE parent SET token = 'secret'", "INSERT INTO keyed (code) VALUES ('secret')",
	"INSERT INTO keyed VALUES ('a', NULL, 1)", "INSERT INTO keyed VALUES ('a', 'secret', 1)", "INSERT INTO keyed VALUES ('a', 1, 'secret')",
	"INSERT INTO pair VALUES ('secret', 1)", "INSERT INTO pair VALUES (NULL, 1)", "INSERT INTO typed (i) VALUES ('secret')", "INSERT INTO typed (b) VALUES (1)",
	"INSERT INTO typed (t) VALUES (x'00')", "INSERT INTO typed (i) VALUES (1.5)", "INSERT INTO heap VALUES ('secret', 1)", "INSERT INTO heap VALUES (1, 'SECRET')",
	"INSERT INTO heap (rowid) VALUES (1)", "INSERT INTO heap (rowid) VALUES ('secret')", "CREATE UNIQUE INDEX again ON parent (a)",
	"INSERT INTO child (id) VALUES ('secret')", "DELETE FROM parent WHERE id = 1", "DELETE FROM parent WHERE id = 2", "INSERT INTO child (late) VALUES (7)",
	"SELECT 1; SELECT 2;\nINSERT INTO parent (id) VALUES (1)", "SELECT * FROM heap LIMIT 'secret'",
	"SELECT * FROM parnet", "SELECT tokn FROM parent", "SELECT parent.tokn FROM parent", "SELECT lowr(1)", "DROP TABLE parnet", "DROP INDEX by_z", "DROP VIEW w",
	"INSERT INTO parnet VALUES (1)", "UPDATE parent SET tokn = 1", "ALTER TABLE parnet ADD x", "ALTER TABLE heap ADD x", "RELEASE s",
	"CREATE TABLE heap (x)", "CREATE INDEX by_x ON heap (y)", "CREATE VIEW v AS SELECT 1", "COMMIT", "ROLLBACK", "SELECT json('{')", "SELECT abs(-9223372036854775808)",
}

func TestRefusalsAreWordedAsInSQLite(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(":memory:?_fk=1")
		t.exec(db, refusingSchema)
		for _, statement := range refusals {
			_, err := db.Exec(statement)
			if err == nil {
				t.Fatalf("%s was not refused", statement)
			}
			t.see(statement, codesOf(err), err)
			for cause := err; cause != nil; cause = errors.Unwrap(cause) {
				if strings.Contains(statement, "INTO parent") && strings.Contains(cause.Error(), "secret") {
					t.Errorf("%s: a value shows in %q", statement, cause)
				}
			}
		}
	})
}

func TestErrorsHaveSQLitesWordsAndCodes(t *testing.T) {
	text, err := os.ReadFile("testdata/failures.sql")
	if err != nil {
		t.Fatal(err)
	}
	failure := func(driver, statement string) error {
		db, err := sql.Open(driver, ":memory:?_fk=1")
		if err != nil {
			t.Fatal(err)
		}
		defer db.Close()
		if _, err := db.Exec(refusingSchema); err != nil {
			t.Fatal(err)
		}
		_, err = db.Exec(statement)
		return err
	}
	onlyCodes := false
	for statement := range strings.Lines(string(text)) {
		if statement = strings.TrimSpace(statement); strings.HasPrefix(statement, "--") {
			onlyCodes = strings.Contains(statement, "only the codes")
			continue
		}
		want, got := failure(mattn, statement), failure(standIn(mattn), statement)
		if want == nil || got == nil || codesOf(got) != codesOf(want) || !onlyCodes && !strings.HasPrefix(got.Error(), want.Error()) {
			t.Errorf("%s\n\tSQLite (%s): %v\n\tSett   (%s): %v", statement, codesOf(want), want, codesOf(got), got)
		}
	}
}

func TestErrorsOfRowsAndCommitsHaveCodes(t *testing.T) {
	standsInForBoth(t, func(t *trial) {
		db := t.open(t.path + "?_fk=1")
		t.exec(db, refusingSchema)
		rows, err := db.Query("SELECT json(iif(id = 1, '1', token)) FROM parent ORDER BY id")
		t.check(err)
		for rows.Next() {
			t.see("a row")
		}
		t.see("rows", codesOf(rows.Err()), rows.Err())
		err = db.QueryRow("INSERT INTO parent (id) VALUES (1) RETURNING id").Scan(new(int))
		t.see("returning", codesOf(err), err)

		tx, err := db.Begin()
		t.check(err)
		_, err = tx.Exec("INSERT INTO child (late) VALUES (7)")
		t.check(err)
		err = tx.Commit()
		t.see("commit", codesOf(err), err)

		_, err = t.open("file:" + t.path + "?mode=ro").Exec("DELETE FROM heap")
		t.see("read-only", codesOf(err), strings.HasPrefix(err.Error(), "attempt to write a readonly database"))
		err = t.open("file:" + t.path + "2?mode=rw").Ping()
		t.see("absent", codesOf(err), strings.HasPrefix(err.Error(), "unable to open database file"))
	})
}

func TestTheCodesAreThoseOfTheDrivers(t *testing.T) {
	for code := range 30 {
		if got, want := sqlite3.ErrNo(code).Error(), mattnsqlite.ErrNo(code).Error(); got != want {
			t.Errorf("code %d reads %q, want %q", code, got, want)
		}
	}
	for i, pair := range [][2]int{
		{int(sqlite3.ErrBusy), int(mattnsqlite.ErrBusy)}, {int(sqlite3.ErrWarning), int(mattnsqlite.ErrWarning)},
		{int(sqlite3.ErrBusySnapshot), int(mattnsqlite.ErrBusySnapshot)}, {int(sqlite3.ErrAbortRollback), int(mattnsqlite.ErrAbortRollback)},
		{int(sqlite3.ErrConstraintRowID), int(mattnsqlite.ErrConstraintRowID)}, {int(sqlite3.ErrIoErrConvPath), int(mattnsqlite.ErrIoErrConvPath)},
		{lib.SQLITE_WARNING, modernclib.SQLITE_WARNING}, {lib.SQLITE_CONSTRAINT_DATATYPE, modernclib.SQLITE_CONSTRAINT_DATATYPE},
		{lib.SQLITE_BUSY_TIMEOUT, modernclib.SQLITE_BUSY_TIMEOUT},
	} {
		if pair[0] != pair[1] {
			t.Errorf("pair %d: %d, want %d", i, pair[0], pair[1])
		}
	}
}

func TestEveryWayToAskForCompatGivesTheSameError(t *testing.T) {
	for _, way := range [][3]string{{standIn(mattn), "", ""}, {sett, "?compat=sqlite", ""}, {sett, "", "PRAGMA compat = sqlite"}} {
		run := &trial{T: t, driver: way[0]}
		db := run.open(filepath.Join(t.TempDir(), "db") + way[1])
		db.SetMaxOpenConns(1)
		run.exec(db, way[2])
		_, err := db.Exec(refusingSchema + "INSERT INTO parent (id) VALUES (1)")
		e, _ := errors.AsType[sqlite3.Error](fmt.Errorf("saving: %w", err))
		refusal, _ := errors.AsType[*native.ConstraintError](err)
		if e.Code != sqlite3.ErrConstraint || e.ExtendedCode != sqlite3.ErrConstraintPrimaryKey || refusal == nil || refusal.Table != "parent" {
			t.Errorf("%q gives %#v", way, err)
		}
	}
}
