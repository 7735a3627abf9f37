package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// lazyFunctions do not evaluate all their arguments, so they are operators.
var lazyFunctions = map[string]arity{"coalesce": {2, many}, "ifnull": {2, 2}, "iif": {2, many}, "if": {2, many}}

type arity struct{ least, most int }

const many = 1000

func (a arity) check(name string, args int) error {
	if args < a.least || args > a.most {
		return fmt.Errorf("wrong number of arguments to function %s()", name)
	}
	return nil
}

func (p *planner) bindCall(e *parser.Call, s *scope) (*plan.Expr, error) {
	name := catalog.FoldName(string(e.Name))
	added := p.findAdded(name, len(e.Args), s)
	aggregate, windowOnly := added.Aggregate, false
	var err error
	if added == (function.Added{}) {
		aggregate, err = function.FindAggregate(name, len(e.Args))
		_, windowOnly = windowFunctions[name]
	}
	switch {
	case err != nil:
		return nil, err
	case e.Over != nil && aggregate != nil && aggregate.NoWindow:
		return nil, fmt.Errorf("%s() may not be used as a window function", name)
	case e.Over != nil && (aggregate != nil || windowOnly):
		return p.bindWindowCall(name, aggregate, e, s)
	case windowOnly:
		return nil, fmt.Errorf("misuse of window function %s(): it needs OVER", name)
	case aggregate != nil:
		return p.bindAggregate(aggregate, e, s)
	}
	call, err := p.bindScalar(name, added.Scalar, e, s)
	if err == nil && (e.Over != nil || e.Filter != nil || len(e.OrderBy) > 0) {
		err = fmt.Errorf("%s() is no aggregate, so it takes no OVER, FILTER or ORDER BY", name)
	}
	return call, err
}

// findAdded looks among the program's functions, which come before the built-in ones. A command's SQL means the built-in ones.
func (p *planner) findAdded(name string, args int, s *scope) (added function.Added) {
	if p.commandNames == nil || s.stored != "" {
		added, _ = p.Functions.Find(name, args) // if none takes these arguments, a built-in one still may
	}
	return added
}

// bindScalar takes the program's function of that name, or nil.
func (p *planner) bindScalar(name string, scalar *function.Scalar, e *parser.Call, s *scope) (*plan.Expr, error) {
	if name == "zrank" && scalar == nil {
		if err := (arity{}).check(name, len(e.Args)); err != nil {
			return nil, err
		}
		return p.bindRank(s)
	}
	args, err := p.bindAll(s, e.Args...)
	if err != nil {
		return nil, err
	}
	if allowed, ok := lazyFunctions[name]; ok && scalar == nil {
		op := plan.OpCoalesce
		if name == "iif" || name == "if" {
			if op = plan.OpCase; len(args)%2 == 0 {
				args = append(args, plan.Constant(value.Null))
			}
		}
		return plan.Apply(op, args...), allowed.check(name, len(e.Args))
	}
	if scalar == nil {
		if scalar, err = p.findScalar(e, s); err != nil {
			return nil, err
		}
	}
	// What an index or a generated column stores must not depend on a connection's settings.
	if p.CaseSensitiveLike && scalar.Name == "like" && (s.stored == "" || s.stored == checkClause) {
		scalar = function.CaseSensitiveLike
	}
	if scalar.Stability == function.Volatile {
		for _, q := range p.open {
			q.volatile = true
		}
	}
	t := plan.Typing{JSON: givesJSON(name)}
	return plan.NewExpr(plan.Expr{Op: plan.OpCall, Func: scalar, Args: args, Rule: plan.Rule{Collation: collationOf(args)}, Typing: t}), nil
}

func (p *planner) findScalar(e *parser.Call, s *scope) (*function.Scalar, error) {
	name := catalog.FoldName(string(e.Name))
	if scalar, err := function.FindScalar(name, len(e.Args)); scalar != nil || err != nil {
		return scalar, err
	}
	if _, err := p.Functions.Find(name, len(e.Args)); err != nil {
		return nil, err
	}
	if p.mayBeAbsent(e.Name, s) {
		return function.Absent(name, cmp.Or(s.stored, "a view or a trigger")), nil
	}
	known := slices.Concat(function.Names(), p.Functions.Names(), []string{"coalesce", "ifnull", "iif", "zrank"})
	return nil, sqlerr.Unknown("function", string(e.Name), known)
}

// mayBeAbsent reports whether a call was stored earlier, by a program that had
// the function. Others can still read the table, and alter it.
func (p *planner) mayBeAbsent(name parser.Name, s *scope) bool {
	if p.altering != nil {
		isNew := false
		parser.Visit(p.altering, func(call *parser.Call) { isNew = isNew || same(call.Name, name) })
		return !isNew
	}
	switch p.Statement.(type) {
	case *parser.CreateTable, *parser.CreateIndex:
		return false
	}
	return s.stored != ""
}

// IsBuiltIn reports whether SQL has a function of this name.
func IsBuiltIn(name string) bool {
	name = catalog.FoldName(name)
	_, isLazy := lazyFunctions[name]
	_, isWindow := windowFunctions[name]
	return isLazy || isWindow || name == "zrank" || slices.Contains(function.Names(), name)
}

// IsReserved reports whether the root package refuses a program's function of this name. One that was
// built in after release 1 is not, since a program may have had its own since then.
func IsReserved(name string) bool {
	return slices.Contains(strings.Fields(release1Functions), catalog.FoldName(name))
}

func givesJSON(function string) bool { return strings.HasPrefix(function, "json") || function == "->" }

// collationOf returns the collation of the first argument that has one.
func collationOf(args []*plan.Expr) value.Collation {
	for _, arg := range args {
		if arg.Claim != plan.NoClaim {
			return arg.Collation
		}
	}
	return value.Binary
}

func (p *planner) bindCallParts(aggregate *function.Aggregate, e *parser.Call, s *scope) (*plan.AggregateCall, error) {
	call := &plan.AggregateCall{Func: aggregate, Distinct: e.Distinct}
	var err error
	if e.Distinct && len(e.Args) != 1 {
		return nil, fmt.Errorf("%s(DISTINCT) must have exactly one argument", e.Name)
	}
	if call.Args, err = p.bindAll(s, e.Args...); err != nil {
		return nil, err
	}
	if call.Filter, err = p.bind(e.Filter, s); err != nil {
		return nil, err
	}
	call.Collation = collationOf(call.Args)
	call.Order, err = p.bindSortKeys(e.OrderBy, s)
	return call, err
}

// resultOf is the expression that reads the call's value.
func resultOf(c *plan.AggregateCall, name string) *plan.Expr {
	t := plan.Apply(plan.OpThen, c.Args...).Typing // what any call inherits
	t.JSON = t.JSON || givesJSON(name)
	return plan.SlotRef(c.Slot, name+"()", t)
}

func (p *planner) bindAggregate(aggregate *function.Aggregate, e *parser.Call, s *scope) (*plan.Expr, error) {
	inside := *s
	inside.aggregates, inside.windowed = false, false
	before := map[*scope]int{}
	for outer := s; outer != nil; outer = outer.parent {
		before[outer] = *outer.resolved
	}
	call, err := p.bindCallParts(aggregate, e, &inside)
	if err != nil {
		return nil, err
	}

	// An aggregate belongs to the innermost query whose columns it names, whatever those stand for.
	owner := s
	for owner != nil && *owner.resolved == before[owner] {
		owner = owner.parent
	}
	owner = cmp.Or(owner, s)
	if !owner.aggregates {
		return nil, fmt.Errorf("misuse of aggregate function %s()", aggregate.Name)
	}

	b := owner.block
	if i := slices.IndexFunc(b.calls, call.Equal); i >= 0 {
		call = b.calls[i]
	} else {
		call.Slot = p.newSlots(1)
		b.calls = append(b.calls, call)
	}
	result := resultOf(call, aggregate.Name)
	p.noteOuterRead(owner, result)
	return result, checkWidth(len(b.calls), "aggregates in a SELECT")
}

func (p *planner) bindSortKeys(terms []parser.OrderTerm, s *scope) ([]plan.SortKey, error) {
	var keys []plan.SortKey
	for _, term := range terms {
		e, err := p.bind(term.Expr, s)
		if err != nil {
			return nil, err
		}
		keys = append(keys, sortKey(e, term))
	}
	return keys, nil
}

func sortKey(e *plan.Expr, term parser.OrderTerm) plan.SortKey {
	nullsHigh := term.Nulls == "LAST" && !term.Desc || term.Nulls == "FIRST" && term.Desc
	return plan.SortKey{Expr: e, Collation: e.Collation, Desc: term.Desc, NullsHigh: nullsHigh}
}

func ascending(exprs []*plan.Expr) []plan.SortKey {
	keys := make([]plan.SortKey, len(exprs))
	for i, e := range exprs {
		keys[i] = plan.SortKey{Expr: e, Collation: e.Collation}
	}
	return keys
}
