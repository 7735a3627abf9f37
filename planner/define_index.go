package planner

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

func (p *planner) createIndex(s *parser.CreateIndex) (plan.Node, error) {
	table, err := p.alterableTable(parser.TableName{Schema: s.Name.Schema, Name: s.Table})
	if err != nil && p.Schema.View(catalog.Anywhere, string(s.Table)) != nil {
		return nil, inSQLite(err, "views may not be indexed")
	} else if err != nil {
		return nil, soughtIn(err, cmp.Or(s.Name.Schema, "main"), s.Table)
	}
	name := string(s.Name.Name)
	if exists, err := p.checkNewName("index", table.Scope(), name, s.IfNotExists); exists || err != nil {
		return nothingToDo(), err
	}
	index, err := p.defineIndex(table, s, p.definitionText())
	if err != nil {
		return nil, err
	}
	table = table.Clone()
	table.Indexes = append(table.Indexes, index)
	if err := table.Link(); err != nil {
		return nil, err
	}
	indexer, err := p.buildingIndexer(index)
	return &plan.Define{Label: "Create index " + name, PutTables: []*catalog.Table{table}, Build: []*plan.Indexer{indexer}}, err
}

func (p *planner) defineIndex(table *catalog.Table, s *parser.CreateIndex, sql string) (_ *catalog.Index, err error) {
	index := &catalog.Index{
		Name: string(s.Name.Name), Unique: s.Unique, Ranked: s.Ranked, Async: s.Async, Origin: catalog.OriginCreateIndex, SQL: sql,
		NewerSQL: p.isNewerSQL(s, sql) || namesMoreThanColumns(s, table),
	}
	if index.Parts, err = keyParts(table, s.Columns); err != nil {
		return nil, err
	}
	for _, name := range s.Include {
		column, err := columnOf(table, name)
		if err != nil {
			return nil, err
		}
		index.Include = append(index.Include, column)
	}
	if s.Where != nil {
		index.Where = s.Where.String()
	}
	if index.Expiry, err = defineExpiry(table, s); err != nil {
		return nil, err
	}
	index.Local = canBeLocal(table, index) && !s.Global
	switch {
	case s.Unique && s.Async:
		return nil, errors.New("an index cannot be UNIQUE and ASYNC: it would find a duplicate only after that had been committed")
	case s.Local && !index.Local && table.Partitions > 0:
		return nil, errors.New("a UNIQUE index without the partition key cannot be LOCAL: duplicates could lie in different partitions")
	}
	return index, nil
}

func canBeLocal(table *catalog.Table, index *catalog.Index) bool {
	return table.Partitions > 0 && (!index.Unique || table.HasPartitionKey(index.Parts))
}

func keyParts(table *catalog.Table, terms []parser.OrderTerm) (parts []catalog.KeyPart, err error) {
	if err := checkWidth(len(terms), "columns in a key"); err != nil {
		return nil, err
	}
	for _, term := range terms {
		part := catalog.KeyPart{Column: -1, Desc: term.Desc}
		switch e := withoutCollate(term.Expr).(type) {
		case *parser.ColumnRef:
			if e.Table != "" {
				return nil, fmt.Errorf("a key names its columns without their table: %s", e)
			}
			switch part.Column, err = columnOf(table, e.Column); {
			case err == nil:
				part.Declare(table.Columns[part.Column].Collation)
			case e.Quote == '"' && !isRowidName(string(e.Column)): // a string, as SQLite reads it
				part.Column, part.Expr = -1, e.String()
			default:
				return nil, err
			}
		default:
			part.Expr = e.String()
		}
		if collate, ok := term.Expr.(*parser.Collate); ok {
			part.Declare(value.CollationNamed(string(collate.Collation)))
		}
		parts = append(parts, part)
	}
	return parts, nil
}
