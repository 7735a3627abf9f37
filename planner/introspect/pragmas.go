package introspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
)

// A schemaPragma describes the named table or index, as the pragma of SQLite does.
type schemaPragma struct {
	columns []string
	rows    func(d Database, name string) ([][]value.Value, error)
}

var (
	tableXInfo = schemaPragma{[]string{"cid", "name", "type", "notnull", "dflt_value", "pk", "hidden"}, Database.tableInfo}
	indexXInfo = schemaPragma{[]string{"seqno", "cid", "name", "desc", "coll", "key"}, Database.indexInfo}
)

var schemaPragmas = map[string]schemaPragma{
	"table_xinfo": tableXInfo, "table_info": tableXInfo.upTo("pk"),
	"index_xinfo": indexXInfo, "index_info": indexXInfo.upTo("name"),
	"database_list":    {[]string{"seq", "name", "file"}, Database.databaseList},
	"table_list":       {[]string{"schema", "name", "type", "ncol", "wr", "strict"}, Database.tableList},
	"index_list":       {[]string{"seq", "name", "unique", "origin", "partial"}, Database.indexList},
	"foreign_key_list": {[]string{"id", "seq", "table", "from", "to", "on_update", "on_delete", "match"}, Database.foreignKeyList},
}

// HasPragma reports whether a pragma, named in lower case, describes the schema. Its rows are those of the table pragma_<name>.
func HasPragma(name string) bool { return schemaPragmas[name].rows != nil }

// Pragmas lists those pragmas.
func Pragmas() []string { return slices.Collect(maps.Keys(schemaPragmas)) }

// upTo leaves out the columns after last.
func (s schemaPragma) upTo(last string) schemaPragma {
	width := slices.Index(s.columns, last) + 1
	return schemaPragma{s.columns[:width], func(d Database, name string) ([][]value.Value, error) {
		rows, err := s.rows(d, name)
		for i := range rows {
			rows[i] = rows[i][:width]
		}
		return rows, err
	}}
}

func (d Database) databaseList(string) ([][]value.Value, error) {
	return [][]value.Value{{integer(0), value.Text("main"), value.Text(d.Path)}}, nil
}

func (d Database) tableList(only string) (rows [][]value.Value, _ error) {
	for _, in := range []catalog.Scope{catalog.Main, catalog.Temp} {
		schema := value.Text("main")
		if in == catalog.Temp {
			schema = value.Text("temp")
		}
		for _, object := range Objects(d.Schema, in) {
			kind, name := object[0], object[1]
			if kind.Text() != "table" && kind.Text() != "view" || only != "" && !catalog.SameName(only, name.Text()) {
				continue
			}
			row := []value.Value{schema, name, kind, integer(0), integer(0), integer(0)}
			if table := d.Schema.Table(in, name.Text()); table != nil {
				row[3], row[4], row[5] = integer(len(table.Columns)), value.Bool(table.Rowid() < 0), value.Bool(table.Strict)
			} else if columns, err := d.tableInfo(name.Text()); err == nil { // a broken view has none
				row[3] = integer(len(columns))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (d Database) tableInfo(name string) (rows [][]value.Value, _ error) {
	add := func(name, declared string, notNull bool, initial string, place int) {
		rows = append(rows, []value.Value{
			integer(len(rows)), value.Text(name), value.Text(declared), value.Bool(notNull), textOrNull(initial), integer(place), integer(0),
		})
	}
	if view := d.Schema.View(catalog.Anywhere, name); view != nil {
		columns, err := d.ViewColumns(view)
		for _, c := range columns {
			add(c.Name, c.Type, false, "", 0)
		}
		return rows, err
	}
	table := d.Schema.Table(catalog.Anywhere, name)
	if table == nil {
		return nil, nil
	}
	var key []catalog.KeyPart
	if index := table.PrimaryKey(); index != nil {
		key = index.Parts
	}
	for i, c := range table.Columns {
		add(c.Name, c.Type, c.NotNull, c.Default, 1+slices.IndexFunc(key, func(part catalog.KeyPart) bool { return part.Column == i }))
	}
	return rows, nil
}

// listedIndexes includes a clustered key where SQLite would have an index for it, under the first free name.
func listedIndexes(table *catalog.Table) []*catalog.Index {
	if table.Rowid() >= 0 {
		return table.Indexes
	}
	key, constraints := *table.Rows, 0
	for _, index := range table.Indexes {
		if index.Origin != catalog.OriginCreateIndex {
			constraints++
		}
	}
	key.Name = fmt.Sprintf("sqlite_autoindex_%s_%d", table.Name, constraints+1)
	return slices.Insert(slices.Clone(table.Indexes), constraints, &key)
}

func (d Database) indexList(name string) (rows [][]value.Value, _ error) {
	if table := d.Schema.Table(catalog.Anywhere, name); table != nil {
		for _, index := range slices.Backward(listedIndexes(table)) {
			rows = append(rows, []value.Value{
				integer(len(rows)), value.Text(index.Name), value.Bool(index.Unique), value.Text(string(index.Origin)), value.Bool(index.Where != ""),
			})
		}
	}
	return rows, nil
}

func (d Database) listedIndex(name string) *catalog.Index {
	if index := d.Schema.Index(catalog.Anywhere, name); index != nil {
		return index
	}
	for _, table := range d.Schema.Tables() {
		for _, index := range listedIndexes(table) {
			if catalog.SameName(index.Name, name) {
				return index
			}
		}
	}
	return nil
}

func (d Database) indexInfo(name string) (rows [][]value.Value, _ error) {
	if index := d.listedIndex(name); index != nil {
		for i, part := range index.Parts {
			const expression = -2
			row := []value.Value{integer(i), integer(expression), value.Null, value.Bool(part.Desc), value.Text(part.Collation.String()), integer(1)}
			if part.Expr == "" {
				row[1], row[2] = integer(part.Column), value.Text(index.Table.Columns[part.Column].Name)
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (d Database) foreignKeyList(name string) (rows [][]value.Value, _ error) {
	table := d.Schema.Table(catalog.Anywhere, name)
	if table == nil {
		return nil, nil
	}
	for i, key := range slices.Backward(table.ForeignKeys) {
		for seq, column := range key.Columns {
			to := value.Null
			if len(key.ParentColumns) > 0 {
				to = value.Text(key.ParentColumns[seq])
			}
			rows = append(rows, []value.Value{
				integer(len(table.ForeignKeys) - 1 - i), integer(seq), value.Text(key.Parent), value.Text(table.Columns[column].Name), to,
				value.Text(string(cmp.Or(key.OnUpdate, catalog.NoAction))), value.Text(string(cmp.Or(key.OnDelete, catalog.NoAction))), value.Text("NONE"),
			})
		}
	}
	return rows, nil
}
