package planner

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

const (
	// MaxColumns bounds the columns of a table, an index, a result or a sort, and the aggregates of a SELECT.
	MaxColumns = 2000
	// maxGrowth bounds the terms that a statement may have beyond one for each byte of its
	// text. Each mention of a view, a common table, a window or an alias repeats its terms.
	maxGrowth = 500_000
	// termsPerSelect is what a SELECT with nothing in it costs.
	termsPerSelect = 10
	// maxExpandedDepth bounds the height of expressions, summed over the views that they stand in.
	maxExpandedDepth = 10 * parser.MaxDepth
)

var (
	errTooLarge = fmt.Errorf("statement too large: expanding its views, common tables, windows and aliases "+
		"adds more than the limit of %d terms", maxGrowth)
	errTooDeep = fmt.Errorf("statement nested too deeply: with its views and common tables expanded, "+
		"the limits are %d levels of queries and %d of expressions", parser.MaxDepth, maxExpandedDepth)
	errTooManyTables = fmt.Errorf("too many tables in a join: the limit is %d", maxRelations)
)

// An expansion measures a statement as it is bound, since a few lines can stand for billions of terms.
type expansion struct {
	terms int
	depth int // of the expression being bound
	// views holds each view's definition, so that it is parsed once, and viewBytes their length.
	views     map[*catalog.View]*parser.CreateView
	viewBytes int
}

// grow counts terms that have been bound. Each slot is one too.
func (p *planner) grow(terms int) error {
	p.expansion.terms += terms
	switch {
	case p.expansion.terms+p.slots > maxGrowth+min(len(p.Text)+p.expansion.viewBytes, parser.MaxTokens):
		return errTooLarge
	case len(p.open) > parser.MaxDepth || p.expansion.depth > maxExpandedDepth:
		return errTooDeep
	}
	return nil
}

// growBy counts expressions that are used once more.
func (p *planner) growBy(exprs ...*plan.Expr) error {
	terms := 0
	for _, e := range exprs {
		terms += e.Size
	}
	return p.grow(terms)
}

func (p *planner) viewDefinition(view *catalog.View) (*parser.CreateView, error) {
	e := &p.expansion
	if definition := e.views[view]; definition != nil {
		return definition, nil
	}
	definition, err := parseDefinition[*parser.CreateView](view.SQL)
	if e.views == nil {
		e.views = map[*catalog.View]*parser.CreateView{}
	}
	e.views[view], e.viewBytes = definition, e.viewBytes+len(view.SQL)
	return definition, err
}

// checkWidth refuses more than MaxColumns of something, such as "terms in GROUP BY".
func checkWidth(count int, what string) error {
	if count > MaxColumns {
		return fmt.Errorf("too many %s: the limit is %d", what, MaxColumns)
	}
	return nil
}

const (
	// effortOfJoin is what planning any join counts for. It also counts for the square of its relations.
	effortOfJoin = 20
	// maxEffort bounds the planning that is done only to compare alternatives, which nested views would multiply.
	maxEffort = 10_000
)

// mayTry reports whether there is time to plan some part of the statement in one more way.
func (p *planner) mayTry() bool { return p.effort < maxEffort }
