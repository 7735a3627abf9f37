package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner"
)

type loopJoin struct {
	m           *machine
	plan        *planner.LoopJoin
	left, right operator
	inRow       bool // right is open for a row of left
	matched     bool
}

func (j *loopJoin) open() {
	j.inRow = false
	j.left.open()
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
		if j.inRow = false; !j.matched && j.plan.Kind == planner.LeftJoin {
			j.m.setNull(j.plan.RightSlots)
			return j.m.err == nil
		}
	}
}

func (j *loopJoin) close() {
	j.right.close()
	j.left.close()
}

type hashJoin struct {
	m                   *machine
	plan                *planner.HashJoin
	left, right         operator
	leftKeys, rightKeys []eval
	holds               test
	key                 []byte

	// The right side's rows, each linked to the next with its key.
	memory account
	built  bool
	chains map[string]int // the first row with each key
	rows   []value.Value
	links  []link

	partner  int  // the next row to try, or none
	waiting  bool // the left row has had no partner yet
	leftDone bool
	leftover int // the next right row to give unmatched, in a full join
}

const none = -1

type link struct {
	next    int
	last    int // of the chain, in its first link
	matched bool
}

func (m *machine) newHashJoin(plan *planner.HashJoin) *hashJoin {
	j := &hashJoin{m: m, plan: plan, left: m.compile(plan.Left), right: m.compile(plan.Right), holds: m.test(plan.Condition)}
	j.memory = account{m: m, what: "a hash join"}
	for _, key := range plan.Keys {
		j.leftKeys, j.rightKeys = append(j.leftKeys, m.eval(key.Left)), append(j.rightKeys, m.eval(key.Right))
	}
	return j
}

func (j *hashJoin) open() {
	j.partner, j.waiting, j.leftDone, j.leftover = none, false, false, 0
	j.left.open()
}

// setKey reports false if a value is NULL, which equals nothing.
func (j *hashJoin) setKey(exprs []eval) bool {
	j.key = j.key[:0]
	for i, e := range exprs {
		v, rule := e(), j.plan.Keys[i].Rule
		if v.IsNull() {
			return false
		}
		j.key = value.AppendKey(j.key, rule.Affinity.ForComparison(v), rule.Collation, false)
	}
	return true
}

// build reads the right side, the first time that it is needed.
func (j *hashJoin) build() {
	if j.built {
		return
	}
	if j.built = true; j.chains == nil {
		j.chains = map[string]int{}
	}
	defer j.right.close()
	for j.right.open(); j.right.next(); {
		row, start := len(j.links), len(j.rows)
		j.rows, j.links = j.m.save(j.rows, j.plan.RightSlots), append(j.links, link{next: none, last: row})
		j.memory.hold(sizeOf(j.rows[start:]) + entryOverhead)
		if !j.setKey(j.rightKeys) {
			continue
		}
		if first, ok := j.chains[string(j.key)]; ok {
			j.links[j.links[first].last].next, j.links[first].last = row, row
		} else {
			j.chains[string(j.key)] = row
			j.memory.hold(len(j.key))
		}
	}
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
		case j.waiting:
			j.waiting = false
			j.m.setNull(j.plan.RightSlots)
			return true
		case j.left.next():
			j.build()
			j.waiting = j.plan.Kind != planner.InnerJoin
			if j.setKey(j.leftKeys) {
				if first, ok := j.chains[string(j.key)]; ok {
					j.partner = first
				}
			}
		default:
			j.leftDone = true
		}
	}
	return j.plan.Kind == planner.FullJoin && j.nextLeftover()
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
	j.left.close()
	const largestKept = 1 << 14 // rows' worth of room, which saves the next run growing it
	if len(j.links) > largestKept {
		j.chains, j.rows, j.links = nil, nil, nil
	}
	clear(j.chains)
	clear(j.rows)
	j.built, j.rows, j.links = false, j.rows[:0], j.links[:0]
	j.memory.release()
}
