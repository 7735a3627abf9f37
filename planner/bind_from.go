package planner

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

// This file binds FROM, and flattens its joins so that the optimizer is free to reorder them.
//
// a JOIN b ON p LEFT JOIN c ON q becomes the relations a, b and c with the one condition p. The relation c
// is marked optional and keeps q for itself, since q decides which rows match and not which are kept. A
// RIGHT JOIN is a LEFT JOIN with its sides swapped. A FULL JOIN cannot be reordered, and becomes one
// relation.

// A joinTree is the rows of the product of its relations that meet all its
// conditions. The relations may be joined in any order that lets each see what it reads.
type joinTree struct {
	relations  []*relation
	conditions []*plan.Expr
}

// A relation is one thing to be joined. It has one of table, derived, fixed and nested.
type relation struct {
	slots []plan.Slot

	table    *catalog.Table
	alias    string
	only     *catalog.Index // the one index that a hint allows
	indexers []*plan.Indexer
	// computed is the table's indexed expressions, and fields its row's values followed by those.
	computed []*plan.Expr
	fields   []catalog.Column
	// generated is the table's generated columns, if any is virtual.
	generated *plan.Generation
	// withExpired has it give the rows that have expired and are still stored.
	withExpired bool

	derived *query
	common  *commonTable // that derived is a reference to

	fixed plan.Node    // needs no planning
	reads []*plan.Expr // what fixed evaluates

	nested *joinTree
	// full is the other side, if nested is one side of a FULL JOIN on fullOn.
	full   *joinTree
	fullOn []*plan.Expr

	// optional says that it is the right side of a LEFT JOIN with the conditions on.
	optional bool
	on       []*plan.Expr

	implications []implication // found anew each time that its join is rewritten
}

func treeOf(r *relation) joinTree { return joinTree{relations: []*relation{r}} }

func (t *joinTree) slots() (slots []plan.Slot) {
	for _, r := range t.relations {
		slots = append(slots, r.slots...)
	}
	return slots
}

// bindFrom binds the sources of a FROM clause for the scope s. If nullable, an
// outer join further out may set all their slots to NULL.
func (p *planner) bindFrom(from *parser.From, s *scope, nullable bool) (joinTree, names, error) {
	if len(from.Joins) >= maxRelations {
		return joinTree{}, names{}, errTooManyTables
	}
	lastRight := -1
	for i, join := range from.Joins {
		if join.Kind == "RIGHT" || join.Kind == "FULL" {
			lastRight = i
		}
	}
	tree, seen, err := p.bindSource(from.First, s, nullable || lastRight >= 0)
	if err != nil {
		return tree, seen, err
	}
	sofar := *s
	for i, join := range from.Joins {
		sofar.names = seen
		right, added, err := p.bindSource(join.Source, &sofar, nullable || i < lastRight || join.Kind == "LEFT" || join.Kind == "FULL")
		if err != nil {
			return tree, seen, err
		}
		var on []*plan.Expr
		if seen, on, err = joinNames(join, seen, added); err != nil {
			return tree, seen, err
		}
		sofar.names = seen
		condition, err := p.bind(join.On, changed(&sofar, func(on *scope) { on.results = s.block.resultsAsWritten() }))
		if err != nil {
			return tree, seen, err
		}
		tree = joinTrees(join.Kind, tree, right, append(on, condition.Operands(plan.OpAnd)...))
		if len(tree.relations) > maxRelations {
			return tree, seen, errTooManyTables
		}
	}
	return tree, seen, nil
}

// withoutInnerConditions takes out each ON that means the same as WHERE. Like
// WHERE, it may then name a later table or a result column.
func withoutInnerConditions(from *parser.From) (rest *parser.From, conditions []parser.Expr) {
	if from == nil {
		return nil, nil
	}
	rest = &parser.From{First: from.First, Joins: slices.Clone(from.Joins)}
	for i, join := range slices.Backward(rest.Joins) {
		if join.Kind == "RIGHT" || join.Kind == "FULL" {
			break
		}
		if join.Kind != "LEFT" {
			conditions, rest.Joins[i].On = append(conditions, join.On), nil
		}
	}
	slices.Reverse(conditions)
	return rest, conditions
}

// joinNames returns the names that a join makes visible, and the conditions of its USING.
func joinNames(join parser.Join, left, right names) (names, []*plan.Expr, error) {
	using := join.Using
	if join.Natural {
		for _, c := range right.visible {
			if len(named(left.visible, c.name)) > 0 {
				using = append(using, parser.Name(c.name))
			}
		}
	}
	joined := names{slices.Concat(left.sources, right.sources), slices.Clone(left.visible)}
	added := slices.Clone(right.visible)
	var on []*plan.Expr
	for _, name := range using {
		isNamed := func(c column) bool { return catalog.SameName(c.name, string(name)) }
		i, j := slices.IndexFunc(joined.visible, isNamed), slices.IndexFunc(right.visible, isNamed)
		if i < 0 || j < 0 {
			return left, nil, fmt.Errorf("cannot join using column %s: it is not present in both tables", name)
		}
		l, r := joined.visible[i].expr, right.visible[j].expr
		on = append(on, compare(plan.Eq, left.qualified(l), right.qualified(r)))
		added = slices.DeleteFunc(added, isNamed)
		switch join.Kind {
		case "RIGHT":
			joined.visible[i].expr = r
		case "FULL":
			joined.visible[i].expr = plan.Apply(plan.OpCoalesce, l, r).WithTyping(l.Typing)
		}
	}
	joined.visible = append(joined.visible, added...)
	return joined, on, nil
}

// qualified returns a column with its table's name, for EXPLAIN to tell the sides of USING apart.
func (n names) qualified(e *plan.Expr) *plan.Expr {
	for _, src := range n.sources {
		if i := slices.IndexFunc(src.columns, func(c column) bool { return c.expr == e }); i >= 0 {
			named := *e
			named.Source = &parser.ColumnRef{Table: parser.Name(src.name), Column: parser.Name(src.columns[i].name)}
			return &named
		}
	}
	return e
}

func joinTrees(kind string, left, right joinTree, on []*plan.Expr) joinTree {
	switch kind {
	case "RIGHT":
		return joinTrees("LEFT", right, left, on)
	case "FULL":
		return treeOf(&relation{slots: append(left.slots(), right.slots()...), nested: &left, full: &right, fullOn: on})
	case "LEFT":
		r := &relation{slots: right.slots(), nested: &right}
		if len(right.relations) == 1 && !right.relations[0].optional {
			r, on = right.relations[0], append(on, right.conditions...)
		}
		r.optional, r.on = true, on
		return joinTree{append(left.relations, r), left.conditions}
	default:
		return joinTree{append(left.relations, right.relations...), slices.Concat(left.conditions, right.conditions, on)}
	}
}
