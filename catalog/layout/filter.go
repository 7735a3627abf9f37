package layout

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A Filter compares columns where they lie in an index's records. It walks a record once, decodes only the
// fields that it compares, and stops at the first comparison that fails. No comparison has an error or an
// effect, so their order makes no difference.
type Filter struct {
	tests []columnTest // by rising id
}

type columnTest struct {
	column     *Column
	comparison *value.Comparison
}

// AddComparison makes f also demand a comparison of the column at a position. It reports false, and adds
// nothing, unless the index keeps that column only in its records.
func (x *Keys) AddComparison(f *Filter, position int, comparison *value.Comparison) bool {
	at := slices.IndexFunc(x.shape.Columns, func(c Column) bool { return c.Position == position })
	if at < 0 || x.shape.Columns[at].part >= 0 {
		return false
	}
	f.tests = append(f.tests, columnTest{&x.shape.Columns[at], comparison})
	slices.SortStableFunc(f.tests, func(a, b columnTest) int { return a.column.ID - b.column.ID })
	return true
}

// Passes reports whether all the comparisons hold for a record.
func (f *Filter) Passes(record []byte) (bool, error) {
	fields := value.NewRecord(record)
	var column *Column
	var v value.Value
	for _, test := range f.tests {
		if test.column != column {
			var found bool
			column = test.column
			if v, found = fields.Borrow(column.ID); !found {
				v = column.Missing
			}
		}
		if !test.comparison.Holds(v) {
			return false, fields.Err()
		}
	}
	return true, fields.Err()
}

// Skip returns the number of entries before the first that passes or cannot be read.
func (f *Filter) Skip(entries []kv.Pair) (int, error) {
	for i := range entries {
		if passes, err := f.Passes(entries[i].Value); passes || err != nil {
			return i, err
		}
	}
	return len(entries), nil
}
