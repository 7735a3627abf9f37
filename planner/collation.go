package planner

import (
	"cmp"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// collation returns the collation of a name, with an error unless that is built in or the program has registered it.
func (p *planner) collation(name parser.Name) (value.Collation, error) {
	c := value.CollationNamed(string(name))
	if !c.IsBuiltIn() && p.Functions.Comparer(c) == nil {
		return c, sqlerr.Unknown("collation sequence", string(name), p.Functions.CollationNames())
	}
	return c, nil
}

// checkCollations refuses a new definition that names an unknown collation. One that is stored
// already is not checked, so that a program without the collation can do all that compares no text by it.
func (p *planner) checkCollations(statement parser.Statement) (err error) {
	check := func(name parser.Name) {
		_, unknown := p.collation(cmp.Or(name, "BINARY"))
		err = cmp.Or(err, unknown)
	}
	switch statement.(type) {
	case *parser.CreateTable, *parser.CreateIndex, *parser.AlterTable:
		parser.Visit(statement, func(e *parser.Collate) { check(e.Collation) })
		parser.Visit(statement, func(c *parser.Constraint) { check(c.Collate) })
	}
	return err
}
