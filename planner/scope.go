package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file resolves the names of columns.
//
// Each query has a scope, whose parent is the scope of the query around it, and a name is sought from the
// inside out. In SELECT (SELECT max(b) FROM u WHERE u.a = t.a) FROM t, the name t.a is found one scope up.
// Its slot is then recorded as free in the inner query. A query with free slots is correlated, and runs
// again for each outer row. One without runs once, so every read of an outer slot must be recorded.

// A scope is the names that one clause can see, before those of the scopes around it.
type scope struct {
	parent *scope
	names
	aliases []column // of the select list, seen only where no column has the name
	// results is the select list while an outer join's ON is bound, which comes before it has aliases.
	results []parser.ResultColumn
	common  []*commonTable
	// definedIn is set around a common table's query. That sees the columns of the place
	// where the table is used, but the common tables of the place where it is defined.
	definedIn *scope
	sealed    bool // inside a lasting view or trigger, which does not see temporary tables

	depth    int  // how many queries were open when the scope began
	resolved *int // how many names have been found here, or in a copy

	block      *block // takes the aggregates, windows and zrank() calls
	windows    []parser.NamedWindow
	aggregates bool   // they are allowed in the clause being bound
	windowed   bool   // so are window functions
	ranked     bool   // and zrank()
	stored     string // the clause, if it is one that the catalog keeps and so may hold no query or parameter
}

// names is what a FROM clause, or a part of one, makes visible.
type names struct {
	sources []*source
	visible []column // for bare names and *, with each USING column once
}

// A source is a table, or something like one, under the name that qualifies its columns.
type source struct {
	name          string
	columns       []column
	rowid         *plan.Expr
	table         *catalog.Table // nil for a query or a function
	qualifiedOnly bool
	// hidden columns are left out of *, and give way to any other of their name. Reading one sets readsHidden.
	hidden      []column
	readsHidden *bool
}

type column struct {
	name string
	expr *plan.Expr
}

func (p *planner) newScope(parent *scope) *scope {
	sealed := parent != nil && parent.sealed || parent == nil && len(p.expanding) == 0 && p.firing != nil && p.firing.sealed
	return &scope{parent: parent, depth: len(p.open), resolved: new(int), sealed: sealed}
}

func namesOf(s *source) names { return names{[]*source{s}, slices.Clone(s.columns)} }

// tableSource names the row of a table that lies in the slots from row on.
func tableSource(table *catalog.Table, alias parser.Name, row plan.Slot) *source {
	s := &source{name: string(alias), table: table}
	if alias == "" {
		s.name = table.Name
	}
	for i, c := range table.Columns {
		s.columns = append(s.columns, column{c.Name, fieldRef(table, row, i)})
	}
	if rowid := table.Rowid(); rowid >= 0 {
		s.rowid = fieldRef(table, row, rowid)
	}
	return s
}

func fieldRef(table *catalog.Table, row plan.Slot, position int) *plan.Expr {
	c := table.Fields()[position]
	return plan.SlotRef(row+plan.Slot(position), c.Name, plan.Typing{
		Affinity: c.Affinity, Collation: c.Collation, Claim: plan.ColumnClaim, Declared: c.Type,
		IsRowid: position == len(table.Columns) || position == table.IntegerKey(),
	})
}

// answersTo reports whether the name's qualifier, or its lack of one, allows it to be the source's.
func (s *source) answersTo(ref *parser.ColumnRef) bool {
	return ref.Table == "" && !s.qualifiedOnly || catalog.SameName(s.name, string(ref.Table))
}

func named(columns []column, name string) (found []column) {
	for _, c := range columns {
		if catalog.SameName(c.name, name) {
			found = append(found, c)
		}
	}
	return found
}

// lookUp returns the columns that ref could mean in this scope alone, and the rowids that it could mean if there are none.
func (s *scope) lookUp(ref *parser.ColumnRef) (found, rowids []column) {
	name := string(ref.Column)
	if ref.Table == "" {
		found = named(s.visible, name)
	}
	for _, src := range s.sources {
		if !src.answersTo(ref) {
			continue
		}
		if ref.Table != "" {
			found = append(found, named(src.columns, name)...)
		}
		if hidden := named(src.hidden, name); len(found) == 0 && len(hidden) > 0 {
			found, *src.readsHidden = hidden, true
		}
		if len(found) == 0 && src.rowid != nil && isRowidName(name) {
			rowids = append(rowids, column{src.rowid.Name, src.rowid})
		}
	}
	return found, rowids
}

// resolve finds the column that ref names. It returns no expression if there is none.
func (p *planner) resolve(ref *parser.ColumnRef, from *scope) (column, error) {
	if _, err := scopeOf(ref.Schema); err != nil {
		return column{}, err
	}
	var noRowid error // of an inner table; from there on, only a column that has the name will do
	for s := from; s != nil; s = s.parent {
		found, rowids := s.lookUp(ref)
		if len(found) == 0 && noRowid == nil {
			found = rowids
		}
		if len(found) > 1 {
			return column{}, fmt.Errorf("ambiguous column name: %s", ref)
		}
		if len(found) == 0 && ref.Table == "" {
			if found = named(s.aliases, string(ref.Column)); len(found) > 0 {
				if err := s.admit(found[0].expr); err != nil {
					return column{}, err
				}
			} else if e, err := p.bindEarlyAlias(ref.Column, s); err != nil {
				return column{}, err
			} else if e != nil {
				found = []column{{string(ref.Column), e}}
			}
		}
		if len(found) > 0 {
			*s.resolved++
			p.noteOuterRead(s, found[0].expr)
			return found[0], nil
		}
		if noRowid == nil {
			noRowid = s.checkRowid(ref)
		}
	}
	return p.triggerColumn(ref, from), noRowid
}

// bindEarlyAlias binds the result column of this name for the ON of an outer join. It returns nil if there is none.
func (p *planner) bindEarlyAlias(name parser.Name, s *scope) (*plan.Expr, error) {
	for _, result := range s.results {
		if result.Alias != nil && same(*result.Alias, name) {
			return p.bind(result.Expr, changed(s, func(s *scope) { s.results = nil }))
		}
	}
	return nil, nil
}

// noteOuterRead notes that each query opened inside s now depends on e, which belongs to s.
func (p *planner) noteOuterRead(s *scope, e *plan.Expr) {
	for _, q := range p.open[s.depth:] {
		q.free.AddAll(e)
	}
}

// admit refuses a result column, named by alias or number, where its functions are not allowed.
func (s *scope) admit(e *plan.Expr) (err error) {
	e.EachSlot(func(slot plan.Slot) {
		for _, call := range s.block.calls {
			if call.Slot == slot && !s.aggregates {
				err = fmt.Errorf("misuse of aggregate function %s()", call.Func.Name)
			}
		}
		if !s.windowed && slices.Contains(s.block.windowSlots(), slot) {
			err = fmt.Errorf("misuse of window function in %s", e)
		}
		if z := s.block.zrange; z != nil && z.rank != nil && z.rank.Slot == slot && !s.ranked {
			err = errMisplacedRank
		}
	})
	return err
}

func (p *planner) bindColumn(ref *parser.ColumnRef, s *scope) (*plan.Expr, error) {
	found, err := p.resolve(ref, s)
	p.watching.sawColumn(ref, found.expr)
	if err != nil || found.expr != nil {
		return found.expr, err
	}
	if truth, ok := truthWord(ref); ok {
		return plan.Constant(value.Bool(truth)), nil
	}
	if ref.Table == "" && ref.Quote == '"' && s.takesQuotedString(ref.Column) {
		return plan.Constant(value.Text(string(ref.Column))), nil // as SQLite reads it
	}
	var known []string
	for ; s != nil; s = s.parent {
		for _, src := range s.sources {
			for _, c := range src.columns {
				known = append(known, sqltext.When(ref.Table != "", src.name+".")+c.name)
			}
		}
	}
	return nil, sqlerr.Unknown("column", sqltext.When(ref.Table != "", string(ref.Table)+".")+string(ref.Column), known)
}

// takesQuotedString reports whether a name in double quotes, which no column has, is a string. In
// a DEFAULT it is not, nor is the rowid's name in an expression that may not read the rowid.
func (s *scope) takesQuotedString(name parser.Name) bool {
	return s.stored == "" || s.stored == checkClause || len(s.sources) > 0 && !isRowidName(string(name))
}

func truthWord(ref *parser.ColumnRef) (truth, ok bool) {
	truth = strings.EqualFold(string(ref.Column), "true")
	return truth, ref.Table == "" && ref.Quote == 0 && (truth || strings.EqualFold(string(ref.Column), "false"))
}

// scopeOf reads the "main" or "temp" before a name.
func scopeOf(schema parser.Name) (catalog.Scope, error) {
	switch catalog.FoldName(string(schema)) {
	case "":
		return catalog.Anywhere, nil
	case "main":
		return catalog.Main, nil
	case "temp":
		return catalog.Temp, nil
	}
	return 0, sqlerr.NoSuch("database", schema.String(), "there are main and temp")
}

// table finds a stored table that is to be changed or indexed.
func (p *planner) table(name parser.TableName) (*catalog.Table, error) {
	in, err := scopeOf(name.Schema)
	if err != nil {
		return nil, err
	}
	if table := p.Schema.Table(in, string(name.Name)); table != nil {
		return table, nil
	}
	if p.Schema.View(in, string(name.Name)) != nil {
		return nil, fmt.Errorf("cannot change %s because it is a view", name.Name)
	}
	if describesSchema(string(name.Name)) {
		return nil, fmt.Errorf("table %s may not be modified", name.Name)
	}
	return nil, soughtIn(p.unknownTable(name.Name), name.Schema, name.Name)
}

func (p *planner) unknownTable(name parser.Name) error {
	var known []string
	for _, table := range p.Schema.Tables() {
		known = append(known, table.Name)
	}
	for _, view := range p.Schema.Views() {
		known = append(known, view.Name)
	}
	return sqlerr.Unknown("table", string(name), known)
}

// columnOf returns the position of a table's column.
func columnOf(table *catalog.Table, name parser.Name) (int, error) {
	if position := table.Column(string(name)); position >= 0 {
		return position, nil
	}
	if err := checkRowid(table, name); err != nil {
		return 0, err
	}
	return 0, fmt.Errorf("table %s: %w", table.Name, sqlerr.Unknown("column", string(name), table.ColumnNames()))
}
