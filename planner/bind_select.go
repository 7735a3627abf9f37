package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file binds a SELECT.
//
// The result is a query with one block for each SELECT or VALUES in it, so SELECT a FROM t UNION SELECT b
// FROM u ORDER BY 1 is two blocks, one operator and one sort key. Within a block, FROM is bound first,
// since it provides the names. The result columns come next, so that WHERE, GROUP BY and HAVING can use
// their aliases, as SQLite allows.

// A query is a bound SELECT: what to compute, but not yet how.
type query struct {
	blocks []*block
	ops    []string // between the blocks
	// Every block leaves its rows in slots, which columns read.
	slots         []plan.Slot
	columns       []column
	order         []plan.SortKey
	count, offset *plan.Expr
	recursion     *recursion

	free     plan.SlotSet // read from the queries around it
	volatile bool
	taken    float64 // how many rows its reader is likely to take, if not all
	stable   bool    // its reader wants rows that tie to keep their order
	// Of the rows taken, its reader skips so many and then keeps so many. Both are 0 if that is not known.
	skipped, kept float64
}

// A block is one SELECT of a query without its ORDER BY, or a VALUES.
type block struct {
	written []parser.ResultColumn
	values  [][]*plan.Expr
	from    joinTree
	zrange  *zrange
	grouped bool
	groupBy []plan.SortKey
	calls   []*plan.AggregateCall
	having  []*plan.Expr
	windows []*plan.Window
	// afterWindows are conditions of the block's reader, which drop rows only once the windows have seen them all.
	afterWindows []*plan.Expr
	outputs      []*plan.Expr
	names        []string
	// distinct is the values that no two result rows may share.
	distinct    []plan.SortKey
	scope       *scope
	windowCalls int
}

// isAliased reports whether the i-th output has its name from AS, * or VALUES, and not from its text.
func (b *block) isAliased(i int) bool {
	return b.values != nil || slices.Contains(b.scope.aliases, column{b.names[i], b.outputs[i]})
}

// resultsAsWritten is nil outside a SELECT.
func (b *block) resultsAsWritten() []parser.ResultColumn {
	if b == nil {
		return nil
	}
	return b.written
}

func (q *query) lastBlock() *block { return q.blocks[len(q.blocks)-1] }

func (q *query) resultColumns() []plan.Column {
	columns := make([]plan.Column, len(q.columns))
	for i, c := range q.columns {
		columns[i] = plan.Column{Name: c.name, Type: c.expr.Declared, Slot: q.slots[i]}
	}
	return columns
}

// inQuery runs bind with a new query open.
func (p *planner) inQuery(bind func(*query) error) (*query, error) {
	if err := p.grow(0); err != nil {
		return nil, err
	}
	q := &query{free: plan.SlotSet{}}
	p.open = append(p.open, q)
	defer func() { p.open = p.open[:len(p.open)-1] }()
	return q, bind(q)
}

func (p *planner) bindSelect(sel *parser.Select, outer *scope) (*query, error) {
	return p.inQuery(func(q *query) error { return p.bindBlocks(q, sel, outer) })
}

func (p *planner) bindBlocks(q *query, sel *parser.Select, outer *scope) error {
	outer, err := p.bindWith(sel.With, outer)
	if err != nil {
		return err
	}
	if sel.Pick.ZRange != nil && len(sel.Compound) > 0 {
		return errors.New("ZRANGE works on a table or a join, not on a compound SELECT")
	}
	// Each such operator nests the ones before it, and sorts their rows again.
	nesting := slices.DeleteFunc(slices.Clone(sel.Compound), func(term parser.CompoundTerm) bool { return term.Op == "UNION ALL" })
	if len(nesting) > parser.MaxDepth {
		return fmt.Errorf("too many terms in a compound SELECT: the limit is %d, but for UNION ALL", parser.MaxDepth)
	}
	for i, term := range append([]parser.CompoundTerm{{Core: sel.Core}}, sel.Compound...) {
		b, err := p.bindCore(term.Core, sel.Pick.ZRange, outer)
		if err != nil {
			return err
		}
		if i == 0 {
			p.start(q, b)
			continue
		}
		if len(b.outputs) != len(q.slots) {
			return fmt.Errorf("the SELECTs to the left and right of %s have %d and %d result columns",
				term.Op, len(q.slots), len(b.outputs))
		}
		q.blocks, q.ops = append(q.blocks, b), append(q.ops, term.Op)
	}
	if len(q.blocks) > 1 {
		q.mergeTypings()
	}
	return p.bindPick(q, sel.Pick, outer)
}

// start makes b the query's first block, which gives the result its shape.
func (p *planner) start(q *query, b *block) {
	q.blocks = []*block{b}
	q.slots = p.newSlotList(len(b.outputs))
	for i, output := range b.outputs {
		q.columns = append(q.columns, column{b.names[i], plan.SlotRef(q.slots[i], b.names[i], output.Typing)})
	}
}

// mergeTypings gives a compound's columns the first affinity and collation among
// its blocks, but no affinity that would misread another block's values.
func (q *query) mergeTypings() {
	for i, c := range q.columns {
		t := c.expr.Typing
		var text, numbers bool
		for _, b := range q.blocks {
			output := b.outputs[i]
			if t.Claim == plan.NoClaim || t.IsRowid {
				t.Collation, t.Claim, t.IsRowid = output.Collation, output.Claim, output.IsRowid
			}
			if t.Affinity == value.AffinityNone {
				t.Affinity = output.Affinity
			}
			t.JSON = t.JSON || output.JSON
			mayBeText, mayBeNumber := possibleKinds(output)
			text, numbers = text || mayBeText, numbers || mayBeNumber
		}
		if t.Affinity == value.AffinityText && numbers || t.Affinity.IsNumeric() && text {
			t.Affinity = value.AffinityBlob
		}
		q.columns[i].expr = c.expr.WithTyping(t)
	}
}

func possibleKinds(e *plan.Expr) (text, number bool) {
	switch e.Op {
	case plan.OpConst:
		kind := e.Value.Kind()
		return kind == value.KindText, kind == value.KindInt || kind == value.KindReal
	case plan.OpConcat:
		return true, false
	case plan.OpSlot, plan.OpCast, plan.OpSubquery:
		return !e.Affinity.IsNumeric(), e.Affinity != value.AffinityText
	case plan.OpParam, plan.OpCall, plan.OpCoalesce, plan.OpCase, plan.OpThen:
		return true, true
	default:
		return false, true
	}
}

func (p *planner) bindCore(core *parser.Core, z *parser.ZRange, outer *scope) (*block, error) {
	if err := cmp.Or(p.grow(termsPerSelect), checkWidth(len(core.GroupBy), "terms in GROUP BY")); err != nil {
		return nil, err
	}
	b := &block{scope: p.newScope(outer), written: core.Columns}
	s := b.scope
	s.block, s.windows = b, core.Windows
	if core.Values != nil && z == nil {
		return b, p.bindValues(b, core.Values)
	}
	from, conditions := withoutInnerConditions(core.From)
	if from != nil {
		var err error
		if b.from, s.names, err = p.bindFrom(from, s, false); err != nil {
			return nil, err
		}
	}
	if z != nil {
		b.zrange = &zrange{}
	}

	s.aggregates, s.windowed, s.ranked = true, true, true
	if err := p.bindResultColumns(b, core.Columns, s); err != nil {
		return nil, err
	}
	if core.Distinct {
		b.distinct = ascending(b.outputs)
	}
	s.aggregates, s.windowed = false, false
	if err := p.bindGrouping(b, core); err != nil {
		return nil, err
	}
	s.aggregates, s.ranked = false, false
	for _, condition := range append(conditions, core.Where) {
		if err := p.bindWhere(b, condition); err != nil {
			return nil, err
		}
	}
	if z != nil {
		return b, p.bindZRange(b, z, core)
	}
	return b, nil
}

func (p *planner) bindWhere(b *block, where parser.Expr) error {
	condition, err := p.bind(where, b.scope)
	b.from.conditions = append(b.from.conditions, condition.Operands(plan.OpAnd)...)
	return err
}

func (p *planner) bindValues(b *block, rows [][]parser.Expr) error {
	if err := checkWidth(len(rows[0]), "columns in VALUES"); err != nil {
		return err
	}
	for _, exprs := range rows {
		bound, err := p.bindAll(b.scope, exprs...)
		if err != nil {
			return err
		}
		b.values = append(b.values, bound)
	}
	b.outputs = b.values[0]
	for i := range b.outputs {
		b.names = append(b.names, fmt.Sprintf("column%d", i+1))
	}
	return nil
}

func (p *planner) bindResultColumns(b *block, results []parser.ResultColumn, s *scope) error {
	var aliases []column
	for _, result := range results {
		columns, err := p.bindResultColumn(result, s)
		if err != nil {
			return err
		}
		for _, c := range columns {
			b.outputs, b.names = append(b.outputs, c.expr), append(b.names, c.name)
		}
		if result.Alias != nil || result.Star {
			aliases = append(aliases, columns...)
		}
		if result.Star {
			err = p.growBy(b.outputs[len(b.outputs)-len(columns):]...)
		}
		if err := cmp.Or(checkWidth(len(b.outputs), "columns in a result"), err); err != nil {
			return err
		}
	}
	s.aliases = aliases
	return nil
}

func (p *planner) bindResultColumn(result parser.ResultColumn, s *scope) ([]column, error) {
	switch {
	case result.Star && result.Table != "":
		for _, src := range s.sources {
			if catalog.SameName(src.name, string(result.Table)) {
				return src.columns, nil
			}
		}
		return nil, sqlerr.NoSuch("table", result.Table.String(), "it is not in FROM")
	case result.Star && len(s.visible) == 0:
		return nil, errors.New("no tables specified for *")
	case result.Star:
		return s.visible, nil
	}
	e, err := p.bind(result.Expr, s)
	if err != nil {
		return nil, err
	}
	name := result.Text
	if result.Alias != nil {
		name = string(*result.Alias)
	} else if ref, ok := result.Expr.(*parser.ColumnRef); ok {
		if found, _ := p.resolve(ref, s); found.expr != nil {
			name = found.name
		}
	}
	return []column{{name, e}}, nil
}

func (p *planner) bindGrouping(b *block, core *parser.Core) error {
	s := b.scope
	for i, term := range core.GroupBy {
		position, err := ordinal(term, len(b.outputs), "GROUP BY", i)
		if err != nil {
			return err
		}
		var key *plan.Expr
		if position >= 0 {
			if key, err = p.recollated(b.outputs[position], term); err == nil {
				err = cmp.Or(s.admit(key), p.growBy(key))
			}
		} else {
			key, err = p.bind(term, s)
		}
		if err != nil {
			return err
		}
		b.groupBy = append(b.groupBy, plan.SortKey{Expr: key, Collation: key.Collation})
	}
	b.grouped = len(b.groupBy) > 0 || len(b.calls) > 0
	if core.Having != nil && !b.grouped {
		return errors.New("HAVING needs GROUP BY or an aggregate in the result")
	}
	s.aggregates = true
	having, err := p.bind(core.Having, s)
	b.having = having.Operands(plan.OpAnd)
	return err
}
