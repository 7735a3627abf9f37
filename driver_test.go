package sett_test

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func openSQL(t *testing.T) *sql.DB {
	db := must(sql.Open("sett", ownertest.Elsewhere(t, ":memory:")))
	t.Cleanup(func() { db.Close() })
	must(db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, name varchar(9))"))
	return db
}

func countRows(t *testing.T, db *sql.DB) (n int) {
	t.Helper()
	if err := db.QueryRow("SELECT count(*) FROM t").Scan(&n); err != nil {
		t.Fatal(err)
	}
	return n
}

func TestDriverConnectionsShareOneStoreAndIsolateTransactions(t *testing.T) {
	db := openSQL(t)
	db.SetMaxIdleConns(0) // the store outlives every connection
	for i, end := range []func(*sql.Tx) error{(*sql.Tx).Rollback, (*sql.Tx).Commit} {
		tx := must(db.Begin())
		result := must(tx.Exec("INSERT INTO t (name) VALUES (?), (:other)", "a", sql.Named("other", "b")))
		if id, n := must(result.LastInsertId()), must(result.RowsAffected()); id != 2 || n != 2 {
			t.Errorf("last id %d, %d rows affected", id, n)
		}
		if n := countRows(t, db); n != 0 {
			t.Errorf("another connection sees %d uncommitted rows", n)
		}
		if err := end(tx); err != nil || countRows(t, db) != 2*i {
			t.Errorf("after the end (%v) there are %d rows", err, countRows(t, db))
		}
	}
	tx := must(db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true}))
	if _, err := tx.Exec("DELETE FROM t"); !errors.Is(errors.Join(err, tx.Commit()), sett.ErrReadOnly) {
		t.Errorf("a read-only transaction gave %v", err)
	}
}

func TestDriverPreparedStatementOutlivesASchemaChange(t *testing.T) {
	db := openSQL(t)
	statement := must(db.Prepare("SELECT * FROM t WHERE id = ?"))
	describe := func() (columns []string) {
		rows := must(statement.Query(1))
		defer rows.Close()
		for _, column := range must(rows.ColumnTypes()) {
			columns = append(columns, column.Name()+" "+column.DatabaseTypeName())
		}
		return columns
	}
	describe()
	must(db.Exec("ALTER TABLE t ADD age INT"))
	if diff := cmp.Diff([]string{"id INTEGER", "name VARCHAR(9)", "age INT"}, describe()); diff != "" {
		t.Error(diff)
	}
	_, err := db.Prepare("SELEC 1")
	wantError(t, err, "SELECT")
}

func TestDriverStreamsRows(t *testing.T) {
	rows := must(openSQL(t).Query("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n"))
	defer rows.Close()
	for want := 1; want <= 3; want++ {
		var got int
		if !rows.Next() || rows.Scan(&got) != nil || got != want {
			t.Fatalf("row %d of an endless query is %d (%v)", want, got, rows.Err())
		}
	}
}

func TestDriverCommitRefusedByADeferredKeyFreesTheTurn(t *testing.T) {
	db := openSQL(t)
	must(db.Exec("CREATE TABLE child (parent REFERENCES t DEFERRABLE INITIALLY DEFERRED)"))
	tx := must(db.Begin())
	must(tx.Exec("INSERT INTO t VALUES (1, 'a'); INSERT INTO child VALUES (2)"))
	wantError(t, tx.Commit(), "FOREIGN KEY", "parent = 2")
	if must(db.Exec("INSERT INTO t VALUES (1, 'b')")); countRows(t, db) != 1 {
		t.Error("the refused transaction left rows")
	}
}

func TestDriverFailedScriptLeavesNoTransactionInThePool(t *testing.T) {
	db := openSQL(t)
	_, err := db.Exec("BEGIN; INSERT INTO t (id) VALUES (1); INSERT INTO t (id) VALUES (1); COMMIT")
	wantError(t, err, "UNIQUE")
	must(db.Exec("INSERT INTO t (id) VALUES (2)"))
	db.SetMaxIdleConns(0) // so that another connection looks
	if n := countRows(t, db); n != 1 {
		t.Errorf("%d rows are committed, want the one that was acknowledged", n)
	}
}

func TestSQLHandleSharesTheStoreWithoutOwningIt(t *testing.T) {
	db := openDB(t, ":memory:")
	handle := db.SQL()
	must(handle.Exec("CREATE TABLE t (x); INSERT INTO t VALUES (1)"))
	if err := handle.Close(); err != nil {
		t.Fatal(err)
	}
	wantRows(t, db, "SELECT x FROM t", []any{1})
}

func TestDriverColumnTypesGiveDeclaredSizes(t *testing.T) {
	db := openSQL(t)
	must(db.Exec("ALTER TABLE t ADD price DECIMAL(10, 2)"))
	rows := must(db.Query("SELECT name, price FROM t"))
	defer rows.Close()
	columns := must(rows.ColumnTypes())
	if length, ok := columns[0].Length(); length != 9 || !ok {
		t.Errorf("varchar(9) has length %d, %v", length, ok)
	}
	if precision, scale, ok := columns[1].DecimalSize(); precision != 10 || scale != 2 || !ok {
		t.Errorf("DECIMAL(10, 2) has size %d, %d, %v", precision, scale, ok)
	}
}

func TestDriverContextStopsAStatementAndFreesTheTurn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	native := openWith(t, ":memory:", sett.WithFunction("cancel", func() int { cancel(); return 1 }))
	db := native.SQL()
	defer db.Close()
	must(db.Exec("CREATE TABLE t (x)"))
	tx := must(db.BeginTx(ctx, nil))
	must(tx.Exec("INSERT INTO t VALUES (1)"))
	_, err := tx.ExecContext(ctx, "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + cancel() FROM n) INSERT INTO t SELECT i FROM n")
	if !errors.Is(err, context.Canceled) {
		t.Errorf("an endless insert ended with %v", err)
	}
	if must(db.Exec("INSERT INTO t VALUES (2)")); countRows(t, db) != 1 {
		t.Error("the cancelled transaction left rows")
	}
}

func TestDriverPoolNoticesThatItsDatabaseHasClosed(t *testing.T) {
	native := openDB(t, ":memory:")
	db := sql.OpenDB(native.Connector())
	defer db.Close()
	if err := errors.Join(db.Ping(), native.Close()); err != nil {
		t.Fatal(err)
	}
	if err := db.Ping(); !errors.Is(err, sett.ErrClosed) || db.Stats().OpenConnections != 0 {
		t.Errorf("Ping gave %v, and %d connections are pooled", err, db.Stats().OpenConnections)
	}
}

func TestOpenSaysHowToMoveAnSQLiteFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "app.db")
	if err := os.WriteFile(path, []byte("SQLite format 3\x00"), 0o600); err != nil {
		t.Fatal(err)
	}
	db := must(sql.Open("sett", path))
	defer db.Close()
	wantError(t, db.Ping(), "app.db", "folder", ".dump")
}

// A statement leaves the room for its arguments to the next, but only once its rows have ended.
func TestOpenRowsKeepTheirArguments(t *testing.T) {
	tx := must(openSQL(t).Begin())
	defer func() { check(t, tx.Rollback()) }()
	must(tx.Exec("CREATE TABLE u (x)"))
	must(tx.Exec("INSERT INTO u VALUES (?), (?), (?)", 1, 2, 3))
	rows := must(tx.Query("SELECT x * ? FROM u", 10))
	defer rows.Close()
	for _, want := range []int{10, 20, 30} {
		var got, other int
		check(t, tx.QueryRow("SELECT ?", -1).Scan(&other))
		must(tx.Exec("UPDATE u SET x = ?", -2))
		if rows.Next(); rows.Scan(&got) != nil || got != want || other != -1 {
			t.Fatalf("got %d and %d, want %d and -1; error: %v", got, other, want, rows.Err())
		}
	}
}

// database/sql never uses closed rows, but a wrapper of the driver may.
func TestClosedRowsDoNotReachLaterOnes(t *testing.T) {
	conn := must(openDB(t, ":memory:").Connector().Connect(t.Context()))
	defer conn.Close()
	query := conn.(driver.QueryerContext).QueryContext
	first := must(query(t.Context(), "SELECT 1 AS a", nil))
	check(t, first.Close())
	second, row := must(query(t.Context(), "SELECT 2 AS b", nil)), make([]driver.Value, 1)
	defer second.Close()
	wantIs(t, first.Next(row), io.EOF)
	check(t, first.Close())
	if check(t, second.Next(row)); row[0] != int64(2) || first.Columns()[0] != "a" {
		t.Errorf("the later rows give %v, and the closed ones have the columns %v", row, first.Columns())
	}
}
