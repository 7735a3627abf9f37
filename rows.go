package sett

import (
	"iter"
	"slices"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// A Column describes one column of a result.
type Column struct {
	Name string
	// Type is as declared, or empty for an expression.
	Type string
}

// Rows is the result of a statement. It holds a snapshot until it has been ranged over or closed.
type Rows struct {
	rows  *session.Rows
	owned session.Session // is closed with the rows, if they come from a call on a DB
}

// Columns describes the result. It is empty for a statement that returns no rows.
func (r *Rows) Columns() []Column {
	columns := slices.Grow([]Column(nil), len(r.rows.Columns))
	for _, column := range r.rows.Columns {
		columns = append(columns, Column{column.Name, column.Type})
	}
	return columns
}

// All yields each row, or at last an error. It can be ranged over once, and closes the rows.
func (r *Rows) All() iter.Seq2[Row, error] {
	return func(yield func(Row, error) bool) {
		defer r.Close()
		for r.rows.Next() {
			if !yield(r.current(), nil) {
				return
			}
		}
		if err := r.rows.Err(); err != nil {
			yield(Row{err: err}, err)
		}
	}
}

func (r *Rows) current() Row {
	row := Row{columns: r.rows.Columns, values: make([]value.Value, len(r.rows.Columns)), times: r.rows.Times}
	for i := range row.values {
		row.values[i] = r.rows.Value(i)
	}
	return row
}

// Close ends the rows early. It may be called twice.
func (r *Rows) Close() error {
	r.rows.Close()
	if r.owned != nil {
		return r.owned.Close()
	}
	return nil
}
