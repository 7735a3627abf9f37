package differential

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"sync"

	_ "github.com/mattn/go-sqlite3" // registers "sqlite3"

	_ "github.com/settdb/sett" // registers "sett"
)

// A party is one of the databases that are compared.
type party struct {
	name     string
	isSQLite bool
	db       *sql.DB
}

func openParty(name, driver, dsn string) (party, error) {
	db, err := sql.Open(driver, dsn)
	if err == nil {
		db.SetMaxOpenConns(1) // transactions are begun in SQL
	}
	return party{name, driver != "sett", db}, err
}

// hasPercentiles reports whether SQLite was built with them, by the tag sqlite_percentile.
var hasPercentiles = sync.OnceValue(func() bool {
	p, err := openParty("SQLite", "sqlite3", ":memory:")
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
		a.Rows = append(a.Rows, list(each(targets, spellScanned)))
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
