package sqlite3_test

import (
	"database/sql"
	"errors"
	"fmt"
	"log"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/settdb/sett"
	"github.com/settdb/sett/sqlite3"
	"github.com/settdb/sett/sqlite3/sqlite"
)

// These tests are of what is Sett's own. bench/compat compares the rest with the drivers that are imitated.

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func Example() {
	sql.Register("with-regexp", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		return c.RegisterFunc("regexp", regexp.MatchString, true)
	}})
	db, err := sql.Open("with-regexp", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(`CREATE TABLE users (email TEXT UNIQUE CHECK (email REGEXP '.@.'));
		INSERT INTO users VALUES ('ada@example.com'), ('ada@example.com')`)
	if e, ok := errors.AsType[sqlite3.Error](err); ok {
		fmt.Println(e.ExtendedCode == sqlite3.ErrConstraintUnique, e)
	}
	// Output: true UNIQUE constraint failed: users.email
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t *testing.T, driver, dsn string) *sql.DB {
	db := must(sql.Open(driver, dsn))
	t.Cleanup(func() { db.Close() })
	return db
}

func wantValue(t *testing.T, db *sql.DB, query, want string) {
	t.Helper()
	var got string
	if err := db.QueryRow(query).Scan(&got); err != nil || got != want {
		t.Errorf("%s gives %q and %v, want %q", query, got, err, want)
	}
}

func TestFreeNamesAreTaken(t *testing.T) {
	for _, name := range []string{"sqlite3", "sett-sqlite3", "sqlite", "sett-sqlite"} {
		db := open(t, name, ":memory:")
		db.SetMaxIdleConns(0) // the connections of a pool share one database in memory
		must(db.Exec("CREATE TABLE t AS SELECT 1"))
		wantValue(t, db, "SELECT * FROM t", "1")
		wantValue(t, db, "PRAGMA compat", "sqlite")
	}
}

func TestTheLastConnectionClosesTheFolder(t *testing.T) {
	path := filepath.Join(t.TempDir(), "db")
	db := open(t, "sqlite3", path+"?_sync=OFF")
	tx := must(db.Begin())
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	// A store that is open with sync=off cannot be shared with sync=full.
	if err := open(t, "sqlite3", path+"?_sync=FULL").Ping(); err == nil {
		t.Error("the store closed under an open transaction")
	}
	if err := errors.Join(tx.Commit(), open(t, "sqlite3", path+"?_sync=FULL").Ping()); err != nil {
		t.Error(err)
	}
}

func TestAFailedScriptLeavesItsConnectionButNoTransaction(t *testing.T) {
	db := open(t, "sqlite3", ":memory:")
	db.SetMaxOpenConns(1)
	must(db.Exec("PRAGMA foreign_keys = ON; CREATE TABLE t (n NOT NULL)"))
	if _, err := db.Exec("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (NULL); COMMIT"); !errors.As(err, new(*sett.ConstraintError)) {
		t.Fatal(err)
	}
	wantValue(t, db, "SELECT count(*) FROM t", "0")
	wantValue(t, db, "PRAGMA foreign_keys", "1")
}

func TestWhatCannotBeDoneIsRefused(t *testing.T) {
	if _, err := (&sqlite3.SQLiteDriver{Extensions: []string{"vec0"}}).Open(":memory:"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an extension gives %v", err)
	}
	if _, err := sql.Open("sqlite", ":memory:?_pragma=user_version(3)"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a DSN that would write gives %v", err)
	}
	c := must(new(sqlite3.SQLiteDriver).Open(":memory:")).(*sqlite3.SQLiteConn)
	defer c.Close()
	if _, err := c.Backup("main", c, "main"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a backup gives %v", err)
	}
	for _, err := range []error{c.RegisterCollation("nocase", strings.Compare), new(sqlite.Driver).RegisterCollationUtf8("BINARY", strings.Compare)} {
		if err == nil || !strings.Contains(err.Error(), "a built-in collation has that name") {
			t.Errorf("replacing a built-in collation gives %v", err)
		}
	}
	if err := c.RegisterFunc("explode", func() int { panic("boom") }, false); err != nil {
		t.Fatal(err)
	}
	for statement, want := range map[string]string{"SELECT explode()": "explode(): it panicked: boom", "SELECT ?, $1": "cannot mix $N"} {
		if _, err := c.Exec(statement, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v", statement, err)
		}
	}
}

func TestADatabaseThatIsOpenedInABubbleWorksThere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := open(t, "sqlite3", t.TempDir())
		must(db.Exec("CREATE TABLE t (n); INSERT INTO t VALUES (1)"))
		wantValue(t, db, "SELECT n FROM t", "1")
	})
}

func TestAnArgumentThatAFunctionCannotTakeIsNotQuoted(t *testing.T) {
	db := must(sett.Open(":memory:?compat=sqlite", sett.WithFunction("twice", func(n int) int { return 2 * n })))
	defer db.Close()
	if _, err := db.Exec(t.Context(), "SELECT twice('secret')"); err == nil || err.Error() != "function twice(): argument 1 has the wrong type" {
		t.Error(err)
	}
}

func TestClosingLetsARunningWriteFinish(t *testing.T) {
	started, closed, path := make(chan struct{}), make(chan struct{}), t.TempDir()
	db := open(t, "sqlite3", path)
	conn := must(db.Conn(t.Context()))
	err := conn.Raw(func(raw any) error {
		return raw.(*sqlite3.SQLiteConn).RegisterFunc("pause", func() int { close(started); <-closed; return 7 }, false)
	})
	if err := errors.Join(err, conn.Close()); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(closed)
		<-started
		db.Close()
	}()
	must(db.Exec("CREATE TABLE t (n); INSERT INTO t VALUES (pause())"))
	wantValue(t, open(t, "sqlite3", path), "SELECT n FROM t", "7")
}
