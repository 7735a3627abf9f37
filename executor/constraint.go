package executor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// This file checks what concerns a row alone, before it is written: NOT NULL, types and CHECK. unique.go then checks its keys.
//
// A failure is resolved by the statement's conflict action, or else by the constraint's. INSERT OR IGNORE
// skips the row, for example, and OR REPLACE gives a NULL its column's default.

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
