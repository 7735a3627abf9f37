// Package function holds SQL's built-in functions, with SQLite's results.
//
//	substr, _ := function.FindScalar("substr", 2)
//	substr.Call(env, []value.Value{value.Text("badger"), value.Int(-3)}) // the text "ger"
//
// This package is internal to Sett and may change.
package function

import (
	"time"

	"github.com/settdb/sett/internal/value"
)

// Env is what a function may know besides its arguments.
type Env struct {
	// Now is read at most once in a statement, so that the statement sees one time.
	// If it is nil, 'now', 'localtime' and 'utc' are errors, and so the date and time
	// functions are immutable.
	Now func() time.Time
	// Collation is that of the call's first argument that has one.
	Collation                           value.Collation
	LastInsertID, Changes, TotalChanges int64
}

// Stability says for how long equal arguments give equal results.
type Stability uint8

// The stabilities.
const (
	Immutable    Stability = iota
	PerStatement           // date('now'), changes()
	Volatile               // random()
)

// A Scalar maps one row's arguments to a value. It does not keep args.
type Scalar struct {
	Name      string
	Stability Stability
	// InOrder marks a function that must be called when its row is reached, by the statement's own goroutine, and
	// with no borrowed value. A program's function may keep its text or count its calls, and the result of
	// changes() is another once the connection has written between two rows of a query.
	InOrder bool
	Call    func(env *Env, args []value.Value) (value.Value, error)
}

// An Aggregate folds many rows' arguments into a value.
type Aggregate struct {
	Name string
	// NoWindow says that Result may be called only once, so the function takes no OVER.
	NoWindow bool
	// Chooses says that its accumulators are Choosers.
	Chooses bool
	New     func(collation value.Collation) Accumulator
}

// An Accumulator is the state of an aggregate in one group. It keeps neither args nor their bytes,
// so they may be borrowed.
type Accumulator interface {
	Step(args []value.Value) error
	// Result may be called between steps.
	Result() (value.Value, error)
}

// A Slider can also take back its oldest row, as a window's frame moves on.
type Slider interface {
	Accumulator
	Inverse(args []value.Value) error
}

// A Finisher wants to know when it will no longer be used.
type Finisher interface{ Finish() }

// Finish tells an accumulator, which may be nil, that it will no longer be used.
func Finish(a Accumulator) {
	if f, ok := a.(Finisher); ok {
		f.Finish()
	}
}

// A Chooser is min or max, whose row supplies a query's bare columns.
type Chooser interface {
	Accumulator
	// Chose reports whether the latest step's row should supply them.
	Chose() bool
}

// A Table is a table-valued function, such as json_each.
type Table struct {
	Name    string
	Columns []string
	// It has Rows if those are few, or else Stream.
	Rows   func(args []value.Value) ([][]value.Value, error)
	Stream func(args []value.Value) (Cursor, error)
}

// A Cursor gives the rows of one call of a Table.
type Cursor interface {
	// Next returns nil after the last row, and with an error.
	Next() ([]value.Value, error)
}

// Open calls the function.
func (t *Table) Open(args []value.Value) (Cursor, error) {
	if t.Stream != nil {
		return t.Stream(args)
	}
	rows, err := t.Rows(args)
	return new(rowList(rows)), err
}

type rowList [][]value.Value

func (l *rowList) Next() (row []value.Value, _ error) {
	if len(*l) > 0 {
		row, *l = (*l)[0], (*l)[1:]
	}
	return row, nil
}
