package executor

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// A selection turns an index's entries into rows, for a scan or a fetch, and spends as little as it can on
// the entries that a condition rejects. For SELECT email ... WHERE total > 500 AND status LIKE 'p%' it has three steps:
//
//  1. The comparison of total is made on the encoded record.
//  2. status is decoded as a borrowed value, and LIKE is tested on that.
//  3. The wanted columns are decoded. Their text is copied, unless the operator above takes borrowed values.
//
// So only the last step can allocate. A borrowed value is valid until the entry's cursor moves, and then
// must not even be read, so the selection takes such values out of the slots when its rows end.
type selection struct {
	index   *catalog.Index
	first   plan.Slot
	row     []value.Value // the slots from first on
	offered []int         // the columns that the plan has it decode

	terms    []*plan.Expr   // of the condition, or nil
	filter   *layout.Filter // for step 1, or nil
	operands []operand
	tested   *layout.Decoder // for step 2, or nil if the filter tests all the terms
	holds    test            // the terms of step 2

	columns []int           // that the operator above reads
	decoder *layout.Decoder // for step 3
	lends   bool            // the operator above takes borrowed values
	onLoan  bool            // the slots hold borrowed values
}

// An operand is the right side of one of the filter's comparisons.
type operand struct {
	comparison *value.Comparison
	value      eval
}

func (c *compiler) newSelection(index *catalog.Index, first plan.Slot, columns []int) selection {
	return selection{
		index: index, first: first, row: c.m.row(first, len(index.Table.Fields())),
		offered: columns, columns: columns, decoder: index.NewDecoder(columns),
	}
}

// isSelfContained reports whether expressions run no query, use no collation of the program's, and call no function that is
// volatile or must be called in order. Those keep nothing of a row, and give the same result
// on any goroutine at any time in the statement.
func isSelfContained(exprs ...*plan.Expr) bool {
	return !slices.ContainsFunc(exprs, func(e *plan.Expr) bool {
		return e != nil && (e.HasQuery || e.Volatile || e.Func != nil && e.Func.InOrder || !e.Rule.Collation.IsBuiltIn() ||
			!isSelfContained(e.Args...))
	})
}

func (s *selection) where(c *compiler, terms []*plan.Expr) bool {
	if s.terms != nil {
		return false
	}
	s.terms = terms
	var rest []*plan.Expr
	mayFail := false // an earlier term may, and a comparison that went before it could hide its error
	for _, term := range terms {
		mayFail = mayFail || hasErrors(term)
		if mayFail || !s.addComparison(c, term) {
			rest = append(rest, term)
		}
	}
	if len(rest) > 0 {
		reads := plan.SlotSet{}
		reads.AddAll(rest...)
		s.tested, s.holds = s.index.NewDecoder(s.among(func(slot plan.Slot) bool { return reads[slot] })), c.testAll(rest)
	}
	return true
}

// hasErrors reports whether a self-contained expression can fail.
func hasErrors(e *plan.Expr) bool {
	return e.Op == plan.OpCall || e.Op == plan.OpConcat || slices.ContainsFunc(e.Args, hasErrors)
}

// addComparison gives the filter a term, if that compares a column with a constant or a parameter.
func (s *selection) addComparison(c *compiler, term *plan.Expr) bool {
	if term.Op != plan.OpCompare {
		return false
	}
	column, cmp, other := term.Args[0], term.Cmp, term.Args[1]
	if column.Op != plan.OpSlot {
		column, cmp, other = other, cmp.Flipped(), column
	}
	position := int(column.Slot - s.first)
	if column.Op != plan.OpSlot || other.Op != plan.OpConst && other.Op != plan.OpParam || !slices.Contains(s.offered, position) {
		return false
	}
	comparison := &value.Comparison{
		Affinity: term.Rule.Affinity, Collation: term.Rule.Collation,
		Outcomes: outcomes[cmp], NullIsValue: cmp == plan.Is || cmp == plan.IsNot,
	}
	filter := s.filter
	if filter == nil {
		filter = &layout.Filter{}
	}
	if !s.index.AddComparison(filter, position, comparison) {
		return false
	}
	if s.filter == nil {
		c.m.forget = append(c.m.forget, s.unbind)
	}
	s.filter, s.operands = filter, append(s.operands, operand{comparison, c.eval(other)})
	return true
}

// among returns the offered columns whose slots are wanted.
func (s *selection) among(wanted func(plan.Slot) bool) []int {
	return slices.DeleteFunc(slices.Clone(s.offered), func(position int) bool { return !wanted(s.first + plan.Slot(position)) })
}

// lendOnly makes the rows hold borrowed values, and only those that go in these slots.
func (s *selection) lendOnly(reads []plan.Slot) {
	s.columns = s.among(func(slot plan.Slot) bool { return slices.Contains(reads, slot) })
	s.decoder, s.lends = s.index.NewDecoder(s.columns), true
}

// keysSuffice reports whether nothing is read of an entry, so that only its existence counts.
func (s *selection) keysSuffice() bool { return len(s.columns) == 0 && s.terms == nil }

// bind gives the filter the run's parameters.
func (s *selection) bind() {
	for _, o := range s.operands {
		o.comparison.SetOperand(o.value())
	}
}

// unbind lets go of the parameters, which a pooled run would otherwise keep alive.
func (s *selection) unbind() {
	for _, o := range s.operands {
		o.comparison.SetOperand(value.Null)
	}
}

// load reports whether an entry meets the condition, and if so leaves its row in the slots.
func (s *selection) load(m *machine, key, record []byte) bool {
	if s.filter != nil {
		if passes, err := s.filter.Passes(record); !m.check(err) || !passes {
			return false
		}
	}
	return s.decode(m, key, record)
}

// decode is load for an entry that has passed the filter.
func (s *selection) decode(m *machine, key, record []byte) bool {
	if s.tested != nil {
		if s.onLoan = true; !m.check(s.tested.Borrow(key, record, s.row)) || !s.holds() {
			return false
		}
	}
	if s.onLoan = s.lends; s.lends {
		return m.check(s.decoder.Borrow(key, record, s.row))
	}
	return m.check(s.decoder.Decode(key, record, s.row))
}

// endLoan takes any borrowed values out of the slots.
func (s *selection) endLoan() {
	if s.onLoan {
		for _, position := range s.offered {
			s.row[position] = value.Null
		}
		s.onLoan = false
	}
}
