package planner

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// A commonTable is one table of a WITH clause. It is bound anew for each reference.
type commonTable struct {
	parser.CommonTable
	scope      *scope
	references int
	number     int    // of its Materialize operators, once there is one
	binding    *query // the query that it is being bound as
	// affinities are those of a recursive table's columns, once it has been bound.
	affinities []value.Affinity
}

// A recursion makes a query's blocks from firstStep on run once for each row of its result.
type recursion struct {
	firstStep, lastStep int
	current             []plan.Slot
}

func (p *planner) bindWith(with *parser.With, outer *scope) (*scope, error) {
	if with == nil {
		return outer, nil
	}
	s := p.newScope(outer)
	taken := map[string]bool{}
	for _, definition := range with.Tables {
		name := catalog.FoldName(string(definition.Name))
		if taken[name] {
			return nil, fmt.Errorf("duplicate WITH table name: %s", definition.Name)
		}
		taken[name] = true
		s.common = append(s.common, &commonTable{CommonTable: definition, scope: s})
	}
	return s, p.grow(len(with.Tables))
}

func (c *commonTable) isNamed(name string) bool { return catalog.SameName(string(c.Name), name) }

// commonTables yields those that the scope can name, the innermost first.
func (s *scope) commonTables() iter.Seq[*commonTable] {
	return func(yield func(*commonTable) bool) {
		for s := s; s != nil; s = cmp.Or(s.definedIn, s.parent) {
			for _, c := range s.common {
				if !yield(c) {
					return
				}
			}
		}
	}
}

func (s *scope) commonTable(name string) *commonTable {
	for c := range s.commonTables() {
		if c.isNamed(name) {
			return c
		}
	}
	return nil
}

// bindCommonTable binds a reference in the FROM clause of s.
func (p *planner) bindCommonTable(c *commonTable, src parser.Source, s *scope, nullable bool) (joinTree, names, error) {
	if src.Hint.IndexedBy != "" {
		return joinTree{}, names{}, sqlerr.NoSuch("index", src.Hint.IndexedBy.String(), fmt.Sprint(c.Name, " is not a table"))
	}
	if c.binding != nil {
		return p.bindCurrentRow(c, string(src.Alias))
	}
	c.references++
	around := p.newScope(s.parent)
	around.definedIn, around.sealed = c.scope, c.scope.sealed
	subqueries, references := len(p.subqueries), map[*commonTable]int{}
	if len(c.Select.Compound) > 0 {
		for other := range around.commonTables() {
			references[other] = other.references
		}
	}
	q, err := p.bindCommonQuery(c, around)
	if err == nil && c.learnAffinities(q) { // so the first binding is void, with all that it has counted
		p.subqueries = p.subqueries[:subqueries]
		for other, n := range references {
			other.references = n
		}
		q, err = p.bindCommonQuery(c, around)
	}
	if err != nil {
		return joinTree{}, names{}, err
	}
	return p.derive(&relation{derived: q, common: c}, string(src.Alias), c.Columns, nullable)
}

func (p *planner) bindCommonQuery(c *commonTable, around *scope) (*query, error) {
	defer func() { c.binding = nil }()
	return p.inQuery(func(q *query) error {
		c.binding = q
		if err := p.bindBlocks(q, c.Select, around); err != nil || q.recursion == nil {
			return err
		}
		return c.checkSteps(q)
	})
}

// learnAffinities reports whether a recursive table must be bound again. Its steps read it with the affinities
// of the whole compound, which are known only once they are bound, so at first they assume the first SELECT's.
func (c *commonTable) learnAffinities(q *query) (differ bool) {
	if q.recursion == nil || c.affinities != nil {
		return false
	}
	for i, column := range q.columns {
		c.affinities = append(c.affinities, column.expr.Affinity)
		differ = differ || column.expr.Affinity != q.blocks[0].outputs[i].Affinity
	}
	return differ
}

// bindCurrentRow binds a common table's reference to itself, which is a table of one row.
func (p *planner) bindCurrentRow(c *commonTable, alias string) (joinTree, names, error) {
	q := c.binding
	if len(q.blocks) == 0 || p.open[len(p.open)-1] != q {
		return joinTree{}, names{}, fmt.Errorf("circular reference: %s may read itself only in a FROM clause after its UNION", c.Name)
	}
	if q.recursion == nil {
		q.recursion = &recursion{firstStep: len(q.blocks), current: p.newSlotList(len(q.slots)), lastStep: len(q.blocks) - 1}
	}
	if q.recursion.lastStep++; q.recursion.lastStep != len(q.blocks) {
		return joinTree{}, names{}, c.errSteps()
	}
	columnNames, err := derivedNames(q, string(c.Name), c.Columns)
	if err != nil {
		return joinTree{}, names{}, err
	}
	slots := p.newSlotList(len(q.slots))
	src := &source{name: alias}
	var current []*plan.Expr
	for i, name := range columnNames {
		t := q.columns[i].expr.Typing
		if t.Claim, t.IsRowid = plan.ColumnClaim, false; c.affinities != nil {
			t.Affinity = c.affinities[i]
		}
		current = append(current, plan.SlotRef(q.recursion.current[i], name, t))
		src.columns = append(src.columns, column{name, plan.SlotRef(slots[i], name, t)})
	}
	return treeOf(&relation{slots: slots, fixed: &plan.Values{Estimate: 1, Rows: [][]*plan.Expr{current}, Slots: slots}}), namesOf(src), nil
}

func (c *commonTable) errSteps() error {
	return fmt.Errorf("each SELECT of %s from the first recursive one on must read it exactly once", c.Name)
}

func (c *commonTable) checkSteps(q *query) error {
	first := q.recursion.firstStep
	if q.recursion.lastStep != len(q.blocks)-1 {
		return c.errSteps()
	}
	for i, b := range q.blocks[first:] {
		if op := q.ops[first+i-1]; op != q.ops[first-1] || op != "UNION" && op != "UNION ALL" {
			return fmt.Errorf("circular reference: the recursive SELECTs of %s must all follow UNION, or all UNION ALL", c.Name)
		}
		if b.grouped || len(b.windows) > 0 {
			return fmt.Errorf("the recursive SELECT of %s may hold no aggregate or window function", c.Name)
		}
	}
	return nil
}
