package introspect

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

var schemaColumns = []catalog.Column{
	{Name: "type", Type: "TEXT"}, {Name: "name", Type: "TEXT"}, {Name: "tbl_name", Type: "TEXT"}, {Name: "rootpage", Type: "INT"}, {Name: "sql", Type: "TEXT"},
}

// tableInfo leaves out the columns that table_xinfo marks as hidden, and that mark.
func (d Database) tableInfo(in catalog.Scope, name string) (rows [][]value.Value, _ error) {
	all, err := d.tableXInfo(in, name)
	for _, row := range all {
		if last := len(row) - 1; row[last].Int() == 0 {
			row[0] = integer(len(rows))
			rows = append(rows, row[:last])
		}
	}
	return rows, err
}

func (d Database) tableXInfo(in catalog.Scope, name string) (rows [][]value.Value, err error) {
	var columns []catalog.Column
	var key []catalog.KeyPart
	if view := d.Schema.View(in, name); view != nil {
		columns, err = d.ViewColumns(view)
	} else if table := d.table(in, name); table != nil {
		columns = d.listedColumns(table)
		if index := table.PrimaryKey(); index != nil && table.Name != catalog.SequenceTable {
			key = index.Parts
		}
	} else if _, ok := schemaTableScope(name); ok {
		columns = schemaColumns
	}
	for i, c := range columns {
		place := 1 + slices.IndexFunc(key, func(part catalog.KeyPart) bool { return part.Column == i })
		rows = append(rows, []value.Value{
			integer(i), value.Text(c.Name), value.Text(c.Type), value.Bool(c.NotNull), textOrNull(c.Default), integer(place), integer(hiddenMark(c)),
		})
	}
	return rows, err
}

// hiddenMark is what table_xinfo gives as hidden.
func hiddenMark(c catalog.Column) int {
	switch {
	case c.Virtual:
		return 2
	case c.IsGenerated():
		return 3
	}
	return 0
}

// listedColumns returns a table's columns as Sett holds them or, under compat=sqlite, as SQLite reads their
// definition: a key is NOT NULL only if it says so or must be, and a default keeps its spelling.
func (d Database) listedColumns(table *catalog.Table) []catalog.Column {
	if !d.Compat && table.Name != catalog.SequenceTable {
		return table.Columns
	}
	definition, columns := definitionOf(table), slices.Clone(table.Columns)
	keyMustBeSet := slices.Contains(definition.Options, "WITHOUT ROWID") || table.Strict && table.IntegerKey() < 0
	for i, written := range parser.WrittenDefaults(table.SQL, len(definition.Columns)) {
		saysSo := slices.ContainsFunc(definition.Columns[i].Constraints, func(c parser.Constraint) bool { return c.NotNull != nil })
		columns[i].Default, columns[i].NotNull = written, saysSo || keyMustBeSet && columns[i].NotNull
	}
	return columns
}

// definitionOf returns an empty definition for a table that has another kind, as a change feed does.
func definitionOf(table *catalog.Table) *parser.CreateTable {
	if parsed, err := parser.Parse(table.SQL); err == nil {
		if definition, ok := parsed.Statement.(*parser.CreateTable); ok {
			return definition
		}
	}
	return &parser.CreateTable{}
}
