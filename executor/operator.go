package executor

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

// over is embedded by an operator that opens and closes with its one input.
type over struct{ input operator }

func (o over) open()  { o.input.open() }
func (o over) close() { o.input.close() }

// An action is an operator that does something and gives no rows.
type action func()

func (a action) open()    { a() }
func (action) next() bool { return false }
func (action) close()     {}
