package planner

import (
	"errors"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// This file notes SQLite's words on the errors whose own message lacks something that SQLite's has.
// A session gives those words under compat=sqlite. Package sqlerr rewords all the others by their text.

// inSQLite notes the words of an error that has SQLite's general code.
func inSQLite(err error, format string, args ...any) error {
	return sqlerr.InSQLite(err, sqlerr.CodeError, fmt.Sprintf(format, args...))
}

// ifUnknown is inSQLite for the failure to find a name. It leaves any other error as it is.
func ifUnknown(err error, format string, args ...any) error {
	if _, unknown := errors.AsType[*sqlerr.UnknownNameError](err); unknown {
		return inSQLite(err, format, args...)
	}
	return err
}

// soughtIn notes the schema in which a table was not found, if the search was confined to one.
func soughtIn(err error, schema, table parser.Name) error {
	if schema == "" {
		return err
	}
	return ifUnknown(err, "no such table: %s.%s", string(schema), string(table))
}

// nameTaken refuses to give an object of one kind the name of an existing one.
func nameTaken(kind, existing, name string) error {
	err := fmt.Errorf("%s %s already exists", existing, name)
	switch {
	case kind == "index" && existing != "index":
		return inSQLite(err, "there is already a table named %s", name)
	case kind != "index" && existing == "index":
		return inSQLite(err, "there is already an index named %s", name)
	}
	return err
}

// termOutOfRange refuses the number n in the term at a position of an ORDER BY or a GROUP BY.
func termOutOfRange(clause string, position int, n int64, columns int) error {
	return inSQLite(fmt.Errorf("%s term %d is out of range: it should be between 1 and %d", clause, n, columns),
		"%s %s term out of range - should be between 1 and %d", humanize.Ordinal(position+1), clause, columns)
}

func keyKind(primary bool) string {
	if primary {
		return "PRIMARY KEY"
	}
	return "UNIQUE"
}

// untypedInStrict refuses a column whose type a STRICT table cannot have.
func untypedInStrict(table string, def parser.ColumnDef) error {
	err := fmt.Errorf("column %s of a STRICT table needs one of the types %s", def.Name, strings.Join(strictTypes, ", "))
	if def.Type == "" {
		return inSQLite(err, "missing datatype for %s.%s", table, string(def.Name))
	}
	return inSQLite(err, `unknown datatype for %s.%s: "%s"`, table, string(def.Name), def.Type)
}

// notConstant wraps the failure to bind a column's DEFAULT.
func notConstant(column string, cause error) error {
	err := fmt.Errorf("default value of column %s: %w", column, cause)
	if unknown, ok := errors.AsType[*sqlerr.UnknownNameError](cause); ok && unknown.Kind == "column" {
		return inSQLite(err, "default value of column [%s] is not constant", column)
	}
	return err
}

// termUnmatched refuses the term at a position of a compound query's ORDER BY.
func termUnmatched(position int, term parser.Expr) error {
	return inSQLite(fmt.Errorf("ORDER BY term %s does not match any column in the result", term),
		"%s ORDER BY term does not match any column in the result set", humanize.Ordinal(position+1))
}
