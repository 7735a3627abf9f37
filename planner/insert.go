package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

func (p *planner) insert(s *parser.Insert) (plan.Node, []plan.Column, error) {
	if isStatisticsTable(s.Table.Name) && len(s.Returning) == 0 {
		return nothingToDo(), nil, nil
	}
	if err := checkNoVirtualTable(s); err != nil {
		return nil, nil, err
	}
	if view := p.viewWithTriggers(s.Table); view != nil {
		return p.insertIntoView(view, s)
	}
	find := p.writableTable
	if p.WritableSchema && len(s.Upserts) == 0 {
		find = p.table // which may be a change feed
	}
	table, err := find(s.Table)
	if err != nil {
		return nil, nil, err
	}
	outer, err := p.bindWith(s.With, nil)
	if err != nil {
		return nil, nil, err
	}
	or := catalog.ConflictAction(s.Or)
	target, err := p.target(table, mayReplace(table, or) || len(s.Upserts) > 0)
	if err != nil {
		return nil, nil, err
	}
	insert := &plan.Insert{Estimate: 1, Input: plan.OneRow(), Target: target, Values: slices.Clone(target.Defaults), Or: or}
	if insert.Triggers, err = p.triggersOfStatement(target, event{kind: "INSERT", or: or}); err != nil {
		return nil, nil, err
	}
	if key := table.IntegerKey(); key >= 0 {
		insert.Values[key] = plan.Constant(value.Null) // assigned, whatever its default
	}
	if s.Select != nil {
		if err := p.bindInserted(insert, s, outer); err != nil {
			return nil, nil, err
		}
	} else if len(s.Columns) > 0 {
		return nil, nil, fmt.Errorf("0 values for %d columns", len(s.Columns))
	}
	for i, clause := range s.Upserts {
		if len(clause.Target) == 0 && i < len(s.Upserts)-1 {
			return nil, nil, errors.New("only the last ON CONFLICT clause may leave out its columns")
		}
		upsert, err := p.bindUpsert(table, s.Alias, clause, outer)
		if err != nil {
			return nil, nil, err
		}
		readsOldRow(target, upsert.Existing, append(valuesOf(upsert.Set), upsert.Where)...)
		insert.Upserts = append(insert.Upserts, upsert)
	}
	insert.Fires = p.fires
	returned, err := p.bindReturning(s.Returning, tableSource(table, "", target.Row), s.Alias, outer, nil)
	if err != nil {
		return nil, nil, err
	}
	root, columns := p.returning(insert, returned)
	return root, columns, nil
}

// mayReplace reports whether a statement with this conflict action may delete the rows that are in its way.
func mayReplace(table *catalog.Table, or catalog.ConflictAction) bool {
	return slices.ContainsFunc(table.AllIndexes(), func(x *catalog.Index) bool { return cmp.Or(or, x.OnConflict) == catalog.ConflictReplace })
}

func (p *planner) bindInserted(insert *plan.Insert, s *parser.Insert, outer *scope) error {
	table := insert.Target.Table
	insertable := insertableColumns(table)
	q, err := p.bindSelect(s.Select, outer)
	if err != nil {
		return err
	}
	if err := checkValueCount(s, table.Name, len(insertable), len(q.slots)); err != nil {
		return err
	}
	// Of a column that is named twice, the first value counts.
	for i, c := range slices.Backward(q.columns) {
		var position int
		if len(s.Columns) == 0 {
			position = insertable[i]
		} else {
			if position, err = fieldOf(table, s.Columns[i]); err != nil && isRowidName(string(s.Columns[i])) && hasRowidInSQLite(table) {
				continue // sqlite3 may dump it, and here the primary key has taken its place
			} else if err != nil {
				return ifUnknown(err, "table %s has no column named %s", table.Name, string(s.Columns[i]))
			}
		}
		if err := checkAssignable(table, position, "INSERT into"); err != nil {
			return err
		}
		insert.Values[position] = c.expr
	}
	input, err := p.optimize(q)
	insert.Input, insert.Estimate = input.node, plan.Estimate(input.rows)
	return err
}

func checkValueCount(s *parser.Insert, table string, columns, values int) error {
	switch {
	case len(s.Columns) == 0 && values != columns:
		return fmt.Errorf("table %s has %d columns but %d values were supplied", table, columns, values)
	case len(s.Columns) > 0 && values != len(s.Columns):
		return fmt.Errorf("%d values for %d columns", values, len(s.Columns))
	}
	return nil
}

// A columnFinder returns the position of a column that is assigned to.
type columnFinder func(parser.Name) (int, error)

func fieldsOf(table *catalog.Table) columnFinder {
	return func(name parser.Name) (int, error) {
		position, err := fieldOf(table, name)
		if err != nil {
			return 0, err
		}
		return position, checkAssignable(table, position, "UPDATE")
	}
}

// fieldOf returns the position of a column that is assigned to, which may be the rowid.
func fieldOf(table *catalog.Table, name parser.Name) (int, error) {
	position, err := columnOf(table, name)
	if err != nil && isRowidName(string(name)) && table.Rowid() >= 0 {
		return table.Rowid(), nil
	}
	return position, err
}

func (p *planner) bindUpsert(table *catalog.Table, alias parser.Name, clause parser.Upsert, outer *scope) (*plan.Upsert, error) {
	s := p.newScope(outer)
	upsert := &plan.Upsert{Existing: p.newSlots(len(table.Fields())), Excluded: p.newSlots(len(table.Fields()))}
	s.names = namesOf(tableSource(table, alias, upsert.Existing))
	var err error
	if len(clause.Target) > 0 {
		if upsert.Index, err = p.conflictTarget(table, alias, clause, outer); err != nil {
			return nil, err
		}
	}
	excluded := tableSource(table, "excluded", upsert.Excluded)
	excluded.qualifiedOnly = true
	for _, c := range excluded.columns {
		c.expr.Typing = plan.Typing{} // SQLite compares them as bare values
	}
	s.sources = append(s.sources, excluded)
	if upsert.Set, err = p.bindAssignments(fieldsOf(table), clause.Set, s); err != nil {
		return nil, err
	}
	if len(clause.Set) > 0 {
		upsert.Triggers = p.triggersOn(table, updateOf(clause.Set, catalog.ConflictAbort))
	}
	upsert.Where, err = p.bind(clause.Where, s)
	return upsert, cmp.Or(err, checkTriggers(upsert.Triggers))
}

// conflictTarget finds the unique index on just the clause's columns. Its WHERE admits partial ones.
func (p *planner) conflictTarget(table *catalog.Table, alias parser.Name, clause parser.Upsert, outer *scope) (*catalog.Index, error) {
	s := p.newScope(outer)
	r, seen, err := p.bindTable(table, alias, parser.IndexHint{})
	if err != nil {
		return nil, err
	}
	s.names = seen
	where, err := p.bind(clause.TargetWhere, s)
	if err != nil {
		return nil, err
	}
	keys, err := p.bindSortKeys(clause.Target, s)
	if err != nil {
		return nil, err
	}
	unnamed := func(part catalog.KeyPart) bool {
		return !slices.ContainsFunc(keys, func(key plan.SortKey) bool {
			return r.columnIn(key.Expr) == part.Column && (key.Expr.Claim != plan.CollateClaim || key.Collation == part.Declared())
		})
	}
	// Of several that fit, SQLite takes the rowid, or else the newest.
	candidates := slices.Clone(r.indexers)
	slices.Reverse(candidates[btoi(table.Rowid() >= 0):])
	for _, x := range candidates {
		if parts := x.Index.Parts; x.Index.Unique && len(parts) == len(keys) && !slices.ContainsFunc(parts, unnamed) &&
			r.implied(x.Where, where.Operands(plan.OpAnd)) {
			return x.Index, nil
		}
	}
	return nil, fmt.Errorf("ON CONFLICT (%s) does not match any PRIMARY KEY or UNIQUE constraint of %s", sqltext.Join(clause.Target, ", "), table.Name)
}

// isStatisticsTable reports whether SQLite keeps what ANALYZE found in a table of this name.
// Its dumps fill them, and Sett, which measures tables by itself, has no use for the rows.
func isStatisticsTable(name parser.Name) bool {
	return slices.Contains([]string{"sqlite_stat1", "sqlite_stat4"}, catalog.FoldName(string(name)))
}

func hasRowidInSQLite(table *catalog.Table) bool {
	definition, err := parseDefinition[*parser.CreateTable](table.SQL)
	return err == nil && !slices.Contains(definition.Options, "WITHOUT ROWID")
}
