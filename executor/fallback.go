package executor

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

const (
	// firstReview is how many reads a fallback's first plan may make before its cost is looked at.
	firstReview = 48
	// mostRemembered bounds the rows that a fallback remembers. A plan that has found so many is kept.
	mostRemembered = 10_000
	// The work that a plan has left is taken to lie between these shares of what it has done.
	leastRemaining, mostRemaining = 0.5, 1.5
)

// A fallback bounds the loss of a plan that was chosen on a guess.
//
// For WHERE due < ? ORDER BY id LIMIT 10, walking the table by id is best if many rows are due, and reads
// the whole table if none is. Reading an index on due and sorting is the opposite. The fallback starts the
// walk. Each time that its reads have grown by a quarter, it finds out more of what its rivals would cost
// (rival.go). If one costs less than the running plan is likely to from here on, that one takes over.
//
// A rival starts from the beginning, so the fallback remembers the rows that it has given, and leaves out
// as many of each kind. Rows that are equal in every slot cannot be told apart, so it does not matter which.
type fallback struct {
	m      *machine
	plan   *plan.Fallback
	limit  *limit
	first  operator
	rivals []*rival
	again  *rival // the first plan, if it may take over from a trial

	running   operator
	expected  float64  // the cost at which it should end
	waiting   []*rival // those that may still take over
	successor *rival   // the one that is about to
	usurper   *rival   // the trial that took over from the first plan, if one has
	watch     watch
	review    int64 // the reads at which the next one is due

	memory account
	rows   int            // given so far
	given  []value.Value  // those rows
	owed   map[string]int // how many of each kind the running plan has yet to repeat
	key    []byte
}

func (c *compiler) newFallback(node *plan.Fallback) *fallback {
	f := &fallback{m: c.m, plan: node, limit: c.limit, first: c.compile(node.First), memory: account{m: c.m}}
	for _, r := range node.Rivals {
		f.rivals = append(f.rivals, c.newRival(r, c.compile(r.Node)))
	}
	if node.Outline != nil {
		f.again = c.newRival(plan.Rival{Outline: node.Outline}, f.first)
	}
	f.running, f.watch.isOver = f.first, f.isOutdone
	return f
}

// keep passes the same bound to the rivals, because each of their rows that is left out has already been given.
func (f *fallback) keep(rows int64) {
	keep(f.first, rows)
	for _, r := range f.rivals {
		keep(r.operator, rows)
	}
}

func (f *fallback) open() {
	f.running, f.expected, f.waiting = f.first, f.plan.Expected, append(f.waiting[:0], f.rivals...)
	f.watch.used, f.review, f.usurper = work{}, firstReview, nil
	f.start()
}

// start opens the running plan, which may be most of its work.
func (f *fallback) start() {
	f.m.enter(&f.watch)
	if f.running.open(); !f.m.leave(&f.watch) {
		f.giveWay()
	}
}

func (f *fallback) next() bool {
	for f.m.err == nil {
		switch more, finished := f.step(); {
		case !finished:
			f.giveWay()
		case !more:
			return false
		case !f.wasGiven():
			f.remember()
			return true
		}
	}
	return false
}

func (f *fallback) step() (more, finished bool) {
	if len(f.waiting) == 0 {
		return f.running.next(), true
	}
	f.m.enter(&f.watch)
	more = f.running.next()
	return more, f.m.leave(&f.watch)
}

// isOutdone holds a review if one is due, and reports whether that found a successor.
func (f *fallback) isOutdone() bool {
	used := f.watch.used
	if used.reads() < f.review {
		return false
	}
	f.review, f.successor = used.reads()+used.reads()/4, nil
	// An estimate may be far too high. And the further a plan has passed it, the more that plan is likely to have left.
	spent := used.cost()
	remaining := min(max(f.expected-spent, mostRemaining*(spent-f.expected), leastRemaining*spent), mostRemaining*spent)
	for _, r := range f.waiting {
		limit := remaining
		if r.wanted = f.limit.corrected(r.plan.Wanted); r.wanted > 0 && f.rows > 0 {
			// The running plan is judged by its pace too, and more rows may be wanted than was guessed.
			r.wanted = max(r.wanted, 2*float64(f.rows))
			limit = min(limit, spent*(r.wanted/float64(f.rows)-1))
		}
		if r.costsLess(limit, used) {
			f.successor, remaining = r, r.cost()
		}
	}
	return f.successor != nil
}

func (f *fallback) giveWay() {
	// A trial and the first plan are both judged on a guess, so each gets a second turn.
	switch f.running.close(); {
	case f.running == f.first && f.successor.plan.Wanted > 0 && f.usurper == nil && f.again != nil:
		f.waiting, f.usurper = append(f.waiting, f.again), f.successor
	case f.successor == f.again:
		f.waiting = append(f.waiting, f.usurper)
	}
	f.running, f.expected = f.successor.operator, f.watch.used.cost()+f.successor.cost()
	f.waiting = slices.DeleteFunc(f.waiting, func(r *rival) bool { return r == f.successor })
	f.owed = make(map[string]int, f.rows)
	for row, width := 0, len(f.plan.Slots); row < f.rows; row++ {
		f.key = f.key[:0]
		for _, v := range f.given[row*width : (row+1)*width] {
			f.key = appendIdentity(f.key, v)
		}
		f.owed[string(f.key)]++
	}
	f.start()
}

// wasGiven reports whether the row in the slots is one that an earlier plan gave.
func (f *fallback) wasGiven() bool {
	if len(f.owed) == 0 {
		return false
	}
	f.key = f.key[:0]
	for _, slot := range f.plan.Slots {
		f.key = appendIdentity(f.key, f.m.values[slot])
	}
	owed := f.owed[string(f.key)]
	if owed > 1 {
		f.owed[string(f.key)]--
	} else {
		delete(f.owed, string(f.key))
	}
	return owed > 0
}

func appendIdentity(key []byte, v value.Value) []byte {
	return value.AppendKey(append(key, byte(v.Kind())), v, value.Binary, false)
}

func (f *fallback) remember() {
	if len(f.waiting) == 0 {
		return
	}
	if f.plan.Unmixed || f.plan.Blocking && f.running == f.first {
		f.settle()
		return
	}
	start := len(f.given)
	f.given, f.rows = f.m.save(f.given, f.plan.Slots), f.rows+1
	if f.memory.add(sizeOf(f.given[start:])); f.rows > mostRemembered || f.memory.bytes > f.m.MemoryLimit/16 {
		f.settle()
	}
}

// settle keeps the running plan to its end.
func (f *fallback) settle() {
	for _, r := range f.rivals {
		r.forget()
	}
	if f.again != nil {
		f.again.forget()
	}
	clear(f.given)
	f.rows, f.given, f.waiting = 0, f.given[:0], f.waiting[:0]
	f.memory.release()
}

func (f *fallback) close() {
	f.running.close()
	f.settle()
	f.owed = nil
}
