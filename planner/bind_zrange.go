package planner

import (
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A zrange is a ZRANGE clause in terms of plain SQL: conditions on the column, an
// order, and positions that come from count(*) subqueries. So the clause needs no
// operator of its own, and a ranked index serves it as it serves any count or OFFSET.
type zrange struct {
	order     []plan.SortKey
	positions *plan.Positions
	rank      *plan.Rank // set once zrank() is used
	// before binds the count of the rows that precede the first bound. It is nil if none can.
	before func() (*plan.Expr, error)
}

var (
	errMisplacedRank = errors.New("zrank() belongs in the result columns of a statement with a ZRANGE clause")
	errZRangeTable   = errors.New("ZRANGE works on one table, not on a join, a view or a subquery")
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
	core   *parser.Core // its FROM and WHERE, and the aliases that the conditions use
	outer  *scope
}

// bindZRange adds the clause to a block whose FROM and WHERE are bound.
func (p *planner) bindZRange(b *block, clause *parser.ZRange, core *parser.Core) error {
	if from := core.From; from == nil || len(from.Joins) > 0 || from.First.Table == nil || len(b.from.relations) != 1 {
		return errZRangeTable
	}
	set := zset{p, clause, &parser.Core{From: core.From, Where: core.Where}, b.scope.parent}
	for _, condition := range []parser.Expr{core.Where, clause.Around} {
		set.core.Columns = append(set.core.Columns, aliasesIn(condition, core.Columns, b.scope)...)
	}
	z := b.zrange
	var err error
	if z.order, err = set.restrict(b); err != nil {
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

func aliasesIn(condition parser.Expr, results []parser.ResultColumn, s *scope) (used []parser.ResultColumn) {
	parser.Walk(condition, func(e parser.Expr) bool {
		ref, ok := e.(*parser.ColumnRef)
		for _, result := range results {
			if ok && result.Alias != nil && same(*result.Alias, ref.Column) && len(slices.Concat(s.lookUp(ref))) == 0 {
				used = append(used, result)
			}
		}
		return true
	})
	return used
}

// restrict leaves out b's rows whose column is NULL, and returns the reading order of the others.
func (z zset) restrict(b *block) ([]plan.SortKey, error) {
	r := b.from.relations[0]
	if b.scope.sources[0].table == nil {
		return nil, errZRangeTable
	}
	own := z.newScope(nil)
	own.names, own.stored = b.scope.names, "ZRANGE"
	score, err := z.bind(z.clause.Column, own)
	if err != nil {
		return nil, err
	}
	if score.Op != plan.OpSlot {
		return nil, fmt.Errorf("ZRANGE needs a column, and %s is none", z.clause.Column)
	}
	b.from.conditions = append(b.from.conditions, notNull(score))
	order := []plan.SortKey{{Expr: score, Collation: score.Collation, Desc: z.clause.Rev}}
	for _, part := range tieBreakers(r, b.from.conditions, order[0]) {
		order = append(order, plan.SortKey{Expr: fieldRef(r.table, r.slots[0], part.Column), Collation: part.Declared(), Desc: z.clause.Rev})
	}
	return order, nil
}

// tieBreakers returns the parts of the row's key that can differ between two
// rows of the set with one score. An index need hold no more to count ranks.
func tieBreakers(r *relation, conditions []*plan.Expr, score plan.SortKey) []catalog.KeyPart {
	terms := termsOf(r, conditions)
	settled := func(part catalog.KeyPart) bool {
		return part.Column == r.columnIn(score.Expr) && part.Declared() == score.Collation ||
			slices.ContainsFunc(terms, func(t *term) bool { return t.cmp == plan.Eq && t.pins(r, part) })
	}
	for _, x := range r.indexers {
		if x.Index.Unique && len(slices.DeleteFunc(slices.Clone(x.Index.Parts), settled)) == 0 && r.implied(x.Where, conditions) {
			return nil
		}
	}
	return slices.DeleteFunc(slices.Clone(r.table.Rows.Parts), settled)
}

// query binds the set again as a subquery, to which finish adds the outputs.
func (z zset) query(finish func(q *query, b *block, order []plan.SortKey) error) (*plan.Expr, error) {
	q, err := z.inQuery(func(q *query) error {
		b, err := z.bindCore(z.core, nil, z.outer)
		if err != nil {
			return err
		}
		if plan.Apply(plan.OpAnd, b.from.conditions...).Volatile {
			return errors.New("ZRANGE has to count the set, which a WHERE with a function like random() changes each time")
		}
		order, err := z.restrict(b)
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
func (z zset) count(condition func(order []plan.SortKey) (*plan.Expr, error)) (*plan.Expr, error) {
	return z.query(func(_ *query, b *block, order []plan.SortKey) error {
		if condition != nil {
			c, err := condition(order)
			if err != nil {
				return err
			}
			b.from.conditions = append(b.from.conditions, c)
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
		rank, err := z.count(func(order []plan.SortKey) (*plan.Expr, error) {
			l, r := make([]*plan.Expr, len(order)), plan.KeyExprs(center)
			for i, key := range order {
				l[i] = key.Expr.WithTyping(plan.Typing{Affinity: key.Expr.Affinity, Collation: key.Collation, Claim: plan.CollateClaim})
				z.noteOuterRead(b.scope, r[i])
			}
			return compareRows(z.reading(plan.Lt), l, r), nil
		})
		q.order, b.outputs = center, []*plan.Expr{rank}
		return err
	})
	return at, err
}

// reading turns a comparison in reading order into one of values.
func (z zset) reading(cmp plan.Cmp) plan.Cmp {
	if z.clause.Rev {
		return cmp.Flipped()
	}
	return cmp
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
			return z.count(func(order []plan.SortKey) (*plan.Expr, error) { return z.against(order, outside, from) })
		}
	}
	return nil
}

// against compares the column with a bound, in reading order. It is nil where every row passes.
func (z zset) against(order []plan.SortKey, cmp plan.Cmp, bound parser.ZBound) (*plan.Expr, error) {
	cmp = z.reading(cmp)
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
