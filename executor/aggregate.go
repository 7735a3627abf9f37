package executor

import (
	"bytes"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// An aggregate computes GROUP BY, and gives the groups in the order of their keys.
//
// If the input is sorted by those keys, each group's rows are adjacent, and it holds one group at a time.
// Otherwise it keeps the groups in a hash table. When that has used its share of memory, the groups in it
// go on taking rows, while the rows of any new group go to a sorter, and are later grouped in the first
// way. So each group is wholly in one place or the other.
//
// It copies whatever it keeps of a row, so it can let its input lend it the values.
type aggregate struct {
	m     *machine
	plan  *plan.Aggregate
	input operator
	keyer keyer
	calls []compiledCall
	// chooser is the last min or max, whose row supplies the carried slots, or none.
	chooser int

	memory  account
	numbers keyTable // of the groups in hashed, while the input is read
	hint    groupHint
	hashed  []*group // in order, once the input is read
	spilled *rowSorter

	sorted    group // the one that is being read from sorted rows
	key       []byte
	ahead     bool          // a row of the next sorted group has been read, and key is its
	lookahead []value.Value // that row, while the slots hold a result
	owesRow   bool          // without keys, there is one group even of no rows
}

type compiledCall struct {
	*plan.AggregateCall
	args   []eval
	filter test
	order  keyer
	values []value.Value
	key    []byte
	// direct says that the call has no clauses and that values is its argument's slot, so it needs only a step.
	direct bool
}

type group struct {
	key     string
	started bool
	spilled bool // its rows go to the sorter, and it is only a key that the hint remembers
	carry   []value.Value
	text    []byte // which carry borrows
	states  []callState
}

type callState struct {
	function.Accumulator
	seen    *keySet
	ordered []orderedArgs
}

type orderedArgs struct {
	key  []byte
	args []value.Value
}

func (c *compiler) newAggregate(node *plan.Aggregate) *aggregate {
	a := &aggregate{m: c.m, plan: node, keyer: c.keyer(node.Keys), chooser: none}
	a.input = c.compileInput(node.Input, c.drained || !node.Presorted || len(node.Keys) == 0)
	exprs := plan.KeyExprs(node.Keys)
	a.memory, a.spilled = account{m: c.m, what: "an aggregate with ORDER BY"}, c.m.newRowSorter(node.Reads)
	for i, call := range node.Calls {
		a.calls = append(a.calls, c.compileCall(call))
		if call.Func.Chooses && len(node.Carry) > 0 {
			a.chooser = i
		}
		exprs = append(exprs, call.Exprs()...)
	}
	for i := range a.calls {
		if i != a.chooser {
			a.calls[i].makeDirect(c.m)
		}
	}
	switch {
	case c.naive || !isSelfContained(exprs...) || slices.ContainsFunc(node.Keys, func(key plan.SortKey) bool { return !key.Collation.IsBuiltIn() }):
	case node.Presorted:
		lend(a.input, node.Reads, nil)
	default:
		a.hint = groupHint{keys: node.Keys, stepReads: plan.SlotSet{}}
		a.hint.stepReads.AddAll(exprs[len(node.Keys):]...)
		for _, slot := range node.Carry {
			a.hint.stepReads[slot] = a.hint.stepReads[slot] || a.chooser != none
		}
		lend(a.input, node.Reads, &a.hint)
	}
	return a
}

func (c *compiler) compileCall(call *plan.AggregateCall) compiledCall {
	bound := *call
	bound.Collation = c.m.bind(call.Collation)
	return compiledCall{AggregateCall: &bound, args: c.evals(call.Args), filter: c.test(call.Filter), order: c.keyer(call.Order)}
}

func (call *compiledCall) makeDirect(m *machine) {
	switch {
	case call.Filter != nil || call.Distinct || len(call.Order) > 0:
	case len(call.Args) == 0:
		call.direct = true
	case len(call.Args) == 1 && call.Args[0].Op == plan.OpSlot:
		call.direct, call.values = true, m.row(call.Args[0].Slot, 1)
	}
}

func (a *aggregate) open() {
	a.owesRow = len(a.plan.Keys) == 0
	if a.input.open(); !a.plan.Presorted {
		a.hashInput()
	}
	a.advance()
	a.saveLookahead()
}

// saveLookahead copies no text. The input does not move on before the row is used, so what it lent stays valid.
func (a *aggregate) saveLookahead() { a.lookahead = a.m.save(a.lookahead[:0], a.plan.Reads) }

func (a *aggregate) hashInput() {
	const stateSize = 96
	full := false
	for a.hint.number = none; a.input.next(); a.hint.number = none {
		g := a.groupOfRow(!full)
		if g == nil {
			a.spilled.add(a.key)
			continue
		}
		isNew := !g.started
		if a.step(g); isNew {
			a.memory.add(len(g.key) + 2*entryOverhead + sizeOf(g.carry) + stateSize*len(g.states))
			full = a.memory.shouldSpill()
		}
	}
	a.numbers.clear()
	a.hint.groups = nil
	a.spilled.finish()
	slices.SortFunc(a.hashed, interruptible(a.m, func(x, y *group) int { return strings.Compare(x.key, y.key) }))
}

// groupOfRow returns the group of the row in the slots. If that is new and may not be added, it returns nil and leaves its key in a.key.
func (a *aggregate) groupOfRow(mayAdd bool) *group {
	if a.hint.number == none {
		return a.findGroup(mayAdd)
	}
	known := &a.hint.groups[a.hint.number]
	if *known == nil {
		if *known = a.findGroup(mayAdd); *known == nil {
			*known = &group{key: string(a.key), spilled: true}
		}
	}
	if (*known).spilled {
		a.key = append(a.key[:0], (*known).key...)
		return nil
	}
	return *known
}

func (a *aggregate) findGroup(mayAdd bool) *group {
	a.key = a.keyer(a.key[:0])
	if n := a.numbers.find(a.key); n != none {
		return a.hashed[n]
	}
	if !mayAdd {
		return nil
	}
	g := a.startGroup(new(group), a.numbers.add(a.key))
	a.hashed = append(a.hashed, g)
	return g
}

// advance reads the next row in the order of the keys.
func (a *aggregate) advance() {
	if a.plan.Presorted {
		if a.ahead = a.input.next(); a.ahead && len(a.plan.Keys) > 0 {
			a.key = a.keyer(a.key[:0])
		}
	} else if a.ahead = a.spilled.next(); a.ahead {
		a.key = append(a.key[:0], a.spilled.key...)
	}
}

// startGroup uses the states of g again, but not its text, which a result may still borrow.
func (a *aggregate) startGroup(g *group, key string) *group {
	*g = group{key: key, states: append(g.states[:0], make([]callState, len(a.calls))...)}
	for i := range a.calls {
		call := &a.calls[i]
		if g.states[i].Accumulator = call.Func.New(call.Collation); call.Distinct {
			g.states[i].seen = new(a.m.newKeySet("an aggregate with DISTINCT"))
		}
	}
	return g
}

// step adds the row in the slots to its group.
func (a *aggregate) step(g *group) {
	chosen := !g.started
	for i := range a.calls {
		call, state := &a.calls[i], &g.states[i]
		if call.direct {
			a.m.check(state.Step(call.values))
			continue
		}
		if call.Filter != nil && !call.filter() {
			continue
		}
		call.values = evalInto(call.values, call.args)
		if call.Distinct {
			if call.key = value.AppendKey(call.key[:0], call.values[0], call.Collation, false); !state.seen.insert(call.key) {
				continue
			}
		}
		if len(call.Order) > 0 && i != a.chooser {
			row := orderedArgs{call.order(nil), slices.Clone(call.values)}
			value.CopyAll(row.args, nil)
			state.ordered = append(state.ordered, row)
			a.memory.hold(row.size())
			continue
		}
		a.m.check(state.Step(call.values))
		chosen = chosen || i == a.chooser && state.Accumulator.(function.Chooser).Chose()
	}
	if g.started = true; chosen {
		g.carry = a.m.save(g.carry[:0], a.plan.Carry)
		g.text = value.CopyAll(g.carry, g.text)
	}
}

func (o orderedArgs) size() int { return len(o.key) + sizeOf(o.args) + entryOverhead }

func (a *aggregate) next() bool {
	var g *group
	switch {
	case !a.m.tick():
		return false
	case len(a.hashed) > 0 && (!a.ahead || a.hashed[0].key < string(a.key)):
		g, a.hashed = a.hashed[0], a.hashed[1:]
	case a.ahead:
		g = a.startGroup(&a.sorted, string(a.key))
		for a.m.restore(a.plan.Reads, a.lookahead); a.ahead && g.key == string(a.key); a.advance() {
			a.step(g)
		}
		a.saveLookahead()
	case a.owesRow:
		g = a.startGroup(&a.sorted, string(a.key))
		g.carry = make([]value.Value, len(a.plan.Carry))
	default:
		return false
	}
	a.owesRow = false
	a.m.restore(a.plan.Carry, g.carry)
	for i := range g.states {
		a.m.values[a.calls[i].Slot] = a.result(&g.states[i])
	}
	return a.m.err == nil
}

func (a *aggregate) result(state *callState) value.Value {
	slices.SortStableFunc(state.ordered, interruptible(a.m, func(x, y orderedArgs) int { return bytes.Compare(x.key, y.key) }))
	for _, row := range state.ordered {
		if a.m.tick() {
			a.m.check(state.Step(row.args))
		}
		a.memory.add(-row.size())
	}
	v, err := state.Result()
	a.m.check(err)
	state.release()
	return v
}

func (s *callState) release() {
	if s.seen != nil {
		s.seen.clear()
	}
	function.Finish(s.Accumulator)
	*s = callState{}
}

func (a *aggregate) close() {
	a.input.close()
	a.spilled.close()
	for _, g := range a.hashed {
		for i := range g.states {
			g.states[i].release()
		}
	}
	a.hashed, a.ahead, a.sorted = nil, false, group{states: a.sorted.states[:0]}
	clear(a.lookahead)
	a.memory.release()
}
