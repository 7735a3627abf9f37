package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/introspect"
	"github.com/settdb/sett/planner/plan"
)

func (p *planner) bindSource(src parser.Source, s *scope, nullable bool) (joinTree, names, error) {
	switch {
	case src.Nested != nil:
		tree, seen, err := p.bindFrom(src.Nested, s, nullable)
		if src.Alias != "" {
			seen.sources = append(seen.sources, &source{name: string(src.Alias), columns: seen.visible})
		}
		return tree, seen, err
	case src.Select != nil:
		q, err := p.bindSelect(src.Select, s.parent)
		if err != nil {
			return joinTree{}, names{}, err
		}
		return p.derive(&relation{derived: q}, string(src.Alias), nil, nullable)
	}

	name := string(src.Table.Name)
	if src.Alias == "" {
		src.Alias = src.Table.Name
	}
	in, err := scopeOf(src.Table.Schema)
	if err != nil {
		return joinTree{}, names{}, soughtIn(err, src.Table.Schema, src.Table.Name)
	}
	if common := s.commonTable(name); common != nil && in == catalog.Anywhere && !src.IsCall {
		return p.bindCommonTable(common, src, s, nullable)
	}
	if s.sealed {
		in = catalog.Main
	}
	if table := p.Schema.Table(in, name); table != nil && !src.IsCall {
		r, seen, err := p.bindTable(table, src.Alias, src.Hint)
		p.watching.sawTable(src.Table, r)
		return treeOf(r), seen, err
	}
	if src.Hint.IndexedBy != "" {
		return joinTree{}, names{}, sqlerr.NoSuch("index", src.Hint.IndexedBy.String(), fmt.Sprint(name, " is not a table"))
	}
	if view := p.Schema.View(in, name); view != nil && !src.IsCall {
		return p.bindView(view, src.Alias, nullable)
	}
	if catalog.SameName(name, indexesView) && !src.IsCall {
		tree, seen := p.bindIndexReport(src.Alias)
		return tree, seen, nil
	}
	if view := engineView(name); view != nil && !src.IsCall {
		tree, seen := p.bindEngineView(view, src.Alias)
		return tree, seen, nil
	}
	if pragma, ok := pragmaOfTable(name); ok {
		if tree, seen, err := p.bindPragma(pragma, src, s); tree.relations != nil || err != nil {
			return tree, seen, err
		}
	}
	return p.bindTableFunction(src, s)
}

func (p *planner) bindTable(table *catalog.Table, alias parser.Name, hint parser.IndexHint) (*relation, names, error) {
	r, err := p.tableRelation(table)
	if err != nil {
		return nil, names{}, err
	}
	src := tableSource(table, alias, r.slots[0])
	r.alias = src.name
	if hint.NotIndexed {
		r.only = table.Rows
	}
	if hint.IndexedBy != "" {
		var known []string
		for _, index := range table.Indexes {
			if known = append(known, index.Name); catalog.SameName(index.Name, string(hint.IndexedBy)) {
				r.only = index
			}
		}
		if r.only == nil {
			return nil, names{}, sqlerr.Unknown("index", string(hint.IndexedBy), known)
		}
	}
	return r, namesOf(src), nil
}

func (p *planner) bindView(view *catalog.View, alias parser.Name, nullable bool) (joinTree, names, error) {
	if slices.Contains(p.expanding, view) {
		return joinTree{}, names{}, fmt.Errorf("view %s is circularly defined", view.Name)
	}
	p.expanding = append(p.expanding, view)
	defer func() { p.expanding = p.expanding[:len(p.expanding)-1] }()
	definition, err := p.viewDefinition(view)
	if err != nil {
		return joinTree{}, names{}, err
	}
	s := p.newScope(nil)
	s.sealed = view.Owner == 0
	q, err := p.bindSelect(definition.Select, s)
	if err != nil {
		if len(p.expanding) == 1 {
			err = fmt.Errorf("in view %s: %w", view.Name, err)
		}
		return joinTree{}, names{}, err
	}
	return p.derive(&relation{derived: q}, string(alias), definition.Columns, nullable)
}

// derive makes a source of r's query, under the given column names if there are any.
func (p *planner) derive(r *relation, alias string, renamed []parser.Name, nullable bool) (joinTree, names, error) {
	q := r.derived
	columnNames, err := derivedNames(q, alias, renamed)
	if err != nil {
		return joinTree{}, names{}, err
	}
	r.slots = q.slots
	tree := treeOf(r)
	merged := p.canMerge(r, nullable)
	if merged {
		tree = q.blocks[0].from
	}
	src := &source{name: alias}
	for i, c := range q.columns {
		e := c.expr
		if merged {
			e = q.blocks[0].outputs[i]
		}
		t := c.expr.Typing
		if t.Claim, t.IsRowid = plan.ColumnClaim, false; t.JSON && !r.passesThrough(i) { // as in SQLite, it leaves its query as plain text
			e, t.JSON = plan.Apply(plan.OpUnmark, e), false
		}
		src.columns = append(src.columns, column{columnNames[i], e.WithTyping(t)})
	}
	return tree, namesOf(src), nil
}

// passesThrough reports whether a derived table's column is just a column of its sources, in rows that
// it neither sorts, limits nor combines. Only then does the value of a json_each stay JSON.
func (r *relation) passesThrough(column int) bool {
	q := r.derived
	return len(q.order) == 0 && (r.common == nil || r.common.Materialized != "MATERIALIZED") &&
		!slices.ContainsFunc(q.ops, func(op string) bool { return op != "UNION ALL" }) &&
		!slices.ContainsFunc(q.blocks, func(b *block) bool {
			return !b.isPlain(q) || len(b.distinct) > 0 || b.grouped || len(b.windows) > 0 || b.outputs[column].Op != plan.OpSlot
		})
}

// derivedNames returns names for q's columns that all differ.
func derivedNames(q *query, table string, renamed []parser.Name) ([]string, error) {
	if len(renamed) > 0 && len(renamed) != len(q.columns) {
		return nil, fmt.Errorf("%s names %d columns, but its query has %d", table, len(renamed), len(q.columns))
	}
	columnNames := make([]string, len(q.columns))
	taken, repeats := map[string]bool{}, map[string]int{}
	for i, c := range q.columns {
		if len(renamed) > 0 {
			c.name = string(renamed[i])
		} else if source, _ := q.blocks[0].outputs[i].Source.(parser.Expr); !q.blocks[0].isAliased(i) {
			if ref, ok := withoutCollate(source).(*parser.ColumnRef); ok && ref != source {
				c.name = string(ref.Column)
			}
		}
		name := c.name
		for taken[catalog.FoldName(name)] {
			repeats[c.name]++
			name = fmt.Sprintf("%s:%d", c.name, repeats[c.name])
		}
		columnNames[i], taken[catalog.FoldName(name)] = name, true
	}
	return columnNames, nil
}

func (p *planner) bindTableFunction(src parser.Source, s *scope) (joinTree, names, error) {
	name := string(src.Table.Name)
	if catalog.SameName(string(src.Table.Schema), "temp") && introspect.IsSchemaTable(name) {
		name = "sqlite_temp_schema"
	}
	fn, err := function.FindTable(name, len(src.Args))
	if fn == nil && err == nil {
		if fn = introspect.SchemaTable(name, p.introspection()); fn == nil {
			err = soughtIn(p.unknownTable(src.Table.Name), cmp.Or(src.Table.Schema, parser.Name(sqltext.When(s.sealed, "main"))), src.Table.Name)
		}
	}
	if err != nil {
		return joinTree{}, names{}, err
	}
	args, err := p.bindAll(s, src.Args...)
	if err != nil {
		return joinTree{}, names{}, err
	}
	slots := p.newSlotList(len(fn.Columns))
	generate := &plan.Generate{Estimate: plan.Estimate(guessedFunctionRows), Func: fn, Args: args, Slots: slots}
	seen := untypedNames(src.Alias, fn.Columns, slots)
	for _, c := range seen.sources[0].columns {
		c.expr.JSON = c.name == "value" && givesJSON(fn.Name)
	}
	return treeOf(&relation{slots: slots, fixed: generate, reads: args}), seen, nil
}

func untypedNames(alias parser.Name, columnNames []string, slots []plan.Slot) names {
	src := &source{name: string(alias)}
	for i, name := range columnNames {
		t := plan.Typing{Affinity: value.AffinityBlob, Claim: plan.ColumnClaim}
		src.columns = append(src.columns, column{name, plan.SlotRef(slots[i], name, t)})
	}
	return namesOf(src)
}
