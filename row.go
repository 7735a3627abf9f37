package sett

import (
	"cmp"
	"fmt"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// A Row is one row of a result. It stays valid after the rows have moved on.
type Row struct {
	columns []session.Column
	values  []value.Value
	times   *govalue.TimeFormat
	err     error
}

func firstRow(rows Rows, err error) Row {
	if err != nil {
		return Row{err: err}
	}
	defer rows.Close()
	if rows.rows.Next() {
		return rows.current()
	}
	return Row{err: cmp.Or(rows.rows.Err(), ErrNoRows)}
}

// Err returns what kept QueryRow from giving a row, ErrNoRows included.
func (r Row) Err() error { return r.err }

// Values returns the row as nil, int64, float64, string and []byte values. It is empty if Err is not nil.
func (r Row) Values() []any {
	values := make([]any, len(r.values))
	for i, v := range r.values {
		values[i] = v.Any()
	}
	return values
}

// Scan copies the row's values to what dest points at, converting as database/sql does.
// For a value that may be NULL, point at a pointer or a sql.Null.
func (r Row) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	if len(dest) != len(r.values) {
		return fmt.Errorf("the row has %d columns, but Scan was given %d destinations", len(r.values), len(dest))
	}
	for i, v := range r.values {
		if err := govalue.Scan(dest[i], v, r.times); err != nil {
			return fmt.Errorf("scanning column %s: %w", r.columns[i].Name, err)
		}
	}
	return nil
}
