package executor

import (
	"bytes"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A window holds the rows of one partition in memory, and computes each call for each of them. It reads only
// as far ahead as its calls look: row_number() needs no later row, and a running sum only the row's peers.
type window struct {
	m         *machine
	plan      *plan.Window
	input     operator
	partition keyer
	order     keyer
	position  eval // the one ORDER BY value, which RANGE offsets count from
	calls     []windowCall
	reach     plan.Reach

	memory    account
	rows      []windowRow
	groups    []int // where each run of peers starts, and then the number of rows
	at        int
	key, last []byte
	ahead     bool // a row has been read that is not among rows
	within    bool // it belongs to their partition
	lookahead []value.Value
}

type windowCall struct {
	compiledCall
	plan       *plan.WindowCall
	start, end eval
	inputs     [][]value.Value // for each row its arguments, or nil if FILTER leaves it out
	result     func(row int) value.Value
	state      function.Accumulator
}

type windowRow struct {
	carry    []value.Value
	key      []byte
	position value.Value
	group    int
}

func (c *compiler) newWindow(node *plan.Window) *window {
	w := &window{m: c.m, plan: node, input: c.compile(node.Input), partition: c.keyer(node.Partition), order: c.keyer(node.Order)}
	w.reach, w.memory = node.Reach(), account{m: c.m, what: "a window function's partition"}
	for _, call := range node.Calls {
		frame := call.Frame
		compiled := windowCall{compiledCall: c.compileCall(&call.AggregateCall), plan: call}
		compiled.start, compiled.end = c.eval(frame.Start.Offset), c.eval(frame.End.Offset)
		if frame.Unit == "RANGE" && (compiled.start != nil || compiled.end != nil) {
			w.position = c.eval(node.Order[0].Expr)
		}
		w.calls = append(w.calls, compiled)
	}
	return w
}

func (w *window) open() {
	w.input.open()
	w.ahead, w.within = w.input.next(), false
	w.lookahead = w.m.save(w.lookahead[:0], w.plan.Carry)
}

func (w *window) next() bool {
	switch {
	case w.within:
		w.readAhead()
	case w.at < len(w.rows):
	case w.ahead:
		w.startPartition()
	default:
		return false
	}
	if !w.m.tick() {
		return false
	}
	w.m.restore(w.plan.Carry, w.rows[w.at].carry)
	for i := range w.calls {
		w.m.values[w.calls[i].Slot] = w.calls[i].result(w.at)
	}
	w.at++
	return w.m.err == nil
}

func (w *window) startPartition() {
	w.forgetPartition()
	w.m.restore(w.plan.Carry, w.lookahead)
	w.last, w.within, w.groups = w.partition(w.last[:0]), true, []int{0}
	w.readAhead()
	for i := range w.calls {
		call := &w.calls[i]
		if call.result = w.ranking(call); call.result == nil {
			call.result = w.framed(call)
		}
	}
}

// readAhead adds rows of the partition, until the results of the row that is to be given can be computed.
func (w *window) readAhead() {
	if w.hasEnough() {
		return
	}
	for w.m.restore(w.plan.Carry, w.lookahead); w.within && !w.hasEnough(); {
		w.addRow()
		if w.ahead = w.input.next(); w.ahead {
			w.key = w.partition(w.key[:0])
		}
		w.within = w.ahead && bytes.Equal(w.key, w.last)
	}
	w.lookahead = w.m.save(w.lookahead[:0], w.plan.Carry)
}

// hasEnough takes a group of peers to be whole once a row of the next has been added.
func (w *window) hasEnough() bool {
	last := len(w.rows) - 1
	return !w.reach.All && last >= w.at+w.reach.Rows && w.rows[last].group >= w.rows[w.at].group+w.reach.Groups
}

func (w *window) addRow() {
	row := windowRow{carry: w.m.save(nil, w.plan.Carry), key: w.order(nil)}
	if w.position != nil {
		row.position = w.position()
	}
	if n := len(w.rows); n == 0 || !bytes.Equal(row.key, w.rows[n-1].key) {
		w.groups = append(w.groups, n)
	}
	row.group = len(w.groups) - 2
	w.rows = append(w.rows, row)
	w.groups[row.group+1] = len(w.rows)
	size := sizeOf(row.carry) + len(row.key) + 2*entryOverhead
	for i := range w.calls {
		call := &w.calls[i]
		var args []value.Value
		if call.filter() {
			args = evalInto([]value.Value{}, call.args)
		}
		call.inputs = append(call.inputs, args)
		size += sizeOf(args) + entryOverhead
	}
	w.memory.hold(size)
}

func (w *window) forgetPartition() {
	w.rows, w.groups, w.at = nil, nil, 0
	for i := range w.calls {
		w.calls[i].inputs, w.calls[i].result = nil, nil
		w.calls[i].finish()
	}
	w.memory.release()
}

func (w *window) close() {
	w.input.close()
	w.forgetPartition()
}

// ranking returns the function that gives a row's result, if the call is one that has no use for a frame.
func (w *window) ranking(call *windowCall) func(row int) value.Value {
	n := len(w.rows)
	integer := func(i int) value.Value { return value.Int(int64(i)) }
	switch call.plan.Name {
	case "row_number":
		return func(i int) value.Value { return integer(i + 1) }
	case "rank":
		return func(i int) value.Value { return integer(w.groups[w.rows[i].group] + 1) }
	case "dense_rank":
		return func(i int) value.Value { return integer(w.rows[i].group + 1) }
	case "percent_rank":
		return func(i int) value.Value { return value.Real(float64(w.groups[w.rows[i].group]) / float64(max(n-1, 1))) }
	case "cume_dist":
		return func(i int) value.Value { return value.Real(float64(w.groups[w.rows[i].group+1]) / float64(n)) }
	case "ntile":
		tiles := int(min(call.inputs[0][0].Int(), int64(n)))
		if tiles <= 0 {
			w.m.failf("argument of ntile must be a positive integer")
		}
		return func(i int) value.Value {
			size, larger := n/tiles, n%tiles // the first tiles have one row more
			if i < larger*(size+1) {
				return integer(i/(size+1) + 1)
			}
			return integer((i-larger)/size + 1)
		}
	case "lag":
		return func(i int) value.Value { return call.neighbour(i, value.Subtract) }
	case "lead":
		return func(i int) value.Value { return call.neighbour(i, value.Add) }
	}
	return nil
}

func (c *windowCall) neighbour(row int, move func(a, b value.Value) value.Value) value.Value {
	args, distance := c.inputs[row], value.Int(1)
	if len(args) > 1 {
		distance = args[1]
	}
	other := value.AffinityInteger.Apply(move(value.Int(int64(row)), distance))
	switch i := other.Int(); {
	case other.Kind() == value.KindInt && i >= 0 && i < int64(len(c.inputs)):
		return c.inputs[i][0]
	case len(args) > 2:
		return args[2]
	default:
		return value.Null
	}
}
