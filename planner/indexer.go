package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

func (p *planner) indexer(index *catalog.Index, row plan.Slot) (x *plan.Indexer, err error) {
	x = &plan.Indexer{Index: index, Row: row}
	if index.IsPlain() {
		return x, nil
	}
	s := p.newScope(nil)
	s.stored, s.names = "an index", namesOf(tableSource(index.Table, "", row))
	bind := func(sql string) (e *plan.Expr) {
		if sql != "" && err == nil {
			if e, err = p.bindText(sql, s); err == nil {
				err = checkUnchanging(e)
			}
		}
		return e
	}
	x.Where = withoutHint(bind(index.Where))
	s.sources[0].rowid = nil // which only the condition may read
	for _, part := range index.Parts {
		x.Exprs = append(x.Exprs, bind(part.Expr))
	}
	if err != nil {
		return nil, fmt.Errorf("index %s: %w", index.Name, err)
	}
	return x, nil
}

func (p *planner) indexers(table *catalog.Table, row plan.Slot) ([]*plan.Indexer, error) {
	var all []*plan.Indexer
	for _, index := range table.AllIndexes() {
		x, err := p.indexer(index, row)
		if err != nil {
			return nil, err
		}
		all = append(all, x)
	}
	return all, nil
}

// checkUnchanging refuses an expression whose value can change while its row does not.
// A date function of a given time passes; the executor refuses a row that makes it read the clock.
func checkUnchanging(e *plan.Expr) error {
	if e.Func != nil && e.Func.Stability != function.Immutable {
		readsClock := slices.ContainsFunc(e.Args, func(arg *plan.Expr) bool {
			return slices.Contains([]string{"now", "localtime", "utc"}, strings.ToLower(arg.Value.Text()))
		})
		lacksTime := len(e.Args) == btoi(e.Func.Name == "strftime") // and so means now; changes() has no argument either
		if e.Func.Stability == function.Volatile || lacksTime || readsClock {
			return fmt.Errorf("%s is non-deterministic: its value can change by itself", e)
		}
	}
	for _, arg := range e.Args {
		if err := checkUnchanging(arg); err != nil {
			return err
		}
	}
	return nil
}

// tableRelation gives a table slots, and binds its indexes over them.
func (p *planner) tableRelation(table *catalog.Table) (r *relation, err error) {
	r = &relation{table: table, alias: table.Name, slots: p.newSlotList(len(table.Fields())), fields: table.Fields()}
	if r.indexers, err = p.indexers(table, r.slots[0]); err != nil {
		return r, err
	}
	if err := p.bindVirtual(r); err != nil || len(table.Expressions) == 0 {
		return r, err
	}
	r.computed = make([]*plan.Expr, len(table.Expressions))
	r.fields = slices.Concat(r.fields, make([]catalog.Column, len(r.computed)))
	for _, x := range r.indexers {
		for i, e := range x.Exprs {
			if position := x.Index.Parts[i].Column; e != nil {
				r.computed[position-len(r.slots)] = e
				r.fields[position] = catalog.Column{Name: e.String(), Affinity: e.Affinity}
			}
		}
	}
	return r, nil
}

// isIndexed reports whether some index of the relation is sorted by the column, in any of its parts.
func (r *relation) isIndexed(column int) bool {
	return slices.ContainsFunc(r.indexers, func(x *plan.Indexer) bool {
		return slices.ContainsFunc(x.Index.Parts, func(part catalog.KeyPart) bool { return part.Column == column })
	})
}

// givesOneRow reports whether at most one of the relation's rows can meet the conditions.
func (r *relation) givesOneRow(conditions []*plan.Expr) bool {
	q := r.derived
	if q == nil {
		return r.differsIn(nil, conditions)
	}
	b, terms := q.blocks[0], termsOf(r, conditions)
	open := func(key plan.SortKey) bool {
		return !slices.ContainsFunc(terms, func(t *term) bool {
			return t.cmp == plan.Eq && len(t.values) == 1 && !key.Expr.Volatile && b.outputs[t.columns[0]].Equal(key.Expr) &&
				t.rules[0].AgreesWith(key.Expr.Affinity, key.Collation)
		})
	}
	return len(q.blocks) == 1 && (b.grouped && !slices.ContainsFunc(b.groupBy, open) || len(b.from.relations) == 0 && len(b.values) <= 1) ||
		b.zrange == nil && q.count != nil && q.count.Op == plan.OpConst && value.Identical(q.count.Value, value.Int(1))
}

// differsIn reports whether no two of a table's rows that meet the conditions are equal in all the keys.
func (r *relation) differsIn(keys []plan.SortKey, conditions []*plan.Expr) bool {
	known := &reading{relation: r, terms: termsOf(r, conditions)}
	open := func(part catalog.KeyPart) bool {
		sorted := slices.ContainsFunc(keys, func(key plan.SortKey) bool { return r.partOf(key).SortsAs(part) })
		return !sorted && !known.isPinned(part) || known.mayBeNull(part.Column)
	}
	return slices.ContainsFunc(r.indexers, func(x *plan.Indexer) bool {
		return x.Index.Unique && !x.Index.Async && !slices.ContainsFunc(x.Index.Parts, open) && r.implied(x.Where, conditions)
	})
}

// implied reports whether goal is true for every row that meets the conditions. It
// may miss a case, but is never wrong. A nil goal always is.
func (r *relation) implied(goal *plan.Expr, conditions []*plan.Expr) bool {
	return !slices.ContainsFunc(goal.Operands(plan.OpAnd), func(needed *plan.Expr) bool {
		return !slices.ContainsFunc(conditions, func(c *plan.Expr) bool { return r.implies(c, needed) }) &&
			(needed.Op != plan.OpOr || !slices.ContainsFunc(needed.Args, func(branch *plan.Expr) bool { return r.implied(branch, conditions) }))
	})
}

func (r *relation) implies(c, needed *plan.Expr) bool {
	if c.Equal(needed) {
		return true
	}
	if c.Op == plan.OpOr {
		return !slices.ContainsFunc(c.Args, func(branch *plan.Expr) bool { return !r.implied(needed, branch.Operands(plan.OpAnd)) })
	}
	have, want := termOf(r, c), termOf(r, needed)
	if have == nil || want == nil || have.columns[0] != want.columns[0] || have.cmp == plan.Is {
		return false
	}
	if want.cmp == plan.IsNot {
		return true // no comparison holds for NULL
	}
	if !have.isOfConstants() || !want.isOfConstants() || have.rules[0] != want.rules[0] || !want.rules[0].Collation.IsBuiltIn() {
		return false
	}
	return !slices.ContainsFunc(have.values, func(a *plan.Expr) bool {
		return !slices.ContainsFunc(want.values, func(b *plan.Expr) bool { return within(have.cmp, a.Value, want.cmp, b.Value, want.rules[0]) })
	})
}

func (t *term) isOfConstants() bool {
	return len(t.columns) == 1 && t.query == nil && t.pattern == nil && t.cmp != plan.IsNot &&
		!slices.ContainsFunc(t.values, func(e *plan.Expr) bool { return e.Op != plan.OpConst || e.Value.IsNull() })
}

// within reports whether "x have a" implies "x want b".
func within(have plan.Cmp, a value.Value, want plan.Cmp, b value.Value, rule plan.Rule) bool {
	order := value.Compare(rule.Affinity.ForComparison(a), rule.Affinity.ForComparison(b), rule.Collation)
	if want == plan.Lt || want == plan.Le {
		have, want, order = have.Flipped(), want.Flipped(), -order
	}
	switch {
	case want == plan.Eq || want == plan.Is:
		return have == plan.Eq && order == 0
	case have == plan.Lt || have == plan.Le:
		return false
	default:
		return order > 0 || order == 0 && (want == plan.Ge || have == plan.Gt)
	}
}
