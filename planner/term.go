package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file finds the conditions that an index can serve, and puts them in one form.
//
// 5 < t.a becomes the term (column a, >, 5). The other side must be known before the table is read, so t.a
// = t.b gives no term, while t.a = u.b gives one for t once u has been joined. A term fits a part of a key
// only if it compares by the affinity and collation that the part is sorted by. Otherwise a range of keys
// would not hold the rows that the condition accepts.

// A term is a condition in a form that an index can serve: columns of one
// relation, against values that are known before it is read.
type term struct {
	condition *plan.Expr
	cmp       plan.Cmp // Eq for IN too, IsNot for IS NOT NULL, and none for a pattern
	columns   []int    // several where rows are compared
	rules     []plan.Rule
	values    []*plan.Expr // one for each column, or the list of an IN
	query     *plan.Subquery
	item      int // the column of query
	pattern   *plan.Pattern
}

func termsOf(r *relation, conditions []*plan.Expr) (terms []*term) {
	for _, condition := range conditions {
		if t := termOf(r, condition); t != nil {
			terms = append(terms, t)
		}
		for item := 1; condition.Op == plan.OpInQuery && item < len(condition.Args); item++ {
			if t := queryTerm(r, condition, item); t != nil {
				terms = append(terms, t)
			}
		}
	}
	return terms
}

func termOf(r *relation, c *plan.Expr) *term {
	t := &term{condition: c}
	switch c.Op {
	case plan.OpCompare:
		if t.addPair(r, c) && t.cmp != plan.Ne && (t.cmp != plan.IsNot || t.values[0].Op == plan.OpConst && t.values[0].Value.IsNull()) {
			return t
		}
	case plan.OpRowCompare:
		if !slices.ContainsFunc(c.Args, func(pair *plan.Expr) bool { return !t.addPair(r, pair) }) {
			return t
		}
	case plan.OpIn:
		if column := r.columnIn(c.Args[0]); column >= 0 && r.precededBy(c.Args[1:]...) {
			return &term{condition: c, cmp: plan.Eq, columns: []int{column}, rules: []plan.Rule{c.Rule}, values: c.Args[1:]}
		}
	case plan.OpInQuery:
		return queryTerm(r, c, 0)
	case plan.OpCall:
		return patternTerm(r, c)
	}
	return nil
}

// queryTerm reads what (a, b) IN (query) says of one of a and b.
func queryTerm(r *relation, c *plan.Expr, item int) *term {
	column := r.columnIn(c.Args[item])
	if column < 0 || !r.precededBy(plan.NewExpr(plan.Expr{Query: c.Query})) {
		return nil
	}
	return &term{condition: c, cmp: plan.Eq, columns: []int{column}, rules: c.Query.Rules[item : item+1], query: c.Query, item: item}
}

// addPair adds a comparison of one column, on either side, with a value.
func (t *term) addPair(r *relation, pair *plan.Expr) bool {
	cmp, column, other := pair.Cmp, r.columnIn(pair.Args[0]), pair.Args[1]
	if column < 0 {
		cmp, column, other = cmp.Flipped(), r.columnIn(pair.Args[1]), pair.Args[0]
	}
	if column < 0 || !r.precededBy(other) || t.cmp != "" && t.cmp != cmp {
		return false
	}
	t.cmp = cmp
	t.columns, t.values, t.rules = append(t.columns, column), append(t.values, other), append(t.rules, pair.Rule)
	return true
}

// patternTerm reads LIKE, which ignores case as NOCASE does, and GLOB and case-sensitive LIKE, which do not.
func patternTerm(r *relation, c *plan.Expr) *term {
	glob := c.Func.Name == "glob"
	if !isPatternMatch(c.Func) {
		return nil
	}
	var escape string
	if len(c.Args) > 2 {
		if escape = c.Args[2].Value.Text(); c.Args[2].Op != plan.OpConst || escape == "" {
			return nil
		}
	}
	text, column := c.Args[0], r.columnIn(c.Args[1])
	if column < 0 || !r.precededBy(text) || text.Op == plan.OpConst && function.PatternPrefix(text.Value.Text(), glob) == "" {
		return nil
	}
	rule := plan.Rule{Affinity: value.AffinityText, Collation: value.NoCase}
	if c.Func.Name != "like" {
		rule.Collation = value.Binary
	}
	return &term{condition: c, columns: []int{column}, rules: []plan.Rule{rule}, values: c.Args[:1], pattern: &plan.Pattern{Text: text, Glob: glob, Escape: escape}}
}

func isPatternMatch(f *function.Scalar) bool {
	return f.Name == "like" || f.Name == "glob" || f == function.CaseSensitiveLike
}

// columnIn returns the position in r of the column or indexed expression that e is, or -1.
func (r *relation) columnIn(e *plan.Expr) int {
	if e.Opaque {
		return -1
	}
	if e.Op == plan.OpSlot {
		if column := slices.Index(r.slots, e.Slot); column >= 0 {
			return column
		}
	}
	if i := slices.IndexFunc(r.computed, e.Equal); i >= 0 && !e.IsFixed() {
		return len(r.slots) + i
	}
	return -1
}

// precededBy reports whether the expressions can be evaluated once, before r is read.
func (r *relation) precededBy(exprs ...*plan.Expr) bool {
	ok := true
	for _, e := range exprs {
		e.EachSlot(func(slot plan.Slot) { ok = ok && !slices.Contains(r.slots, slot) })
		ok = ok && !e.Volatile
	}
	return ok
}

// fits reports whether the term's i-th column compares as a part of a key sorts.
func (t *term) fits(i int, r *relation, part catalog.KeyPart) bool {
	return t.columns[i] == part.Column &&
		(t.cmp == plan.IsNot || t.rules[i].AgreesWith(r.fields[part.Column].Affinity, part.Collation))
}

func (t *term) isMatch() bool { return t.cmp == plan.Eq || t.cmp == plan.Is }

// isNarrowerThan reports whether a match has fewer values than another, or as many that need no subquery.
func (t *term) isNarrowerThan(other *term) bool {
	if t.query != nil || other.query != nil {
		return t.query == nil
	}
	return len(t.values) < len(other.values) || len(t.values) == len(other.values) && other.condition.HasQuery && !t.condition.HasQuery
}

// pins reports whether the term leaves a part of a key only one value.
func (t *term) pins(r *relation, part catalog.KeyPart) bool {
	return t.isMatch() && len(t.values) == 1 && t.fits(0, r, part)
}

// settles reports whether a key that matches the term meets its whole condition.
func (t *term) settles() bool {
	return t.query == nil || t.condition.Op == plan.OpInQuery && len(t.query.Slots) == 1
}

// multiplies reports whether matching the term after others would make too many ranges: one for each combination.
func (t *term) multiplies(before []plan.Match) bool {
	const mostCombinations = 10_000
	ranges := 1
	for _, match := range before {
		if t.query != nil && match.Query == t.query {
			return true
		}
		ranges *= max(1, len(match.Values))
	}
	return ranges > 1 && len(t.values) > 1 && ranges*len(t.values) > mostCombinations
}

func (t *term) match() plan.Match {
	return plan.Match{Values: t.values, Query: t.query, Item: t.item, Affinity: t.rules[0].Affinity, MatchNull: t.cmp == plan.Is}
}

// bound returns the term as a bound on parts, whose first it fits, and whether
// every key within the bound meets the term.
func (t *term) bound(r *relation, parts []catalog.KeyPart) (b plan.Bound, exact bool) {
	if t.cmp == plan.IsNot {
		return plan.Bound{}, true
	}
	b.Upper, exact = t.cmp == plan.Lt || t.cmp == plan.Le, true
	for i := range t.columns {
		if i == len(parts) || !t.fits(i, r, parts[i]) || parts[i].Desc != parts[0].Desc {
			return b, false
		}
		b.Values, b.Affinities = append(b.Values, t.values[i]), append(b.Affinities, t.rules[i].Affinity)
		// (1, NULL) sorts below (1, 2), but is not less than it.
		exact = exact && (i == 0 || !b.Upper || r.fields[t.columns[i]].NotNull)
	}
	b.Exclusive = t.cmp == plan.Lt || t.cmp == plan.Gt
	return b, exact
}
