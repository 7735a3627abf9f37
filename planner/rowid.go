package planner

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// In SQLite every table has a rowid unless it says WITHOUT ROWID, and so has one made under compat=sqlite.
// By Sett's own rules, a table is stored in the order of its key, and has no rowid unless that is an INTEGER
// PRIMARY KEY. Left to the usual lookup, the name would then mean an outer query's rowid or, in double
// quotes, a string, and this would delete every row:
//
//	DELETE FROM t WHERE "rowid" IN (SELECT "rowid" FROM t LIMIT 1)
//
// So over such a table, and over a view or a subquery, the name is an error, unless a column or a result has been given it.

func isRowidName(name string) bool {
	return slices.Contains([]string{"rowid", "oid", "_rowid_"}, catalog.FoldName(name))
}

// checkRowid refuses a name of the rowid that means nothing in the table.
func checkRowid(table *catalog.Table, name parser.Name) error {
	if !isRowidName(string(name)) || table.Rowid() >= 0 || table.Column(string(name)) >= 0 {
		return nil
	}
	return sqlerr.NoSuch("column", fmt.Sprint(name), "table "+table.Name+" is stored by its primary key and has no rowid: use the key, or declare the table HEAP")
}

// checkRowidsIn applies checkRowid to each name in a new part of a table's definition.
func checkRowidsIn(table *catalog.Table, part *parser.CreateTable) (err error) {
	parser.Visit(part, func(ref *parser.ColumnRef) {
		if err == nil {
			err = checkRowid(table, ref.Column)
		}
	})
	return err
}

// checkRowid refuses a name that would be the rowid of one of the scope's tables, if that had one.
func (s *scope) checkRowid(ref *parser.ColumnRef) error {
	if s.stored == checkClause && ref.Table == "" && ref.Quote == '"' {
		// Release 1 took this for a string, and the tables that it made must still take rows.
		// A new CHECK has been through checkRowidsIn.
		return nil
	}
	for _, src := range s.sources {
		switch {
		case !src.answersTo(ref):
		case src.table != nil:
			if err := checkRowid(src.table, ref.Column); err != nil {
				return err
			}
		case isRowidName(string(ref.Column)):
			return fmt.Errorf("no such column: %s (a view, a subquery or a function has no rowid: select it there, from a HEAP table)", ref.Column)
		}
	}
	return nil
}
