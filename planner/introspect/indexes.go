package introspect

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// listedIndexes returns a table's indexes, oldest first. It includes a clustered key where SQLite would have
// an index for it. That takes the first free name or, under compat=sqlite, its turn among the constraints.
func (d Database) listedIndexes(table *catalog.Table) []*catalog.Index {
	if table.Rowid() >= 0 || table.Name == catalog.SequenceTable {
		return table.Indexes
	}
	constraints := constraintIndexes(table)
	place := constraints
	if d.Compat {
		place = KeyPlace(table)
	}
	indexes := slices.Insert(slices.Clone(table.Indexes), place, table.Rows)
	for i := place; i <= constraints; i++ {
		indexes[i] = new(*indexes[i])
		indexes[i].Name = fmt.Sprintf("sqlite_autoindex_%s_%d", table.Name, i+1)
	}
	return indexes
}

func constraintIndexes(table *catalog.Table) (count int) {
	for _, index := range table.Indexes {
		if index.Origin != catalog.OriginCreateIndex {
			count++
		}
	}
	return count
}

// KeyPlace returns how many of a table's indexes SQLite would have made before that of its clustered key, which is not its rowid.
func KeyPlace(table *catalog.Table) int {
	constraints := constraintIndexes(table)
	if constraints == 0 || hasIntegerKey(table) { // whose index SQLite makes last
		return constraints
	}
	return min(constraints, keysBeforePrimary(definitionOf(table)))
}

func hasIntegerKey(table *catalog.Table) bool {
	return len(table.Key) == 1 && catalog.SameName(table.Columns[table.Key[0].Column].Type, "INTEGER")
}

func keysBeforePrimary(definition *parser.CreateTable) (before int) {
	found := false
	parser.Visit(definition, func(key *parser.KeyConstraint) {
		if found = found || key.Primary; !found {
			before++
		}
	})
	return before
}

// withListedNames gives the indexes among the rows of sqlite_schema the names that the pragmas know them by.
func (d Database) withListedNames(rows [][]value.Value, in catalog.Scope) [][]value.Value {
	for _, row := range rows {
		index := d.Schema.Index(in, row[1].Text())
		if !d.Compat || row[0].Text() != "index" || index.Origin == catalog.OriginCreateIndex {
			continue
		}
		for _, listed := range d.listedIndexes(index.Table) {
			if listed.Space == index.Space {
				row[1] = value.Text(listed.Name)
			}
		}
	}
	return rows
}

func (d Database) indexList(in catalog.Scope, name string) (rows [][]value.Value, _ error) {
	table := d.table(in, name)
	if table == nil {
		return nil, nil
	}
	// SQLite lists them as it checks them: the newest first, but those that replace rows last.
	for _, replaces := range []bool{false, true} {
		for _, index := range slices.Backward(d.listedIndexes(table)) {
			if (index.OnConflict == catalog.ConflictReplace) == replaces {
				rows = append(rows, []value.Value{
					integer(len(rows)), value.Text(index.Name), value.Bool(index.Unique), value.Text(string(index.Origin)), value.Bool(index.Where != ""),
				})
			}
		}
	}
	return rows, nil
}

// listedIndex also takes the name of a table without a rowid for that of its key.
func (d Database) listedIndex(in catalog.Scope, name string) *catalog.Index {
	if index := d.Schema.Index(in, name); index != nil && index.Origin == catalog.OriginCreateIndex {
		return index
	}
	for _, table := range d.tables(in) {
		if catalog.SameName(table.Name, name) && table.Rowid() < 0 && table.Name != catalog.SequenceTable {
			return table.Rows
		}
		if prefix := "sqlite_autoindex_" + table.Name; len(name) < len(prefix) || !catalog.SameName(name[:len(prefix)], prefix) {
			continue
		}
		for _, index := range d.listedIndexes(table) {
			if catalog.SameName(index.Name, name) {
				return index
			}
		}
	}
	return nil
}

// What index_xinfo gives in place of a column's position.
const (
	rowidPosition      = -1
	expressionPosition = -2
)

func (d Database) indexInfo(in catalog.Scope, name string) (rows [][]value.Value, _ error) {
	all, err := d.indexXInfo(in, name)
	for _, row := range all {
		if isKey := row[len(row)-1].Int() == 1; isKey {
			rows = append(rows, row[:3])
		}
	}
	return rows, err
}

func (d Database) indexXInfo(in catalog.Scope, name string) (rows [][]value.Value, _ error) {
	index := d.listedIndex(in, name)
	if index == nil {
		return nil, nil
	}
	table := index.Table
	add := func(part catalog.KeyPart, collation string, isKey bool) {
		position, name := part.Column, value.Null
		if part.Expr != "" {
			position = expressionPosition
		} else if position != rowidPosition {
			name = value.Text(table.Columns[position].Name)
		}
		rows = append(rows, []value.Value{integer(len(rows)), integer(position), name, value.Bool(part.Desc), value.Text(collation), value.Bool(isKey)})
	}
	for i, part := range index.Parts {
		add(part, d.collationName(index, i), true)
	}
	// What follows is the rest of an entry: the row itself, or else what finds the row.
	switch {
	case table.Rowid() >= 0:
		add(catalog.KeyPart{Column: rowidPosition}, value.Binary.String(), false)
	case index.Space == table.ID:
		for i := range table.Columns {
			if !table.IsVirtual(i) && !slices.ContainsFunc(index.Parts, func(part catalog.KeyPart) bool { return part.Column == i }) {
				add(catalog.KeyPart{Column: i}, value.Binary.String(), false)
			}
		}
	default:
		for i, part := range table.Key {
			if !slices.ContainsFunc(index.Parts, part.SortsAs) {
				part.Desc = part.Desc && index.Origin == catalog.OriginCreateIndex
				add(part, d.collationName(table.Rows, i), false)
			}
		}
	}
	return rows, nil
}

// collationName returns the collation of an index's i-th part. Under compat=sqlite it is spelled as it was written.
func (d Database) collationName(index *catalog.Index, i int) string {
	part := index.Parts[i]
	name := part.Declared().String()
	if !d.Compat {
		return name
	}
	var written string
	see := func(terms []parser.OrderTerm) {
		if len(terms) != len(index.Parts) {
			return
		}
		if collate, ok := terms[i].Expr.(*parser.Collate); ok && catalog.SameName(string(collate.Collation), name) {
			written = cmp.Or(written, string(collate.Collation))
		}
	}
	if parsed, err := parser.Parse(cmp.Or(index.SQL, index.Table.SQL)); err == nil {
		parser.Visit(parsed.Statement, func(created *parser.CreateIndex) { see(created.Columns) })
		parser.Visit(parsed.Statement, func(key *parser.KeyConstraint) { see(key.Columns) })
	}
	if written == "" && part.Expr == "" && catalog.SameName(index.Table.Columns[part.Column].Collate, name) {
		return index.Table.Columns[part.Column].Collate
	}
	return cmp.Or(written, name)
}
