package executor

import (
	"bytes"
	"math"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A ranking computes rank() and row_number() by counting keys of a ranked index. Unlike a window it need not
// see the rows before those that it gives, so its input can skip them.
type ranking struct {
	over
	m                *machine
	plan             *plan.Ranking
	ahead, earlier   func() int64
	partition, order runKey
	from, to         eval

	follows      bool // the last row's places tell the next one's
	rank, number int64
	last         int64 // the highest place that is wanted
}

// A runKey tells where a run of rows with equal keys ends.
type runKey struct {
	encode    keyer
	key, last []byte
}

// changes reports whether the current row's key differs from that at the last call.
func (k *runKey) changes() bool {
	k.last, k.key = k.key, k.encode(k.last[:0])
	return !bytes.Equal(k.key, k.last)
}

func (c *compiler) newRanking(node *plan.Ranking) *ranking {
	r := &ranking{over: over{c.compile(node.Input)}, m: c.m, plan: node, from: c.eval(node.From), to: c.eval(node.To)}
	r.ahead, r.earlier = c.counter(node.Ahead), c.counter(node.Earlier)
	if node.Consecutive {
		r.partition.encode, r.order.encode = c.keyer(node.Partition), c.keyer(node.Order)
	}
	return r
}

// counter compiles a count that is run for the current row. A nil one gives 0.
func (c *compiler) counter(node *plan.Count) func() int64 {
	if node == nil {
		return func() int64 { return 0 }
	}
	count, result := c.compile(node), &c.m.values[node.Slots[0]]
	return func() int64 {
		count.open()
		count.next()
		count.close()
		return result.Int()
	}
}

func (r *ranking) open() {
	r.follows, r.last = false, wholePlace(r.to, unlimited)
	r.input.open()
	if first := wholePlace(r.from, 1); first > 1 {
		skip(r.input, first-1)
	}
}

// wholePlace returns a bound on places, rounded down, or unbounded if there is none or it is no number.
func wholePlace(bound eval, unbounded int64) int64 {
	if bound == nil {
		return unbounded
	}
	switch v := bound(); v.Kind() {
	case value.KindInt:
		return v.Int()
	case value.KindReal:
		return int64(max(0, min(v.Real(), math.MaxInt64/2)))
	default:
		return unbounded
	}
}

func (r *ranking) skip(rows int64) { skip(r.input, rows) }

func (r *ranking) next() bool {
	if !r.input.next() {
		return false
	}
	var newPartition, newPeers bool
	if r.plan.Consecutive {
		newPartition, newPeers = r.partition.changes(), r.order.changes()
	}
	switch {
	case !r.follows:
		r.rank, r.number, r.follows = r.ahead()+1, r.earlier()+1, r.plan.Consecutive
	case newPartition:
		r.rank, r.number = 1, 1
	case newPeers:
		r.rank, r.number = r.number+1, r.number+1
	default:
		r.number++
	}
	for _, call := range r.plan.Calls {
		place := r.number
		if call.Name == "rank" {
			place = r.rank
		}
		if call.Slot == r.plan.Bounded && place > r.last {
			return false
		}
		r.m.values[call.Slot] = value.Int(place)
	}
	return r.m.err == nil
}
