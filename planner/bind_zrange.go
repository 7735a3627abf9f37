package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A zrange is a ZRANGE clause in terms of plain SQL: conditions on the score, an
// order, and positions that come from count(*) subqueries. So the clause needs no
// operator of its own, and a ranked index serves it as it serves any count or OFFSET.
type zrange struct {
	order     []plan.SortKey
	walked    string // why the rows of a join cannot be picked from its first table alone, if they cannot
	positions *plan.Positions
	rank      *plan.Rank // set once zrank() is used
	// before binds the count of the rows that precede the first bound. It is nil if none can.
	before func() (*plan.Expr, error)
}

var (
	errMisplacedRank = errors.New("zrank() belongs in the result columns of a statement with a ZRANGE clause")
	errZRangeTable   = errors.New("ZRANGE works on one table, or in a SELECT on a join, but not on a view or a subquery")
)

func (p *planner) bindRank(s *scope) (*plan.Expr, error) {
	if !s.ranked || s.block.zrange == nil {
		return nil, errMisplacedRank
	}
	z := s.block.zrange
	if z.rank == nil {
		z.rank = &plan.Rank{Slot: p.newSlots(1)}
	}
	return plan.SlotRef(z.rank.Slot, "zrank()", plan.Typing{}), nil
}

// onlyCounts reports whether all that b asks is how many rows lie between two scores.
// Then their order plays no part, and the clause's conditions are all there is to it.
func (b *block) onlyCounts(q *query, carry []plan.Slot) bool {
	return b.grouped && len(b.groupBy) == 0 && len(carry) == 0 &&
		b.zrange.positions == nil && b.zrange.rank == nil && q.count == nil &&
		!slices.ContainsFunc(b.calls, func(c *plan.AggregateCall) bool { return !c.IsCountOfRows() })
}

// A zset binds the set of a ZRANGE clause, as often as subqueries need it.
type zset struct {
	*planner
	clause *parser.ZRange
	terms  []parser.OrderTerm // the clause's list, with the expression of each result column that it names
	core   *parser.Core       // its FROM and WHERE, and the aliases that the conditions use
	outer  *scope
}

// bindZRange adds the clause to a block whose FROM and WHERE are bound.
func (p *planner) bindZRange(b *block, clause *parser.ZRange, core *parser.Core) error {
	if sources := b.scope.sources; len(sources) == 0 || len(sources) == 1 && sources[0].table == nil {
		return errZRangeTable
	}
	terms, err := zrangeTerms(clause, core.Columns)
	if err != nil {
		return err
	}
	set := zset{p, clause, terms, &parser.Core{From: core.From, Where: core.Where}, b.scope.parent}
	named := append(joinConditions(core.From), core.Where, clause.Around)
	for _, term := range terms {
		named = append(named, term.Expr)
	}
	set.core.Columns = aliasesIn(named, core.Columns, b.scope)
	z := b.zrange
	if z.order, z.walked, err = set.restrict(b); err != nil {
		return err
	}
	switch {
	case clause.Around != nil:
		z.positions, err = set.around()
	case !clause.ByScore:
		z.positions, err = set.byPosition()
	default:
		err = set.byScore(b)
	}
	if err == nil && z.rank != nil && z.before != nil {
		z.rank.Before, err = z.before()
	}
	return err
}

// joinConditions returns each ON of a FROM clause.
func joinConditions(from *parser.From) (conditions []parser.Expr) {
	if from == nil {
		return nil
	}
	conditions = joinConditions(from.First.Nested)
	for _, join := range from.Joins {
		conditions = append(append(conditions, join.On), joinConditions(join.Source.Nested)...)
	}
	return conditions
}

// aliasesIn returns the result columns that the expressions name.
func aliasesIn(exprs []parser.Expr, results []parser.ResultColumn, s *scope) []parser.ResultColumn {
	return slices.DeleteFunc(slices.Clone(results), func(result parser.ResultColumn) bool {
		used := false
		for _, e := range exprs {
			parser.Walk(e, func(e parser.Expr) bool {
				ref, ok := e.(*parser.ColumnRef)
				used = used || ok && result.Alias != nil && same(*result.Alias, ref.Column) && len(slices.Concat(s.lookUp(ref))) == 0
				return true
			})
		}
		return !used
	})
}

// query binds the set again as a subquery, to which finish adds the outputs.
func (z zset) query(finish func(q *query, b *block, order []plan.SortKey) error) (*plan.Expr, error) {
	q, err := z.inQuery(func(q *query) error {
		b, err := z.bindCore(z.core, nil, z.outer)
		if err != nil {
			return err
		}
		if b.from.isVolatile() {
			return errors.New("ZRANGE has to count the set, which a WHERE or FROM with a function like random() changes each time")
		}
		order, _, err := z.restrict(b)
		if err != nil {
			return err
		}
		if err := finish(q, b, order); err != nil {
			return err
		}
		b.names = []string{"position"}
		z.start(q, b)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return z.firstRowOf(z.subquery(q)), nil
}

// count binds the number of the set's rows that meet a condition, if one is given.
func (z zset) count(condition func(b *block, order []plan.SortKey) (*plan.Expr, error)) (*plan.Expr, error) {
	return z.query(func(_ *query, b *block, order []plan.SortKey) error {
		if b.from.whyWalked(plan.KeyExprs(order)) == "" {
			b.from.relations = b.from.relations[:1] // the others change no count
		}
		if condition != nil {
			c, err := condition(b, order)
			if err != nil {
				return err
			}
			b.from.conditions = append(b.from.conditions, c.Operands(plan.OpAnd)...)
		}
		count, err := function.FindAggregate("count", 0)
		call := &plan.AggregateCall{Func: count, Slot: z.newSlots(1)}
		b.grouped, b.calls, b.outputs = true, []*plan.AggregateCall{call}, []*plan.Expr{resultOf(call, "count")}
		return err
	})
}

// bound binds an expression that may read outer queries, but not the set.
func (z zset) bound(e parser.Expr) (*plan.Expr, error) { return z.bind(e, z.newScope(z.outer)) }

func (z zset) byPosition() (_ *plan.Positions, err error) {
	from, to := z.clause.From, z.clause.To
	at := &plan.Positions{}
	if at.First, err = z.bound(from.Expr); err != nil {
		return nil, err
	}
	if at.Last, err = z.bound(to.Expr); err != nil {
		return nil, err
	}
	atLeast := func(e *plan.Expr, n int64) bool {
		return e.Op == plan.OpConst && e.Value.Kind() == value.KindInt && e.Value.Int() >= n
	}
	if !atLeast(at.First, 0) || !atLeast(at.Last, -1) {
		at.Size, err = z.count(nil)
	}
	return at, err
}

func (z zset) around() (_ *plan.Positions, err error) {
	at := &plan.Positions{}
	if at.Radius, err = z.bound(z.clause.By); err != nil {
		return nil, err
	}
	at.Center, err = z.query(func(q *query, b *block, center []plan.SortKey) error {
		if err := z.bindWhere(b, z.clause.Around); err != nil {
			return err
		}
		rank, err := z.count(func(counted *block, order []plan.SortKey) (*plan.Expr, error) {
			for _, key := range center {
				z.noteOuterRead(b.scope, key.Expr)
			}
			return counted.from.preceding(order, plan.KeyExprs(center)), nil
		})
		q.order, b.outputs = center, []*plan.Expr{rank}
		return err
	})
	return at, err
}

func (z zset) byScore(b *block) error {
	from, to := z.clause.From, z.clause.To
	within, outside, upTo := plan.Ge, plan.Lt, plan.Le
	if from.Exclusive {
		within, outside = plan.Gt, plan.Le
	}
	if to.Exclusive {
		upTo = plan.Lt
	}
	for _, end := range []struct {
		bound parser.ZBound
		cmp   plan.Cmp
	}{{from, within}, {to, upTo}} {
		condition, err := z.against(b.zrange.order, end.cmp, end.bound)
		if err != nil {
			return err
		}
		b.from.conditions = append(b.from.conditions, condition.Operands(plan.OpAnd)...)
	}
	if from.Expr != nil {
		b.zrange.before = func() (*plan.Expr, error) {
			return z.count(func(_ *block, order []plan.SortKey) (*plan.Expr, error) { return z.against(order, outside, from) })
		}
	}
	return nil
}

// against compares the score with a bound, in reading order. It is nil where every row passes.
func (z zset) against(order []plan.SortKey, cmp plan.Cmp, bound parser.ZBound) (*plan.Expr, error) {
	if order[0].Desc {
		cmp = cmp.Flipped()
	}
	if bound.Expr == nil {
		if (bound.Infinity > 0) == (cmp == plan.Lt || cmp == plan.Le) {
			return nil, nil
		}
		return compare(cmp, order[0].Expr, plan.Constant(value.Null)), nil
	}
	e, err := z.bound(bound.Expr)
	if err != nil {
		return nil, err
	}
	condition := compare(cmp, order[0].Expr, e)
	if condition.Rule.Collation != order[0].Collation {
		return nil, fmt.Errorf("the ZRANGE bound %s asks for another collation than the one that orders the set", e)
	}
	return condition, nil
}
