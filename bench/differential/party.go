package differential

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/mattn/go-sqlite3"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// A party is one of the databases that are compared.
type party struct {
	name     string
	isSQLite bool
	db       *sql.DB
	close    func() error
}

// backward is a collation that all parties register. It is NOCASE in reverse, so that it has
// both texts that are equal without being the same, and an order that no stored key has.
func backward(a, b string) int { return strings.Compare(value.Lower(b), value.Lower(a)) }

func init() {
	sql.Register("sqlite3 with backward", &sqlite3.SQLiteDriver{
		ConnectHook: func(c *sqlite3.SQLiteConn) error { return c.RegisterCollation("backward", backward) },
	})
}

func openSQLite(dsn string) (party, error) {
	db, err := sql.Open("sqlite3 with backward", dsn)
	if err != nil {
		return party{}, err
	}
	db.SetMaxOpenConns(1) // transactions are begun in SQL
	return party{"SQLite", true, db, db.Close}, nil
}

func openSett(name, dsn string) (party, error) {
	native, err := sett.Open(dsn, sett.WithCollation("backward", backward))
	if err != nil {
		return party{}, err
	}
	db := native.SQL()
	db.SetMaxOpenConns(1)
	return party{name, false, db, func() error { return errors.Join(db.Close(), native.Close()) }}, nil
}

// codeOf returns SQLite's extended result code for an error, whose lowest byte is the primary code. It is -1 if the error has none.
func codeOf(err error) int {
	if theirs, ok := errors.AsType[sqlite3.Error](err); ok {
		return int(theirs.ExtendedCode)
	}
	if ours, ok := errors.AsType[sqlerr.SQLiteError](err); ok && int(ours.Code) == int(ours.ExtendedCode)&0xff {
		return int(ours.ExtendedCode)
	}
	return -1
}

// hasPercentiles reports whether SQLite was built with them, by the tag sqlite_percentile.
var hasPercentiles = sync.OnceValue(func() bool {
	p, err := openSQLite(":memory:")
	if err != nil {
		return false
	}
	defer p.db.Close()
	_, err = p.query(context.Background(), statement{sql: "SELECT median(1)"})
	return err == nil
})

// An answer is all that is compared of a statement's outcome.
type answer struct {
	Failed   bool
	Code     int // of the failure, under compat=sqlite
	Columns  []string
	Rows     []string // as literals, which show their types
	Affected int64
}

func (p party) run(ctx context.Context, s statement) (a answer, err error) {
	if p.isSQLite {
		s.sql = cmp.Or(s.sqlite, s.sql)
	}
	if s.kind == reading || s.kind == returning {
		a, err = p.query(ctx, s)
	} else if result, execErr := p.db.ExecContext(ctx, s.sql, s.args...); execErr != nil {
		err = execErr
	} else if s.kind == writing {
		a.Affected, err = result.RowsAffected()
	}
	if err != nil {
		return answer{Failed: true}, err
	}
	return a, nil
}

func (p party) query(ctx context.Context, s statement) (a answer, err error) {
	rows, err := p.db.QueryContext(ctx, s.sql, s.args...)
	if err != nil {
		return a, err
	}
	defer rows.Close()
	if a.Columns, err = rows.Columns(); err != nil {
		return a, err
	}
	targets := repeat(len(a.Columns), func() any { return new(any) })
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return a, err
		}
		a.Rows = append(a.Rows, strings.Join(each(targets, spellScanned), ", "))
	}
	if !s.ordered {
		slices.Sort(a.Rows)
	}
	return a, rows.Err()
}

func spellScanned(target any) string {
	v := *target.(*any)
	if v == 0.0 {
		return "0.0" // SQL cannot tell -0.0 from it
	}
	return spell(v)
}
