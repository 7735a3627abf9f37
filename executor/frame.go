package executor

import (
	"bytes"
	"iter"
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A frame finds the rows of a partition that one call sees from each row.
type frame struct {
	*window
	plan                   *plan.Frame
	startOffset, endOffset value.Value
}

// framed returns the function that gives a row's result. It is called for each row in turn.
func (w *window) framed(call *windowCall) func(row int) value.Value {
	f := &frame{window: w, plan: &call.plan.Frame}
	f.startOffset, f.endOffset = f.offset(call.start), f.offset(call.end)
	switch {
	case call.Func == nil:
		return func(row int) value.Value { return f.pick(call, row) }
	case f.plan.Exclude == "":
		return f.sliding(call)
	}
	return func(row int) value.Value {
		state := call.renew()
		for i := range f.members(row) {
			f.feed(state.Step, call.inputs[i])
		}
		return f.result(state)
	}
}

func (f *frame) offset(e eval) value.Value {
	if e == nil {
		return value.Null
	}
	v, kind := value.AffinityNumeric.Apply(e()), "integer"
	if f.plan.Unit == "RANGE" {
		kind = "number"
	}
	if v.Real() < 0 || v.Kind() != value.KindInt && (v.Kind() != value.KindReal || kind == "integer") {
		f.m.failf("frame offset must be a non-negative %s", kind)
	}
	return v
}

// span returns the frame of a row, from start up to but not including end.
func (f *frame) span(row int) (start, end int) {
	start = f.edge(row, f.plan.Start.Side, f.startOffset, 0)
	return start, max(start, f.edge(row, f.plan.End.Side, f.endOffset, 1))
}

// edge returns the first row at an edge of the frame, or with past = 1 the row after the last.
func (f *frame) edge(row, side int, offset value.Value, past int) int {
	n, current := len(f.rows), &f.rows[row]
	if side != 0 && offset.IsNull() {
		return max(0, side*n)
	}
	steps := side * int(min(offset.Int(), int64(n)))
	position := f.rows[f.groups[current.group]].position // peers share a frame, even where their values add differently
	kind := position.Kind()
	switch {
	case f.plan.Unit == "ROWS":
		return min(max(row+steps+past, 0), n)
	case f.plan.Unit == "GROUPS":
		return f.groups[min(max(current.group+steps+past, 0), len(f.groups)-1)]
	case side == 0 || kind != value.KindInt && kind != value.KindReal:
		return f.groups[current.group+past]
	}
	key, move := &f.window.plan.Order[0], value.Add
	if (side < 0) != key.Desc {
		move = value.Subtract
	}
	target := appendSortKey(nil, move(position, offset), key)
	if bytes.Compare(target, current.key) == -side { // a large integer was rounded to a real on the wrong side
		target = current.key
	}
	at, _ := slices.BinarySearchFunc(f.rows, target, func(r windowRow, target []byte) int {
		if c := bytes.Compare(r.key, target); c != 0 {
			return c
		}
		return 1 - 2*past
	})
	return at
}

func (f *frame) excludes(row, other int) bool {
	peers := f.rows[row].group == f.rows[other].group
	switch f.plan.Exclude {
	case "CURRENT ROW":
		return row == other
	case "GROUP":
		return peers
	case "TIES":
		return peers && row != other
	}
	return false
}

func (f *frame) members(row int) iter.Seq[int] {
	return func(yield func(int) bool) {
		start, end := f.span(row)
		for i := start; i < end && f.m.tick(); i++ {
			if !f.excludes(row, i) && !yield(i) {
				return
			}
		}
	}
}

// pick is first_value, last_value and nth_value.
func (f *frame) pick(call *windowCall, row int) value.Value {
	start, end := f.span(row)
	at, step, nth := start, 1, int64(1)
	switch call.plan.Name {
	case "last_value":
		at, step = end-1, -1
	case "nth_value":
		v := value.AffinityInteger.Apply(call.inputs[row][1])
		if nth = v.Int(); v.Kind() != value.KindInt || nth < 1 {
			f.m.failf("second argument to nth_value must be a positive integer")
		}
	}
	for ; at >= start && at < end && f.m.tick(); at += step {
		if f.excludes(row, at) {
			continue
		}
		if nth--; nth == 0 {
			return call.inputs[at][0]
		}
	}
	return value.Null
}

// sliding keeps one accumulator as the frame moves on, adding and taking back each row once.
func (f *frame) sliding(call *windowCall) func(row int) value.Value {
	state := call.renew()
	if call.Func.Chooses && (f.plan.Start.Side >= 0 || !f.startOffset.IsNull()) {
		state = &extremes{collation: call.Collation, greatest: call.Func.Name == "max"}
	}
	var first, next int // the accumulator holds the rows between
	return func(row int) value.Value {
		start, end := f.span(row)
		slider, ok := state.(function.Slider)
		if start > first && !ok {
			state, first, next = call.renew(), start, start
		}
		for ; first < start; first++ {
			if first < next {
				f.feed(slider.Inverse, call.inputs[first])
			}
		}
		for next = max(next, start); next < end && f.m.tick(); next++ {
			f.feed(state.Step, call.inputs[next])
		}
		return f.result(state)
	}
}

// renew returns a new accumulator in place of the call's last.
func (call *windowCall) renew() function.Accumulator {
	call.finish()
	call.state = call.Func.New(call.Collation)
	return call.state
}

func (call *windowCall) finish() {
	function.Finish(call.state)
	call.state = nil
}

func (f *frame) feed(to func([]value.Value) error, args []value.Value) {
	if args != nil {
		f.m.check(to(args))
	}
}

func (f *frame) result(state function.Accumulator) value.Value {
	v, err := state.Result()
	f.m.check(err)
	return v
}

// extremes is min or max over a moving frame. It holds the values that can still
// become the result, best first.
type extremes struct {
	collation      value.Collation
	greatest       bool
	candidates     []candidate
	added, removed int
}

type candidate struct {
	value.Value
	number int
}

func (e *extremes) Step(args []value.Value) error {
	if e.added++; args[0].IsNull() {
		return nil
	}
	for n := len(e.candidates); n > 0; n-- {
		if c := value.Compare(args[0], e.candidates[n-1].Value, e.collation); c != 0 && (c > 0) != e.greatest {
			break
		}
		e.candidates = e.candidates[:n-1]
	}
	e.candidates = append(e.candidates, candidate{args[0], e.added})
	return nil
}

func (e *extremes) Inverse([]value.Value) error {
	if e.removed++; len(e.candidates) > 0 && e.candidates[0].number == e.removed {
		e.candidates = e.candidates[1:]
	}
	return nil
}

func (e *extremes) Result() (value.Value, error) {
	if len(e.candidates) == 0 {
		return value.Null, nil
	}
	return e.candidates[0].Value, nil
}
