package session

import (
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/value"
)

// Rows is the result of a statement: a description, and a cursor over the rows themselves.
type Rows struct {
	// Columns is empty for a statement that returns no rows. It must not be changed.
	Columns []Column
	// Times is how the data source name says that times are stored. It must not be changed.
	Times *govalue.TimeFormat
	Cursor
}

// A Cursor steps through rows. It holds a snapshot until Next returns false or Close is called.
type Cursor interface {
	// Next moves to the next row, and reports whether there is one.
	Next() bool
	// Value returns a column of the current row. The value stays valid after the cursor moves on.
	Value(column int) value.Value
	// Err returns what ended the rows early, or nil.
	Err() error
	// Close may be called more than once.
	Close()
	// Recycle is Close for a caller that will never use the rows again, so that a later statement can have their memory.
	Recycle()
}

// A Column describes one column of a result.
type Column struct {
	Name string
	// Type is as declared, or empty for an expression.
	Type string
	// As is the Go type that the declared type asks for.
	As govalue.Type
}

// A Row holds a value for each column.
type Row []value.Value
