package executor

import (
	"errors"
	"fmt"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// SQLite tells apart some refusals that have one Kind in Sett. This file notes its
// code and words for those, which a session gives in place of Sett's under compat=sqlite.

// duplicateInSQLite notes which kind of key was taken, and names it by its columns.
func duplicateInSQLite(refusal error, index *catalog.Index) error {
	table, code := index.Table, sqlerr.CodeConstraintUnique
	if index.HoldsRows() && table.IsHeap() {
		code = sqlerr.CodeConstraintRowid
	} else if index.Origin == catalog.OriginPrimaryKey {
		code = sqlerr.CodeConstraintPrimaryKey
	}
	if index.HasExpressions() {
		return sqlerr.InSQLite(refusal, code, "UNIQUE constraint failed: index "+value.Text(index.Name).SQL())
	}
	columns := make([]string, len(index.Parts))
	for i, part := range index.Parts {
		columns[i] = table.Name + "." + nameOf(table, part.Column)
	}
	return sqlerr.InSQLite(refusal, code, "UNIQUE constraint failed: "+strings.Join(columns, ", "))
}

// mistypedInSQLite tells a rowid that is no integer from a value that a STRICT table refuses.
func (w *writer) mistypedInSQLite(refusal error, column int, v value.Value) error {
	if column == w.table.Rowid() || column == w.integerKey {
		return sqlerr.InSQLite(refusal, sqlerr.CodeMismatch, "")
	}
	kind := strings.ToUpper(v.Kind().String())
	if v.Kind() == value.KindInt {
		kind = "INT"
	}
	return sqlerr.InSQLite(refusal, sqlerr.CodeConstraintDataType,
		fmt.Sprintf("cannot store %s value in %s column %s", kind, strings.ToUpper(w.table.Fields()[column].Type), w.qualified(column)))
}

// restrictedInSQLite notes the code of a trigger, since SQLite enforces RESTRICT with one.
func restrictedInSQLite(refusal error) error {
	return sqlerr.InSQLite(refusal, sqlerr.CodeConstraintTrigger, "FOREIGN KEY constraint failed")
}

// addedColumnInSQLite notes that ADD COLUMN has only a general code for a row that cannot take the column.
func addedColumnInSQLite(err error, column *catalog.Column) error {
	switch refusal, _ := errors.AsType[*sqlerr.ConstraintError](err); {
	case refusal == nil:
		return err
	case refusal.Kind == "NOT NULL" && !column.Virtual:
		return sqlerr.InSQLite(err, sqlerr.CodeError, "Cannot add a NOT NULL column with default value NULL")
	case refusal.Kind == "TYPE" && column.Virtual:
		return sqlerr.InSQLite(err, sqlerr.CodeConstraint, "constraint failed")
	case refusal.Kind == "TYPE":
		return sqlerr.InSQLite(err, sqlerr.CodeError, "type mismatch on DEFAULT")
	default:
		return sqlerr.InSQLite(err, sqlerr.CodeError, refusal.Kind+" constraint failed")
	}
}
