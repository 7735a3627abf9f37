package function

import (
	"github.com/settdb/sett/internal/value"
)

func allAggregates() []entry[Aggregate] {
	return []entry[Aggregate]{
		aggregate("count", 0, 1, func(value.Collation) Accumulator { return new(count) }),
		aggregate("sum", 1, 1, func(value.Collation) Accumulator { return new(sum) }),
		aggregate("total", 1, 1, func(value.Collation) Accumulator { return new(total) }),
		aggregate("avg", 1, 1, func(value.Collation) Accumulator { return new(average) }),
		chooser("min", -1),
		chooser("max", +1),
		aggregate("group_concat", 1, 2, func(value.Collation) Accumulator { return new(concatenation) }),
		aggregate("string_agg", 2, 2, func(value.Collation) Accumulator { return new(concatenation) }),
	}
}

func chooser(name string, better int) entry[Aggregate] {
	e := aggregate(name, 1, 1, func(c value.Collation) Accumulator { return &extreme{collation: c, better: better} })
	e.function.Chooses = true
	return e
}

func aggregate(name string, least, most int, start func(value.Collation) Accumulator) entry[Aggregate] {
	return entry[Aggregate]{name, least, most, &Aggregate{Name: name, New: start}}
}

type count struct{ rows int64 }

func (c *count) Step(args []value.Value) error {
	if len(args) == 0 || !args[0].IsNull() {
		c.rows++
	}
	return nil
}

func (c *count) Inverse(args []value.Value) error {
	if len(args) == 0 || !args[0].IsNull() {
		c.rows--
	}
	return nil
}

func (c *count) Result() (value.Value, error) { return value.Int(c.rows), nil }

// An extreme is min or max. Of equal values it keeps the first.
type extreme struct {
	collation value.Collation
	better    int // how a new best compares with the old
	best      value.Value
	text      []byte // which best borrows, and the next best writes over unless Result has given it out
	chose     bool
}

func (e *extreme) Step(args []value.Value) error {
	v := args[0]
	e.chose = e.best.IsNull() || !v.IsNull() && value.Compare(v, e.best, e.collation) == e.better
	if e.chose {
		e.text = v.CopyTo(e.text[:0])
		e.best = v
	}
	return nil
}

func (e *extreme) Chose() bool { return e.chose }

func (e *extreme) Result() (value.Value, error) {
	e.text = nil
	return e.best, nil
}

// A list is text made of items and separators, from which the oldest item can go.
type list struct {
	text    []byte
	strides []int32 // from the start of each item to that of the next, or to the end
}

func (l *list) push(separator, item string) error {
	if len(l.strides) == 0 {
		separator = ""
	}
	if len(separator)+len(item) > value.MaxSize-len(l.text) {
		return value.ErrTooBig
	}
	if separator != "" {
		l.strides[len(l.strides)-1] += int32(len(separator))
	}
	if size := len(l.text) + len(separator) + len(item); size > cap(l.text) {
		// append would grow long text by only a quarter, and so copy it five times over.
		l.text = append(make([]byte, 0, min(2*size, value.MaxSize)), l.text...)
	}
	l.text = append(append(l.text, separator...), item...)
	l.strides = append(l.strides, int32(len(item)))
	return nil
}

func (l *list) dropOldest() { l.text, l.strides = l.text[l.strides[0]:], l.strides[1:] }

// A concatenation is group_concat. A row's separator goes before its value.
type concatenation struct{ list }

func (c *concatenation) Step(args []value.Value) error {
	if args[0].IsNull() {
		return nil
	}
	separator := ","
	if len(args) == 2 {
		separator = args[1].Text()
	}
	return c.push(separator, args[0].Text())
}

func (c *concatenation) Inverse(args []value.Value) error {
	if !args[0].IsNull() {
		c.dropOldest()
	}
	return nil
}

func (c *concatenation) Result() (value.Value, error) {
	if len(c.strides) == 0 {
		return value.Null, nil
	}
	return value.Text(string(c.text)), nil
}
