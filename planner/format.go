package planner

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/parser"
)

// This file finds the definitions whose SQL release 1 does not understand.
//
// It could not write to a table whose CHECK calls jsonb(), and its ALTER TABLE would pass over a view that calls
// median(), and so leave that naming a column that is gone. The catalog parses no SQL, so the planner marks such a
// definition, and storing the mark raises the database's format version. The lists here never change.

const release1Functions = `
	abs acos acosh asin asinh atan atan2 atanh avg ceil ceiling changes char coalesce concat concat_ws cos cosh count
	cume_dist current_date current_time current_timestamp date datetime degrees dense_rank exp first_value floor format
	glob group_concat hex if ifnull iif instr json json_array json_array_insert json_array_length json_each json_extract
	json_group_array json_group_object json_insert json_object json_patch json_pretty json_quote json_remove
	json_replace json_set json_tree json_type json_valid julianday lag last_insert_rowid last_value lead length like
	likelihood likely ln log log10 log2 lower ltrim max min mod nth_value ntile nullif octet_length percent_rank pi pow
	power printf quote radians random randomblob rank replace round row_number rtrim sign sin sinh sqlite_version sqrt
	strftime string_agg substr substring sum tan tanh time timediff total total_changes trim trunc typeof unhex unicode
	unistr unistr_quote unixepoch unlikely upper zeroblob zrank -> ->>`

const release1Collations = "binary nocase rtrim"

// isNewerSQL reports whether a definition uses something that release 1 lacks. The functions that a
// program registers do not count, since it can register them there too.
func (p *planner) isNewerSQL(definition parser.Statement, text string) bool {
	newer := parser.HasNewerSyntax(text)
	listed := func(list, name string) bool { return slices.Contains(strings.Fields(list), name) }
	checkFunction := func(called parser.Name) {
		name := catalog.FoldName(string(called))
		newer = newer || !listed(release1Functions, name) && IsBuiltIn(name) && !slices.Contains(p.Functions.Names(), name)
	}
	checkCollation := func(name parser.Name) {
		newer = newer || name != "" && !listed(release1Collations, catalog.FoldName(string(name)))
	}
	parser.Visit(definition, func(call *parser.Call) { checkFunction(call.Name) })
	parser.Visit(definition, func(source *parser.Source) {
		if source.IsCall {
			checkFunction(source.Table.Name)
		}
	})
	parser.Visit(definition, func(e *parser.Collate) { checkCollation(e.Collation) })
	parser.Visit(definition, func(c *parser.Constraint) { checkCollation(c.Collate) })
	return newer
}

// namesMoreThanColumns reports whether an index has the rowid or a string in double quotes. Release 1 could not even read its table.
func namesMoreThanColumns(index *parser.CreateIndex, table *catalog.Table) (more bool) {
	parser.Visit(index, func(ref *parser.ColumnRef) {
		_, isTruth := truthWord(ref)
		more = more || table.Column(string(ref.Column)) < 0 && !isTruth
	})
	return more
}

// hasQuotedIntegerKey reports whether the key's type is written "INTEGER". Release 1's ALTER TABLE would make it an ordinary key.
func hasQuotedIntegerKey(table *catalog.Table, s *parser.CreateTable) bool {
	key := table.IntegerKey()
	return key >= 0 && s.Columns[key].UnquotedType() != s.Columns[key].Type
}
