package planner

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// alterColumn sets or drops a column's NOT NULL.
func (a *alteration) alterColumn(change *parser.AlterColumn) error {
	position, err := columnOf(a.old, change.Column)
	if err != nil {
		return err
	}
	column := &a.table.Columns[position]
	column.Constraints = slices.DeleteFunc(column.Constraints, func(c parser.Constraint) bool { return c.NotNull != nil })
	if change.NotNull != nil {
		column.Constraints = append(column.Constraints, parser.Constraint{NotNull: change.NotNull})
	}
	if _, err := a.redefine(); err != nil || change.NotNull == nil {
		return err
	}
	isNull, err := parser.ParseExpr(fmt.Sprint(&parser.ColumnRef{Column: column.Name, Quote: '`'}, " IS NULL"))
	if err != nil {
		return err
	}
	return a.refuseIfAnyRow(isNull, "NOT NULL", a.old.Name+"."+string(column.Name))
}

func (a *alteration) addCheck(check parser.Constraint) error {
	if list, _ := a.findConstraint(check.Name); list != nil {
		return fmt.Errorf("constraint %s already exists", check.Name)
	}
	a.table.Constraints = append(a.table.Constraints, check)
	table, err := a.redefine()
	if err != nil {
		return err
	}
	if err := checkRowidsIn(table, &parser.CreateTable{Constraints: []parser.Constraint{check}}); err != nil {
		return err
	}
	return a.refuseIfAnyRow(&parser.Unary{Op: "NOT", X: check.Check}, "CHECK", cmp.Or(string(check.Name), check.Check.String()))
}

// refuseIfAnyRow has the change fail if a row meets the condition. It is sought by a query, so an index may spare reading the table.
func (a *alteration) refuseIfAnyRow(condition parser.Expr, kind, constraint string) (err error) {
	from := &parser.From{First: parser.Source{Table: new(fullName(a.old))}}
	core := &parser.Core{Columns: []parser.ResultColumn{{Expr: textLiteral("")}}, From: from, Where: condition}
	a.define.Violations, _, err = a.selectStatement(&parser.Select{Core: core})
	refusal := &sqlerr.ConstraintError{Kind: kind, Table: a.old.Name, Constraint: constraint, Detail: "an existing row breaks it"}
	a.define.Violated = sqlerr.InSQLite(refusal, sqlerr.CodeConstraint, "")
	return err
}

func (a *alteration) dropConstraint(name parser.Name) error {
	list, at := a.findConstraint(name)
	if list == nil {
		return fmt.Errorf("no such constraint: %s", name)
	}
	switch c := &(*list)[at]; {
	case c.Check != nil, c.NotNull != nil, c.ForeignKey != nil:
		*list = slices.Delete(*list, at, at+1)
	case c.Default != nil, c.Collate != "", c.Generated != nil: // these constrain nothing, so SQLite drops only the name
		c.Name = ""
	default:
		return fmt.Errorf("constraint may not be dropped: %s (only a CHECK, a NOT NULL or a foreign key may)", name)
	}
	_, err := a.redefine()
	return err
}

// findConstraint returns the list that has the first constraint of this name, or nil, and its place there.
func (a *alteration) findConstraint(name parser.Name) (list *[]parser.Constraint, at int) {
	hasName := func(c parser.Constraint) bool { return c.Name != "" && same(c.Name, name) }
	for i, column := range a.table.Columns {
		if at = slices.IndexFunc(column.Constraints, hasName); at >= 0 {
			return &a.table.Columns[i].Constraints, at
		}
	}
	if at = slices.IndexFunc(a.table.Constraints, hasName); at >= 0 {
		return &a.table.Constraints, at
	}
	return nil, -1
}
