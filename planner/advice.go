package planner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// advice returns what would spare a full scan: the hint that brings in an asynchronous index, or else a new index.
func (r *reading) advice() string {
	for _, x := range r.indexers {
		serves := func(t *term) bool { return t.cmp != plan.IsNot && t.fits(0, r.relation, x.Index.Parts[0]) }
		if x.Index.Async && r.implied(x.Where, r.conditions) && slices.ContainsFunc(r.terms, serves) {
			return "INDEXED BY " + parser.Name(x.Index.Name).String()
		}
	}
	return r.missingIndex()
}

// missingIndex returns the index that would serve the terms, unless the table has one that could.
func (r *reading) missingIndex() string {
	var equal, ranged []string
	for _, t := range r.terms {
		column := r.fields[t.columns[0]]
		part := catalog.KeyPart{Column: t.columns[0], Collation: t.rules[0].Collation}
		if t.cmp == plan.IsNot || !part.Collation.IsBuiltIn() || part.Column >= len(r.slots) || !t.fits(0, r.relation, part) {
			continue
		}
		if slices.ContainsFunc(r.table.AllIndexes(), func(x *catalog.Index) bool { return x.Where == "" && t.fits(0, r.relation, x.Parts[0]) }) {
			return ""
		}
		name := parser.Name(column.Name).String() + sqltext.When(part.Collation != column.Collation, " COLLATE "+part.Collation.String())
		if !t.isMatch() {
			ranged = []string{name}
		} else if !slices.Contains(equal, name) {
			equal = append(equal, name)
		}
	}
	if len(equal)+len(ranged) == 0 {
		return ""
	}
	columns := slices.Compact(append(equal, ranged...))
	name := parser.Name(r.table.Name + "_by_" + strings.Trim(strings.Fields(columns[0])[0], `"`))
	return fmt.Sprintf("CREATE INDEX %s ON %s (%s)", name, parser.Name(r.table.Name), strings.Join(columns, ", "))
}
