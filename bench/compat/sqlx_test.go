package compat

import (
	"database/sql"
	"testing"
	"time"

	"github.com/jmoiron/sqlx"
)

type book struct {
	ID      int64
	Title   string
	Series  sql.NullString
	InPrint bool `db:"in_print"`
	Added   time.Time
	Cover   []byte
}

func TestSqlx(t *testing.T) {
	like(t, mattn, func(t *trial) {
		db, err := sqlx.Connect(t.driver, t.path)
		t.check(err)
		defer db.Close()
		db.MustExec(`CREATE TABLE books (id INTEGER PRIMARY KEY, title TEXT, series TEXT, in_print BOOLEAN, added TIMESTAMP, cover BLOB);
			CREATE INDEX books_by_title ON books (title);`)
		added := time.Date(2020, 5, 17, 8, 0, 0, 0, time.UTC)
		tx := db.MustBegin()
		result, err := tx.NamedExec("INSERT INTO books (title, series, in_print, added, cover) VALUES (:title, :series, :in_print, :added, :cover)", []book{
			{Title: "Emma", InPrint: true, Added: added, Cover: []byte{1}},
			{Title: "Dune", Series: sql.NullString{String: "Dune", Valid: true}, Added: added.AddDate(1, 0, 0)},
		})
		t.check(err)
		t.check(tx.Commit())
		t.seeCounts(result)

		var one book
		t.see("get", db.Get(&one, "SELECT * FROM books WHERE title = $1", "Emma"), one)
		t.see("get none", db.Get(&one, "SELECT * FROM books WHERE id = ?", 9))
		query, args, err := sqlx.In("SELECT b.* FROM books b WHERE id IN (?) ORDER BY title", []int{1, 2, 3})
		t.check(err)
		var many, later []book
		t.check(db.Select(&many, db.Rebind(query), args...))
		statement, err := db.PrepareNamed("SELECT * FROM books WHERE added > :since")
		t.check(err)
		defer statement.Close()
		t.check(statement.Select(&later, map[string]any{"since": added}))
		t.see("select", many, later)

		var nested struct{ Book book }
		t.check(db.Get(&nested, `SELECT id AS "book.id", added AS "book.added" FROM (SELECT * FROM books) WHERE in_print`))
		fields := map[string]any{}
		t.check(db.QueryRowx("SELECT *, length(title) FROM books WHERE id = 1").MapScan(fields))
		t.see("nested and mapped", nested, fields)
	})
}

func (t *trial) seeCounts(result sql.Result) {
	id, err := result.LastInsertId()
	t.check(err)
	affected, err := result.RowsAffected()
	t.check(err)
	t.see("last id and rows affected", id, affected)
}
