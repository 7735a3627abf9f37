package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// A term is a condition in a form that an index can serve: columns of one
// relation, against values that are known before it is read.
type term struct {
	condition *Expr
	cmp       Cmp   // Eq for IN too, IsNot for IS NOT NULL, and none for a pattern
	columns   []int // several where rows are compared
	rules     []Rule
	values    []*Expr // one for each column, or the list of an IN
	query     *Subquery
	item      int // the column of query
	pattern   *Pattern
}

func termsOf(r *relation, conditions []*Expr) (terms []*term) {
	for _, condition := range conditions {
		if t := termOf(r, condition); t != nil {
			terms = append(terms, t)
		}
		for item := 1; condition.Op == OpInQuery && item < len(condition.Args); item++ {
			if t := queryTerm(r, condition, item); t != nil {
				terms = append(terms, t)
			}
		}
	}
	return terms
}

func termOf(r *relation, c *Expr) *term {
	t := &term{condition: c}
	switch c.Op {
	case OpCompare:
		if t.addPair(r, c) && t.cmp != Ne && (t.cmp != IsNot || t.values[0].Op == OpConst && t.values[0].Value.IsNull()) {
			return t
		}
	case OpRowCompare:
		if !slices.ContainsFunc(c.Args, func(pair *Expr) bool { return !t.addPair(r, pair) }) {
			return t
		}
	case OpIn:
		if column := r.columnIn(c.Args[0]); column >= 0 && r.precededBy(c.Args[1:]...) {
			return &term{condition: c, cmp: Eq, columns: []int{column}, rules: []Rule{c.Rule}, values: c.Args[1:]}
		}
	case OpInQuery:
		return queryTerm(r, c, 0)
	case OpCall:
		return patternTerm(r, c)
	}
	return nil
}

// queryTerm reads what (a, b) IN (query) says of one of a and b.
func queryTerm(r *relation, c *Expr, item int) *term {
	column := r.columnIn(c.Args[item])
	if column < 0 || !r.precededBy(newExpr(Expr{Query: c.Query})) {
		return nil
	}
	return &term{condition: c, cmp: Eq, columns: []int{column}, rules: c.Query.Rules[item : item+1], query: c.Query, item: item}
}

// addPair adds a comparison of one column, on either side, with a value.
func (t *term) addPair(r *relation, pair *Expr) bool {
	cmp, column, other := pair.Cmp, r.columnIn(pair.Args[0]), pair.Args[1]
	if column < 0 {
		cmp, column, other = cmp.flipped(), r.columnIn(pair.Args[1]), pair.Args[0]
	}
	if column < 0 || !r.precededBy(other) || t.cmp != "" && t.cmp != cmp {
		return false
	}
	t.cmp = cmp
	t.columns, t.values, t.rules = append(t.columns, column), append(t.values, other), append(t.rules, pair.Rule)
	return true
}

// patternTerm reads LIKE, which ignores case as NOCASE does, and GLOB, which does not.
func patternTerm(r *relation, c *Expr) *term {
	glob := c.Func.Name == "glob"
	if !glob && c.Func.Name != "like" {
		return nil
	}
	var escape string
	if len(c.Args) > 2 {
		if escape = c.Args[2].Value.Text(); c.Args[2].Op != OpConst || escape == "" {
			return nil
		}
	}
	text, column := c.Args[0], r.columnIn(c.Args[1])
	if column < 0 || !r.precededBy(text) || text.Op == OpConst && function.PatternPrefix(text.Value.Text(), glob) == "" {
		return nil
	}
	rule := Rule{value.AffinityText, value.NoCase}
	if glob {
		rule.Collation = value.Binary
	}
	return &term{condition: c, columns: []int{column}, rules: []Rule{rule}, values: c.Args[:1], pattern: &Pattern{text, glob, escape}}
}

// columnIn returns the position in r of the column or indexed expression that e is, or -1.
func (r *relation) columnIn(e *Expr) int {
	if e.opaque {
		return -1
	}
	if e.Op == OpSlot {
		if column := slices.Index(r.slots, e.Slot); column >= 0 {
			return column
		}
	}
	if i := slices.IndexFunc(r.computed, e.equal); i >= 0 && !e.isFixed() {
		return len(r.slots) + i
	}
	return -1
}

// precededBy reports whether the expressions can be evaluated once, before r is read.
func (r *relation) precededBy(exprs ...*Expr) bool {
	ok := true
	for _, e := range exprs {
		e.eachSlot(func(slot Slot) { ok = ok && !slices.Contains(r.slots, slot) })
		ok = ok && !e.volatile
	}
	return ok
}

// fits reports whether the term's i-th column compares as a part of a key sorts.
func (t *term) fits(i int, r *relation, part catalog.KeyPart) bool {
	return t.columns[i] == part.Column &&
		(t.cmp == IsNot || t.rules[i].agreesWith(r.fields[part.Column].Affinity, part.Collation))
}

// agreesWith reports whether the rule compares a column's values as they are.
func (r Rule) agreesWith(affinity value.Affinity, collation value.Collation) bool {
	return r.Collation == collation &&
		(!r.Affinity.IsNumeric() || affinity.IsNumeric()) && (r.Affinity != value.AffinityText || affinity == value.AffinityText)
}

func (t *term) isMatch() bool { return t.cmp == Eq || t.cmp == Is }

// pins reports whether the term leaves a part of a key only one value.
func (t *term) pins(r *relation, part catalog.KeyPart) bool {
	return t.isMatch() && len(t.values) == 1 && t.fits(0, r, part)
}

// settles reports whether a key that matches the term meets its whole condition.
func (t *term) settles() bool { return t.query == nil || len(t.query.Slots) == 1 }

// multiplies reports whether matching the term after others would make too many ranges: one for each combination.
func (t *term) multiplies(before []Match) bool {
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

func (t *term) match() Match {
	return Match{Values: t.values, Query: t.query, Item: t.item, Affinity: t.rules[0].Affinity, MatchNull: t.cmp == Is}
}

// bound returns the term as a bound on parts, whose first it fits, and whether
// every key within the bound meets the term.
func (t *term) bound(r *relation, parts []catalog.KeyPart) (b Bound, exact bool) {
	if t.cmp == IsNot {
		return Bound{}, true
	}
	b.Upper, exact = t.cmp == Lt || t.cmp == Le, true
	for i := range t.columns {
		if i == len(parts) || !t.fits(i, r, parts[i]) || parts[i].Desc != parts[0].Desc {
			return b, false
		}
		b.Values, b.Affinities = append(b.Values, t.values[i]), append(b.Affinities, t.rules[i].Affinity)
		// (1, NULL) sorts below (1, 2), but is not less than it.
		exact = exact && (i == 0 || !b.Upper || r.fields[t.columns[i]].NotNull)
	}
	b.Exclusive = t.cmp == Lt || t.cmp == Gt
	return b, exact
}
