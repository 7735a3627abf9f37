package executor

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A test reports whether a condition is true, rather than false or NULL.
type test func() bool

// test compiles a condition. A nil one always holds.
func (c *compiler) test(e *plan.Expr) test {
	if e == nil {
		return func() bool { return true }
	}
	if e.Op == plan.OpCompare && e.Args[0].Op == plan.OpSlot && e.Cmp != plan.Is && e.Cmp != plan.IsNot {
		return c.testColumn(e)
	}
	if e.Op != plan.OpAnd && e.Op != plan.OpOr {
		v := c.eval(e)
		return func() bool { return v().Truth() }
	}
	operands := make([]test, len(e.Args))
	for i, arg := range e.Args {
		operands[i] = c.test(arg)
	}
	deciding := e.Op == plan.OpOr
	return func() bool {
		for _, holds := range operands {
			if holds() == deciding {
				return deciding
			}
		}
		return !deciding
	}
}

// testAll compiles the AND of one term or more.
func (c *compiler) testAll(terms []*plan.Expr) test {
	if len(terms) == 1 {
		return c.test(terms[0])
	}
	return c.test(plan.Apply(plan.OpAnd, terms...))
}

// testColumn compiles the commonest condition of a scan, a column against a value, to fewer calls.
func (c *compiler) testColumn(e *plan.Expr) test {
	column, other, outcome, rule := &c.m.values[e.Args[0].Slot], c.eval(e.Args[1]), outcomes[e.Cmp], c.m.bindRule(e.Rule)
	return func() bool {
		v := other()
		return !column.IsNull() && !v.IsNull() && outcome[order(rule, *column, v)]
	}
}

// outcomes gives a comparison's result for less, equal and greater.
var outcomes = map[plan.Cmp][3]bool{
	plan.Lt: {true, false, false}, plan.Le: {true, true, false},
	plan.Gt: {false, false, true}, plan.Ge: {false, true, true},
	plan.Eq: {false, true, false}, plan.Ne: {true, false, true},
	plan.Is: {false, true, false}, plan.IsNot: {true, false, true},
}

// order returns 0, 1 or 2 as a is less than, equal to or greater than b.
func order(rule plan.Rule, a, b value.Value) int {
	if rule.Affinity.MayConvert(a.Kind()) || rule.Affinity.MayConvert(b.Kind()) {
		a, b = rule.Affinity.ForComparison(a), rule.Affinity.ForComparison(b)
	}
	return 1 + value.Compare(a, b, rule.Collation)
}

const equal = 1

func (c *compiler) evalCompare(e *plan.Expr) eval {
	l, r, outcome, rule := c.eval(e.Args[0]), c.eval(e.Args[1]), outcomes[e.Cmp], c.m.bindRule(e.Rule)
	nullIsValue := e.Cmp == plan.Is || e.Cmp == plan.IsNot
	return func() value.Value {
		a, b := l(), r()
		if (a.IsNull() || b.IsNull()) && !nullIsValue {
			return value.Null
		}
		return value.Bool(outcome[order(rule, a, b)])
	}
}

func (c *compiler) evalRowCompare(e *plan.Expr) eval {
	pairs, rules := make([][]eval, len(e.Args)), make([]plan.Rule, len(e.Args))
	for i, pair := range e.Args {
		pairs[i], rules[i] = c.evals(pair.Args), c.m.bindRule(pair.Rule)
	}
	outcome := outcomes[e.Cmp]
	return func() value.Value {
		for i, pair := range pairs {
			a, b := pair[0](), pair[1]()
			if a.IsNull() || b.IsNull() {
				return value.Null
			}
			if o := order(rules[i], a, b); o != equal {
				return value.Bool(outcome[o])
			}
		}
		return value.Bool(outcome[equal])
	}
}

func (c *compiler) evalPrecedes(e *plan.Expr) eval {
	type pair struct {
		own, other eval
		rule       plan.Rule
		outcome    [3]bool
	}
	deciding, _ := e.Deciding()
	pairs := make([]pair, len(deciding))
	for i, arg := range deciding {
		pairs[i] = pair{c.eval(arg.Args[0]), c.eval(arg.Args[1]), c.m.bindRule(arg.Rule), outcomes[arg.Cmp]}
	}
	return func() value.Value {
		for i := range pairs {
			p := &pairs[i]
			if o := order(p.rule, p.own(), p.other()); o != equal {
				return value.Bool(p.outcome[o])
			}
		}
		return value.Bool(false)
	}
}

func (c *compiler) evalIn(e *plan.Expr) eval {
	const longestSearched = 8
	sought, list, rule := c.eval(e.Args[0]), c.evals(e.Args[1:]), c.m.bindRule(e.Rule)
	varies := func(item *plan.Expr) bool { return item.Op != plan.OpConst && item.Op != plan.OpParam }
	if len(list) > longestSearched && !slices.ContainsFunc(e.Args[1:], varies) {
		set := c.newRowSet([]plan.Rule{e.Rule})
		row := make([]value.Value, 1)
		return func() value.Value {
			if set.isEmpty() {
				for _, item := range list {
					row[0] = item()
					set.insert(row)
				}
			}
			row[0] = sought()
			return set.contains(row)
		}
	}
	return func() value.Value {
		v, result := sought(), value.Bool(false)
		if v.IsNull() {
			return v
		}
		for _, item := range list {
			if candidate := item(); candidate.IsNull() {
				result = value.Null
			} else if order(rule, v, candidate) == equal {
				return value.Bool(true)
			}
		}
		return result
	}
}

// A rowSet is the right side of an IN.
type rowSet struct {
	rules                 []plan.Rule
	keys                  keySet
	withoutNull, withNull [][]value.Value // the distinct rows without a NULL, and with one
	key                   []byte
}

func (c *compiler) newRowSet(rules []plan.Rule) *rowSet {
	s := &rowSet{keys: c.m.newKeySet("an IN list or subquery")}
	for _, rule := range rules {
		s.rules = append(s.rules, c.m.bindRule(rule))
	}
	c.m.forget = append(c.m.forget, s.clear)
	return s
}

func (s *rowSet) clear() {
	s.keys.clear()
	s.withoutNull, s.withNull = nil, nil
}

func (s *rowSet) isEmpty() bool { return len(s.withoutNull)+len(s.withNull) == 0 }

func (s *rowSet) keyOf(row []value.Value) []byte {
	s.key = s.key[:0]
	for i, rule := range s.rules {
		s.key = value.AppendKey(s.key, rule.Affinity.ForComparison(row[i]), rule.Collation, false)
	}
	return s.key
}

func (s *rowSet) insert(row []value.Value) {
	if !s.keys.insert(s.keyOf(row)) {
		return
	}
	s.keys.hold(sizeOf(row))
	if slices.ContainsFunc(row, value.Value.IsNull) {
		s.withNull = append(s.withNull, slices.Clone(row))
	} else {
		s.withoutNull = append(s.withoutNull, slices.Clone(row))
	}
}

// contains gives NULL where only NULLs keep some row from being known to differ.
func (s *rowSet) contains(row []value.Value) value.Value {
	hasNull := slices.ContainsFunc(row, value.Value.IsNull)
	if !hasNull && s.keys.has(s.keyOf(row)) {
		return value.Bool(true)
	}
	mayEqual := func(other []value.Value) bool {
		for i, rule := range s.rules {
			if !row[i].IsNull() && !other[i].IsNull() && order(rule, row[i], other[i]) != equal {
				return false
			}
		}
		return true
	}
	if slices.ContainsFunc(s.withNull, mayEqual) || hasNull && slices.ContainsFunc(s.withoutNull, mayEqual) {
		return value.Null
	}
	return value.Bool(false)
}
