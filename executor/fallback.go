package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

const (
	// firstReview is how many rows a fallback's first plan may read before its cost is looked at.
	firstReview = 64
	// mostRemembered bounds the rows that a fallback remembers. A plan that has found so many is kept.
	mostRemembered = 10_000
)

// A fallback bounds the loss of a plan that counts on finding its rows early.
//
// For WHERE due < ? ORDER BY id LIMIT 10, walking the table by id is best if many rows are due, and reads
// the whole table if none is. Reading an index on due and sorting is the opposite. The fallback starts the
// walk. Each time that the rows read have doubled, it counts the keys that the other plan would read,
// stopping as soon as those cost more than the walk has so far. If they cost less, it changes plans.
//
// The second plan starts from the beginning, so the fallback remembers the rows that it has given, and
// leaves out as many of each kind. Rows that are equal in every slot cannot be told apart, so it does not
// matter which. Once a meter has stopped the first plan, no further row of that plan is trusted.
type fallback struct {
	source
	plan          *plan.Fallback
	first, second operator
	drivers       []*ranges

	state        fallbackState
	read, review int64   // rows metered, and how many there will be at the next review
	spent        float64 // what they cost

	memory account
	rows   int            // given by the first plan
	given  []value.Value  // those rows
	owed   map[string]int // how many of each kind the second plan has yet to repeat
	key    []byte
}

type fallbackState uint8

const (
	trying    fallbackState = iota // the first plan runs, and may be stopped
	committed                      // it runs to its end
	stopped                        // the second plan is to take over
	fallen                         // it has
)

func (c *compiler) newFallback(node *plan.Fallback) *fallback {
	f := &fallback{source: source{c.m, c.live}, plan: node, memory: account{m: c.m}}
	if c.fallbacks == nil {
		c.fallbacks = map[*plan.Fallback]*fallback{}
	}
	c.fallbacks[node] = f
	f.first, f.second = c.compileInput(node.First, false), c.compile(node.Second)
	for _, scan := range node.Drivers {
		f.drivers = append(f.drivers, c.newRanges(scan))
	}
	return f
}

// keep passes the same bound to the second plan, because each of its rows that is left out has already been given.
func (f *fallback) keep(rows int64) {
	keep(f.first, rows)
	keep(f.second, rows)
}

func (f *fallback) open() {
	f.state, f.read, f.review, f.spent = trying, 0, firstReview, 0
	f.first.open()
}

func (f *fallback) next() bool {
	if f.state != fallen {
		more := f.first.next()
		if f.state != stopped {
			if more && f.state == trying {
				f.remember()
			}
			return more
		}
		f.fall()
	}
	for f.second.next() {
		if f.rows == 0 {
			return true
		}
		f.key = f.key[:0]
		for _, slot := range f.plan.Slots {
			f.key = appendIdentity(f.key, f.m.values[slot])
		}
		if f.owed[string(f.key)] == 0 {
			return true
		}
		f.owed[string(f.key)]--
		f.rows--
	}
	return false
}

func appendIdentity(key []byte, v value.Value) []byte {
	return value.AppendKey(append(key, byte(v.Kind())), v, value.Binary, false)
}

func (f *fallback) remember() {
	start := len(f.given)
	f.given, f.rows = f.m.save(f.given, f.plan.Slots), f.rows+1
	if f.memory.add(sizeOf(f.given[start:])); f.rows > mostRemembered || f.memory.bytes > f.m.MemoryLimit/16 {
		f.state = committed
		f.forget()
	}
}

func (f *fallback) fall() {
	f.first.close()
	f.state, f.owed = fallen, make(map[string]int, f.rows)
	for row, width := 0, len(f.plan.Slots); row < f.rows; row++ {
		f.key = f.key[:0]
		for _, v := range f.given[row*width : (row+1)*width] {
			f.key = appendIdentity(f.key, v)
		}
		f.owed[string(f.key)]++
	}
	f.second.open()
}

// charge adds the cost of a row, and reports whether the first plan may go on.
func (f *fallback) charge(cost float64) bool {
	f.read, f.spent = f.read+1, f.spent+cost
	if f.read == f.review && f.state == trying {
		if f.review *= 2; f.secondCostsLess() {
			f.state = stopped
		}
	}
	return f.state != stopped
}

func (f *fallback) secondCostsLess() bool {
	left := f.spent - f.plan.Fixed
	for i := 0; i < len(f.drivers) && left >= 0; i++ {
		left = f.afterReading(f.drivers[i], left)
	}
	return left >= 0 && f.m.err == nil
}

// afterReading takes the cost of a driver's ranges from a budget, until that is negative.
func (f *fallback) afterReading(driver *ranges, budget float64) float64 {
	driver.open()
	for r, ok := driver.next(); ok && budget >= 0 && f.m.tick(); r, ok = driver.next() {
		switch {
		case driver.plan.IsGet():
			budget -= f.plan.PerKey
		case !isEmpty(r):
			reader := driver.reader(f.reader())
			cursor := reader.Scan(r, false)
			f.m.seeks += int64(reader.Seeks())
			for budget -= f.plan.PerRange; budget >= 0 && f.m.tick() && cursor.Next(); {
				budget -= f.plan.PerKey
			}
			f.m.check(cursor.Err())
			cursor.Close()
		}
	}
	return budget
}

func (f *fallback) forget() {
	clear(f.given)
	f.rows, f.given, f.owed = 0, f.given[:0], nil
	f.memory.release()
}

func (f *fallback) close() {
	f.first.close()
	f.second.close()
	f.forget()
}

// A meter reports the rows of one scan to the fallback that it is a part of.
type meter struct {
	over
	of   *fallback
	cost float64
}

func (t *meter) next() bool { return t.of.state != stopped && t.input.next() && t.of.charge(t.cost) }
