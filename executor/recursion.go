package executor

import (
	"container/heap"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A recursion runs WITH RECURSIVE. It keeps a queue, which starts with the rows of the initial query. It
// gives one row from the queue, and runs the recursive step on that row only when the next is asked for.
// So a LIMIT above it ends a recursion that has no end of its own.
type recursion struct {
	m             *machine
	plan          *plan.Recursion
	initial, step operator
	identity      keyer
	order         keyer
	key           []byte

	memory  account
	seen    keySet
	queue   rowQueue // with no order all keys are equal, and it is first in, first out
	count   int
	current []value.Value // given, but not yet stepped from
}

type queuedRow struct {
	key    []byte
	number int
	values []value.Value
}

func (q *queuedRow) size() int { return len(q.key) + sizeOf(q.values) + 2*entryOverhead }

func (c *compiler) newRecursion(node *plan.Recursion) *recursion {
	const what = "a recursive query"
	return &recursion{
		m: c.m, plan: node, initial: c.compile(node.Initial), step: c.compile(node.Step),
		identity: c.keyer(node.Distinct), order: c.keyer(node.Order), memory: account{m: c.m, what: what}, seen: c.m.newKeySet(what),
	}
}

func (r *recursion) open() { r.enqueue(r.initial) }

func (r *recursion) enqueue(input operator) {
	defer input.close()
	for input.open(); input.next(); {
		if r.key = r.identity(r.key[:0]); r.plan.Distinct != nil && !r.seen.insert(r.key) {
			continue
		}
		r.count++
		row := &queuedRow{r.order(nil), r.count, r.m.save(nil, r.plan.Slots)}
		heap.Push(&r.queue, row)
		r.memory.hold(row.size())
	}
}

func (r *recursion) next() bool {
	if r.current != nil {
		r.m.restore(r.plan.Current, r.current)
		r.enqueue(r.step)
		r.current = nil
	}
	if len(r.queue) == 0 || !r.m.tick() {
		return false
	}
	row := heap.Pop(&r.queue).(*queuedRow)
	r.current = row.values
	r.memory.add(-row.size())
	r.m.restore(r.plan.Slots, r.current)
	return true
}

func (r *recursion) close() {
	r.queue, r.current = nil, nil
	r.seen.clear()
	r.memory.release()
}
