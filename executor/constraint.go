package executor

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file checks a row before it is written.
//
// conform checks what concerns the row alone: NOT NULL, types and CHECK. makeRoom then looks the row up in
// each unique index, in the transaction's latest state, so that two rows of one statement conflict too.
//
// A failure is resolved by the statement's conflict action, or else by the constraint's. INSERT OR IGNORE
// skips the row, for example, and OR REPLACE deletes the rows in its way. The indexes that replace are
// tried last, so that no row is deleted for the sake of one that another index then refuses.

// refuse fails the statement, unless the conflict is to be ignored.
func (m *machine) refuse(resolution catalog.ConflictAction, err error) {
	if resolution != catalog.ConflictIgnore && m.err == nil {
		m.resolution, m.err = resolution, err
	}
}

func (w *writer) refuse(resolution catalog.ConflictAction, kind, constraint, detail string) {
	w.m.refuse(resolution, &sqlerr.ConstraintError{Kind: kind, Table: w.table.Name, Constraint: constraint, Detail: detail})
}

// conform gives each value its column's affinity, computes the generated columns, and reports
// whether the row meets the constraints that concern it alone. or is the statement's resolution.
func (w *writer) conform(row []value.Value, or catalog.ConflictAction) bool {
	return w.conformValues(row, or) && w.checkTypes(row) && w.meetsChecks(row, or)
}

// conformBeforeKeys is conform for a row that goes on to makeRoom, where it is to take old's place.
func (w *writer) conformBeforeKeys(old, row []value.Value, or catalog.ConflictAction) bool {
	if !w.conformValues(row, or) {
		return false
	}
	if i := w.mistyped(row); i >= 0 && !w.clashesBeforeTypes(old, row, or) {
		w.refuseType(i, row[i])
		return false
	}
	return w.meetsChecks(row, or)
}

// conformValues is the part of conform that concerns each value alone, but for its type.
func (w *writer) conformValues(row []value.Value, or catalog.ConflictAction) bool {
	if w.generate(row); w.generated != nil && !w.checkTypesForGenerating(row) {
		return false
	}
	fields := w.table.Fields()
	for i := range fields {
		column := &fields[i]
		if row[i].IsNull() && column.NotNull && !column.IsGenerated() {
			resolution := cmp.Or(or, column.NullOnConflict)
			if resolution == catalog.ConflictReplace {
				row[i] = w.defaults[i]()
				w.generate(row)
			}
			if row[i].IsNull() {
				w.refuseNull(resolution, i)
				return false
			}
		}
		row[i] = column.Affinity.Apply(row[i])
	}
	return w.generated == nil || w.checkGeneratedNulls(row, or)
}

func (w *writer) meetsChecks(row []value.Value, or catalog.ConflictAction) bool {
	if i := w.failedCheck(row); i >= 0 {
		check := w.target.Checks[i]
		w.refuse(or, "CHECK", check.Name, describeValues(w.table, row, check.Columns))
		return false
	}
	return w.m.err == nil
}

// checkTypes reports whether each column can hold its value, which has been given its affinity.
func (w *writer) checkTypes(row []value.Value) bool {
	i := w.mistyped(row)
	if i >= 0 {
		w.refuseType(i, row[i])
	}
	return i < 0
}

// checkIntegerKeys reports whether the rowid and the INTEGER PRIMARY KEY are integers. It comes
// before all other checks, and no conflict action excuses its failure.
func (w *writer) checkIntegerKeys(row []value.Value) bool {
	for _, i := range [2]int{w.integerKey, len(w.table.Columns)} {
		switch {
		case i < 0 || i == len(row) || row[i].Kind() == value.KindInt:
		case row[i].IsNull():
			refusal := &sqlerr.ConstraintError{Kind: "NOT NULL", Table: w.table.Name, Constraint: w.qualified(i), Detail: nameOf(w.table, i) + " is NULL"}
			w.m.refuse(catalog.ConflictAbort, w.mistypedInSQLite(refusal, i, row[i]))
			return false
		case value.AffinityInteger.Apply(row[i]).Kind() != value.KindInt:
			w.refuseType(i, value.AffinityInteger.Apply(row[i]))
			return false
		}
	}
	return true
}

var storedKinds = map[value.Affinity]value.Kind{
	value.AffinityInteger: value.KindInt, value.AffinityReal: value.KindReal,
	value.AffinityText: value.KindText, value.AffinityBlob: value.KindBlob,
}

// mistyped returns the position of a value that its column cannot hold, or -1.
func (w *writer) mistyped(row []value.Value) int {
	for i, v := range row {
		if (w.table.Strict || i == w.integerKey || i >= len(w.table.Columns)) && !holds(&w.table.Fields()[i], v) {
			return i
		}
	}
	return -1
}

// holds reports whether a column whose type is enforced can hold a value.
func holds(column *catalog.Column, v value.Value) bool {
	return v.IsNull() || v.Kind() == storedKinds[column.Affinity] || strings.EqualFold(column.Type, "ANY")
}

// failedCheck returns the position of a CHECK that the row makes false, or -1.
func (w *writer) failedCheck(row []value.Value) int {
	if len(w.checks) > 0 {
		w.expose(row)
	}
	return slices.IndexFunc(w.checks, func(check eval) bool { return not(check()).Truth() })
}

// expose puts a row where checks and RETURNING read it.
func (w *writer) expose(row []value.Value) { copy(w.m.row(w.target.Row, len(row)), row) }

func (w *writer) refuseNull(resolution catalog.ConflictAction, column int) {
	var refusal error = &sqlerr.ConstraintError{Kind: "NOT NULL", Table: w.table.Name, Constraint: w.qualified(column), Detail: w.table.Fields()[column].Name + " is NULL"}
	if column == w.table.Rowid() {
		refusal = w.mistypedInSQLite(refusal, column, value.Null)
	}
	w.m.refuse(resolution, refusal)
}

func (w *writer) refuseType(column int, v value.Value) {
	detail := fmt.Sprintf("datatype mismatch: cannot store %s value %s in %s column", strings.ToUpper(v.Kind().String()), brief(v), w.table.Fields()[column].Type)
	refusal := &sqlerr.ConstraintError{Kind: "TYPE", Table: w.table.Name, Constraint: w.qualified(column), Detail: detail}
	w.m.refuse(catalog.ConflictDefault, w.mistypedInSQLite(refusal, column, v))
}

func (w *writer) qualified(column int) string {
	return w.table.Name + "." + w.table.Fields()[column].Name
}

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
	if !w.m.check(index.NewRowDecoder().Decode(key, record, held)) {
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
	for round := range replaceByKey + 1 {
		for i := range w.indexes {
			index := w.inCheckingOrder(i)
			if index.IsCollated() && !w.m.hasCollations(index.Index) {
				return false, replaced
			}
			if !index.Unique || w.roundOf(index, or) != round || newKey && index.HoldsRows() {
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
	return cmp.Or(or, rowids.OnConflict) != catalog.ConflictReplace &&
		!slices.ContainsFunc(w.target.Checks, concerned) && w.conflicting(rowids, old, row) != nil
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

// nameOf returns the name of a row's value, or the expression that follows the row at that position.
func nameOf(table *catalog.Table, position int) string {
	if fields := table.Fields(); position >= len(fields) {
		return table.Expressions[position-len(fields)]
	}
	return table.Fields()[position].Name
}

func describeValues(table *catalog.Table, row []value.Value, columns []int) string {
	texts := make([]string, len(columns))
	for i, column := range columns {
		texts[i] = nameOf(table, column) + " = " + brief(row[column])
	}
	return strings.Join(texts, ", ")
}

// brief returns a value as a literal, cut short if it is long.
func brief(v value.Value) string {
	const longest = 60
	switch text := v.Text(); {
	case len(text) <= longest:
		return v.SQL()
	case v.Kind() == value.KindBlob:
		return value.Blob(text[:longest/2]).SQL() + "..."
	default:
		return value.Text(strings.ToValidUTF8(text[:longest], "")).SQL() + "..."
	}
}
