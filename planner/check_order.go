package planner

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/planner/introspect"
)

// checkOrder returns the positions of a table's AllIndexes in the order in which a new row is looked for in them.
// That decides the error, and the conflict action, for a row that clashes in two keys.
//
// SQLite tries the rowid, and then the newest index first. It leaves the indexes declared ON CONFLICT REPLACE to the
// last, even if the statement has an action of its own. A clustered key that is no rowid is just
// another index to it. Without compat=sqlite, that key comes first all the same.
func (p *planner) checkOrder(table *catalog.Table) []int {
	first, order := []int{0}, make([]int, len(table.Indexes))
	for i := range order {
		order[i] = len(order) - i
	}
	switch {
	case p.Compat && table.Rowid() < 0:
		first, order = nil, slices.Insert(order, len(order)-introspect.KeyPlace(table), 0)
	case p.Compat && table.IsHeap() && table.IntegerKey() >= 0: // which SQLite would have made the rowid
		key := 1 + slices.Index(table.Indexes, table.PrimaryKey())
		first, order = []int{key, 0}, slices.DeleteFunc(order, func(i int) bool { return i == key })
	}
	var last []int
	for _, i := range order {
		if table.AllIndexes()[i].OnConflict == catalog.ConflictReplace {
			last = append(last, i)
		} else {
			first = append(first, i)
		}
	}
	return append(first, last...)
}
