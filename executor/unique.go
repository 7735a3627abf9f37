package executor

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file keeps keys unique.
//
// makeRoom looks a new row up in each unique index, in the transaction's latest state, so that two rows of one
// statement conflict too. Under REPLACE it deletes the rows in the way. The indexes that replace are
// tried last, so that no row is deleted for the sake of one that another index then refuses.

// conflicting returns the row, other than old, that has row's values in a unique index, or nil.
func (w *writer) conflicting(index *indexer, old, row []value.Value) []value.Value {
	if !index.encodeKey(&w.after, row) || !w.after.Exclusive ||
		index.encodeKey(&w.before, old) && bytes.Equal(index.Suffix(w.before.Key), index.Suffix(w.after.Key)) {
		return nil
	}
	key := w.after.Key
	var record []byte
	var found bool
	switch {
	case index.IsCollated():
		var own []byte
		if index.encodeKey(&w.before, old) {
			own = w.before.Key
		}
		var entry layout.Entry
		entry, found = w.m.findCollated(index.Index, index.complete(row), own)
		key, record = entry.Key, entry.Record
	case index.Local && !w.table.HasPartitionKey(index.Parts): // a rowid, which any partition may have
		record, found = w.m.lookUp(index.Reader(w.m.Tx, nil), key)
	default:
		record, found = w.m.get(w.m.Tx, key)
	}
	if !found {
		return nil
	}
	held := make([]value.Value, len(row))
	if !w.m.check(index.rowDecoder().Decode(key, record, held)) {
		return nil
	}
	if index.HoldsRows() {
		return w.virtual.fill(held)
	}
	conflicting := w.reload(held)
	if conflicting == nil {
		w.m.check(errNoRow(w.table))
	}
	return conflicting
}

// makeRoom reports whether row can take old's place without a clash in any unique
// index, once the rows that it is to replace are gone. Nothing is replaced for a row that is refused.
func (w *writer) makeRoom(old, row []value.Value, or catalog.ConflictAction, newKey bool) (ok, replaced bool) {
	// The first round learns which later ones are needed.
	for round, lastRound := refuseDuplicates, refuseDuplicates; round <= lastRound; round++ {
		for i := range w.indexes {
			index := w.inCheckingOrder(i)
			if index.IsCollated() && !w.m.hasCollations(index.Index) {
				return false, replaced
			}
			if !index.Unique || newKey && index.HoldsRows() {
				continue
			}
			if own := w.roundOf(index, or); own != round {
				lastRound = max(lastRound, own)
				continue
			}
			switch conflicting := w.conflicting(index, old, row); {
			case conflicting == nil:
			case round != refuseDuplicates:
				w.m.changedOthers, replaced = true, true
				w.remove(conflicting, w.target.ReplaceTriggers)
			default:
				w.m.refuseDuplicate(cmp.Or(or, index.OnConflict), index, row)
				return false, replaced
			}
		}
	}
	return w.m.err == nil, replaced
}

// The rounds in which makeRoom tries the unique indexes. They are SQLite's, whose order a DELETE trigger can see.
const (
	refuseDuplicates = iota
	replaceDuplicates
	replaceByKey // an INTEGER PRIMARY KEY ON CONFLICT REPLACE
)

func (w *writer) roundOf(index *indexer, or catalog.ConflictAction) int {
	switch {
	case cmp.Or(or, index.OnConflict) != catalog.ConflictReplace:
		return refuseDuplicates
	case or == catalog.ConflictDefault && w.integerKey >= 0 && index.HoldsRows():
		return replaceByKey
	}
	return replaceDuplicates
}

// stillHasRoom follows a replacement. Triggers may have kept a row that was in the way, or put another there, which is an error.
func (w *writer) stillHasRoom(old, row []value.Value) bool {
	if !w.m.fired {
		return true
	}
	ok, _ := w.makeRoom(old, row, catalog.ConflictAbort, false)
	return ok
}

func (w *writer) inCheckingOrder(i int) *indexer { return w.indexes[w.target.CheckOrder[i]] }

// clashesBeforeTypes reports whether a row with a value of the wrong type is dealt with as a duplicate instead. SQLite
// checks the types only when it first needs them: for a generated column, for a CHECK that the change concerns,
// or for an index. So a clash of rowids that is not resolved by replacing comes before that.
func (w *writer) clashesBeforeTypes(old, row []value.Value, or catalog.ConflictAction) bool {
	if !w.target.RowidBeforeTypes {
		return false
	}
	concerned := func(check plan.Check) bool {
		return old == nil || slices.ContainsFunc(check.Columns, func(i int) bool { return !value.Identical(old[i], row[i]) })
	}
	rowids := w.inCheckingOrder(0)
	if cmp.Or(or, rowids.OnConflict) == catalog.ConflictReplace || slices.ContainsFunc(w.target.Checks, concerned) {
		return false
	}
	rival := w.conflicting(rowids, old, row)
	return rival != nil && !w.m.hasExpired(w.table, rival)
}

func (m *machine) refuseDuplicate(resolution catalog.ConflictAction, index *indexer, row []value.Value) {
	if resolution == catalog.ConflictIgnore {
		return
	}
	table := index.Table
	var columns []int
	var names []string
	for _, part := range index.Parts {
		columns, names = append(columns, part.Column), append(names, cmp.Or(part.Expr, table.Name+"."+nameOf(table, part.Column)))
	}
	constraint := strings.Join(names, ", ")
	if index.Origin == catalog.OriginCreateIndex {
		constraint += " (index " + index.Name + ")"
	}
	m.refuse(resolution, duplicateInSQLite(&sqlerr.ConstraintError{
		Kind: "UNIQUE", Table: table.Name, Constraint: cmp.Or(index.Constraint, constraint),
		Detail: describeValues(table, index.complete(row), columns) + " is taken",
	}, index.Index))
}
