package executor

import (
	"math"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A loopJoin opens its right side anew for each row of its left. The right side reads that row from the
// slots, usually to look it up in an index.
type loopJoin struct {
	m           *machine
	plan        *plan.LoopJoin
	left, right operator
	inRow       bool // right is open for a row of left
	matched     bool
}

func (j *loopJoin) open() {
	j.inRow = false
	j.left.open()
}

// keep passes through because each row of right is a row of the join.
func (j *loopJoin) keep(rows int64) { keep(j.right, rows) }

func (j *loopJoin) skip(rows int64) {
	if j.plan.OneEach {
		skip(j.left, rows)
		return
	}
	discard(j, rows)
}

func (j *loopJoin) next() bool {
	for {
		if !j.inRow {
			if !j.left.next() {
				return false
			}
			j.right.open()
			j.inRow, j.matched = true, false
		}
		if j.right.next() {
			j.matched = true
			return true
		}
		j.right.close()
		if j.inRow = false; !j.matched && j.plan.Kind == plan.LeftJoin {
			j.m.setNull(j.plan.RightSlots)
			return j.m.err == nil
		}
	}
}

func (j *loopJoin) close() {
	j.right.close()
	j.left.close()
}

// A hashJoin reads its right side into a hash table, and looks each row of its left side up there. Rows
// come in the order of the left side.
//
// Building the table is a waste if the left side turns out to have three rows. So where the plan also has
// a direct way, through an index, the join uses that for its first rows, and builds the table only if more
// come. It goes back to the direct way if the table would not fit in memory.
type hashJoin struct {
	m                   *machine
	plan                *plan.HashJoin
	left, right         operator
	leftKeys, rightKeys []eval
	rules               []plan.Rule
	holds               test
	key                 []byte

	direct     operator // nil if the plan has none
	inDirect   bool     // it is open for a row of left
	directLeft float64  // the cost that it may still have
	rowLeft    float64  // the part of that which the current row of left may be charged
	directRows float64  // the rows of left that it has served
	renewed    bool     // it has been given its budget a second time

	// The right side's rows, each linked to the next with its key.
	memory  account
	built   bool
	partial bool // an error ended the building
	keys    keyTable
	chains  []int // the first row with each key, by its number
	rows    []value.Value
	links   []link

	partner  int  // the next row to try, or none
	waiting  bool // the left row has had no partner yet
	leftDone bool
	leftover int // the next right row to give unmatched, in a full join
}

// none stands for no position or number.
const none = -1

type link struct {
	next    int
	last    int // of the chain, in its first link
	matched bool
}

func (c *compiler) newHashJoin(node *plan.HashJoin) *hashJoin {
	j := &hashJoin{m: c.m, plan: node, left: c.compile(node.Left), right: c.compileInput(node.Right, true), holds: c.test(node.Condition)}
	j.memory = account{m: c.m, what: "a hash join"}
	for _, key := range node.Keys {
		j.leftKeys, j.rightKeys = append(j.leftKeys, c.eval(key.Left)), append(j.rightKeys, c.eval(key.Right))
		j.rules = append(j.rules, c.m.bindRule(key.Rule))
	}
	if j.directLeft = node.DirectBudget; node.Direct != nil {
		j.direct = c.traced("Without hashing, for the first rows or if memory is short", node.Direct, c.compile)
	}
	if node.Kept {
		c.m.forget = append(c.m.forget, j.reset)
	}
	return j
}

func (j *hashJoin) open() {
	j.partner, j.inDirect, j.waiting, j.leftDone, j.leftover = none, false, false, false, 0
	if j.plan.BuildFirst {
		j.directLeft = 0
		j.build()
	}
	if j.leftDone = j.findsNothing(); !j.leftDone {
		j.left.open()
	}
}

func (j *hashJoin) findsNothing() bool {
	return j.built && len(j.links) == 0 && j.plan.Kind == plan.InnerJoin
}

// spend charges the direct way for the work that has been done since before.
func (j *hashJoin) spend(before work) {
	cost := min(j.m.minus(before).plannedCost(), j.rowLeft)
	j.directLeft, j.rowLeft = j.directLeft-cost, j.rowLeft-cost
}

// setKey reports false if a value is a NULL that equals nothing.
func (j *hashJoin) setKey(exprs []eval) bool {
	j.key = j.key[:0]
	for i, e := range exprs {
		v, rule := e(), j.rules[i]
		if v.IsNull() && !j.plan.Keys[i].MatchNull {
			return false
		}
		j.key = value.AppendKey(j.key, rule.Affinity.ForComparison(v), rule.Collation, false)
	}
	return true
}

// build reads the right side, the first time that it is needed. Where there is another
// way, it gives up at half of the memory limit, as an operator that can spill would.
func (j *hashJoin) build() {
	if j.built {
		return
	}
	j.built = true
	defer j.right.close()
	for j.right.open(); j.right.next(); {
		row, start := len(j.links), len(j.rows)
		j.rows, j.links = j.m.save(j.rows, j.plan.RightSlots), append(j.links, link{next: none, last: row})
		size := sizeOf(j.rows[start:]) + entryOverhead
		if j.direct != nil && j.m.memory+int64(size) > j.m.MemoryLimit/2 {
			j.reset()
			j.directLeft = math.Inf(1)
			return
		}
		j.memory.hold(size)
		if !j.setKey(j.rightKeys) {
			continue
		}
		if n := j.keys.find(j.key); n != none {
			first := j.chains[n]
			j.links[j.links[first].last].next, j.links[first].last = row, row
		} else {
			j.keys.add(j.key)
			j.chains = append(j.chains, row)
			j.memory.hold(len(j.key))
		}
	}
	j.partial = j.m.err != nil
}

func (j *hashJoin) load(row int) {
	j.m.restore(j.plan.RightSlots, j.rows[row*len(j.plan.RightSlots):])
}

func (j *hashJoin) next() bool {
	for !j.leftDone && j.m.tick() {
		switch {
		case j.partner != none:
			row := j.partner
			j.partner = j.links[row].next
			if j.load(row); j.holds() {
				j.waiting, j.links[row].matched = false, true
				return true
			}
		case j.inDirect:
			before := j.m.work
			j.inDirect = j.direct.next()
			if j.spend(before); j.inDirect {
				j.waiting = false
				return true
			}
			j.direct.close()
		case j.waiting:
			j.waiting = false
			j.m.setNull(j.plan.RightSlots)
			return true
		case j.findsNothing():
			j.leftDone = true
		case j.left.next():
			j.waiting = j.plan.Kind != plan.InnerJoin
			j.seekPartners()
		default:
			j.leftDone = true
		}
	}
	return j.plan.Kind == plan.FullJoin && j.nextLeftover()
}

func (j *hashJoin) seekPartners() {
	if j.directLeft <= 0 && !j.built {
		if j.isNearlyDone() {
			j.directLeft, j.renewed = j.plan.DirectBudget, true
		} else {
			j.build()
		}
	}
	if j.inDirect = j.directLeft > 0; j.inDirect {
		// One row with very many partners says little of the next, so it alone does not use the budget up.
		j.rowLeft = max(j.plan.DirectCost, j.plan.DirectBudget/2)
		before := j.m.work
		j.direct.open()
		j.spend(before)
		j.directLeft-- // a lookup that reads nothing is not free
		j.directRows++
	} else if j.setKey(j.leftKeys) {
		if n := j.keys.find(j.key); n != none {
			j.partner = j.chains[n]
		}
	}
}

// isNearlyDone reports whether the direct way, which has used its budget up, has served most of the rows that left
// should have. The rest then cost less than the hash table. That estimate is trusted only once.
func (j *hashJoin) isNearlyDone() bool {
	expected := j.plan.Left.EstimatedRows()
	return !j.renewed && j.directRows < expected && expected < 2*j.directRows
}

func (j *hashJoin) nextLeftover() bool {
	for j.build(); j.leftover < len(j.links) && j.m.tick(); {
		row := j.leftover
		if j.leftover++; !j.links[row].matched {
			j.m.setNull(j.plan.LeftSlots)
			j.load(row)
			return true
		}
	}
	return false
}

func (j *hashJoin) close() {
	if j.direct != nil {
		j.direct.close()
	}
	j.left.close()
	if !j.plan.Kept || j.partial {
		j.reset()
	}
}

// reset empties the hash table.
func (j *hashJoin) reset() {
	const largestKept = 1 << 14 // rows' worth of room, which saves the next run growing it
	if len(j.links) > largestKept {
		j.chains, j.rows, j.links = nil, nil, nil
	}
	j.keys.clear()
	j.partial, j.renewed, j.directRows = false, false, 0
	clear(j.rows)
	j.built, j.directLeft, j.chains, j.rows, j.links = false, j.plan.DirectBudget, j.chains[:0], j.rows[:0], j.links[:0]
	j.memory.release()
}
