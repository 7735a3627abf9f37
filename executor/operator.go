package executor

import "github.com/settdb/sett/planner/plan"

// An operator streams rows: each true next leaves one in the slots.
//
// It may be opened again after close, and closed at any time, twice too. Once
// the machine has an error, next is false.
type operator interface {
	open()
	next() bool
	close()
}

// A skipper can pass over its first rows more cheaply than by producing them.
type skipper interface {
	// skip is called between open and the first next.
	skip(rows int64)
}

func skip(op operator, rows int64) {
	if s, ok := op.(skipper); ok {
		s.skip(rows)
		return
	}
	discard(op, rows)
}

// discard passes over rows by producing them.
func discard(op operator, rows int64) {
	for rows > 0 && op.next() {
		rows--
	}
}

// A keeper does less work if it knows that only its first rows are wanted.
type keeper interface {
	// keep is called before open.
	keep(rows int64)
}

func keep(op operator, rows int64) {
	if k, ok := op.(keeper); ok {
		k.keep(rows)
	}
}

// A supplier reads ahead if it knows that all of its next rows are wanted, where a keeper knows only that no more are.
type supplier interface {
	// need is called after open and any skip.
	need(rows int64)
}

func need(op operator, rows int64) {
	if s, ok := op.(supplier); ok {
		s.need(rows)
	}
}

// A selector can test conditions itself, before it has decoded a row.
type selector interface {
	// where reports whether the operator will give only the rows that meet all the terms, which are self-contained.
	where(c *compiler, terms []*plan.Expr) bool
}

// A lender can give borrowed values, which are valid only until its next row is asked for.
type lender interface {
	// lend is called by the compiler. Only the slots in reads will be read. If the rows are to be
	// grouped, there is a hint, in which the lender may put a number for each.
	lend(reads []plan.Slot, hint *groupHint)
}

func lend(op operator, reads []plan.Slot, hint *groupHint) {
	if l, ok := op.(lender); ok {
		l.lend(reads, hint)
	}
}

// over is embedded by an operator that opens and closes with its one input.
type over struct{ input operator }

func (o over) open()  { o.input.open() }
func (o over) close() { o.input.close() }

// An action is an operator that does something and gives no rows.
type action func()

func (a action) open()    { a() }
func (action) next() bool { return false }
func (action) close()     {}
