package introspect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// A schemaPragma describes the named table or index, as the pragma of SQLite does.
type schemaPragma struct {
	columns []string
	rows    func(d Database, in catalog.Scope, name string) ([][]value.Value, error)
}

var schemaPragmas = map[string]schemaPragma{
	"table_info":       {[]string{"cid", "name", "type", "notnull", "dflt_value", "pk"}, Database.tableInfo},
	"table_xinfo":      {[]string{"cid", "name", "type", "notnull", "dflt_value", "pk", "hidden"}, Database.tableXInfo},
	"index_info":       {[]string{"seqno", "cid", "name"}, Database.indexInfo},
	"index_xinfo":      {[]string{"seqno", "cid", "name", "desc", "coll", "key"}, Database.indexXInfo},
	"index_list":       {[]string{"seq", "name", "unique", "origin", "partial"}, Database.indexList},
	"foreign_key_list": {[]string{"id", "seq", "table", "from", "to", "on_update", "on_delete", "match"}, Database.foreignKeyList},
	"table_list":       {[]string{"schema", "name", "type", "ncol", "wr", "strict"}, Database.tableList},
	"database_list":    {[]string{"seq", "name", "file"}, Database.databaseList},
}

// Pragmas lists the pragmas that describe the schema.
func Pragmas() []string { return slices.Collect(maps.Keys(schemaPragmas)) }

// Pragma returns the table of a pragma that describes the schema, or nil. The name must be in lower case. The
// table's arguments are an object's name and its database's, and either may be NULL or left out.
//
// The table's last columns, whose number Pragma also returns, are hidden from *. They repeat the arguments,
// so that WHERE arg = 't' can take the place of one: if a query reads them and names no object, the table describes every object.
func Pragma(name string, open func() Database) (_ *function.Table, hidden int) {
	pragma, ok := schemaPragmas[name]
	if !ok {
		return nil, 0
	}
	isList := name == "table_list" || name == "database_list"
	table := &function.Table{Name: "pragma_" + name, Columns: pragma.columns}
	if !isList {
		table.Columns = slices.Concat(pragma.columns, []string{"arg", "schema"})
	}
	table.Rows = func(args []value.Value) (rows [][]value.Value, err error) {
		d, given := open(), [2]value.Value{}
		copy(given[:], args)
		in, err := scopeNamed(given[1])
		switch {
		case err != nil:
			return nil, err
		case !d.Compat:
			in = catalog.Anywhere
		}
		switch {
		case isList:
			return pragma.rows(d, in, given[0].Text())
		case !given[0].IsNull():
			return d.describe(pragma, in, given[0].Text())
		case d.ReadsHidden:
			return d.describeAll(pragma, in)
		}
		return nil, nil
	}
	return table, len(table.Columns) - len(pragma.columns)
}

// describe returns a pragma's rows for one object, with the hidden columns.
func (d Database) describe(pragma schemaPragma, in catalog.Scope, name string) ([][]value.Value, error) {
	rows, err := pragma.rows(d, in, name)
	if in == catalog.Anywhere && (d.Schema.Table(catalog.Temp, name) != nil || d.Schema.View(catalog.Temp, name) != nil || d.Schema.Index(catalog.Temp, name) != nil) {
		in = catalog.Temp
	}
	for i := range rows {
		rows[i] = append(rows[i], value.Text(name), scopeName(in))
	}
	return rows, err
}

func (d Database) describeAll(pragma schemaPragma, in catalog.Scope) (rows [][]value.Value, _ error) {
	for _, scope := range scopesIn(in) {
		var names []string
		for _, table := range d.tables(scope) {
			names = append(names, table.Name)
			for _, index := range d.listedIndexes(table) {
				names = append(names, index.Name)
			}
		}
		for _, view := range d.Schema.Views() {
			if view.Scope() == scope {
				names = append(names, view.Name)
			}
		}
		for _, name := range names {
			if described, err := d.describe(pragma, scope, name); err == nil { // a broken view must not hide the rest
				rows = append(rows, described...)
			}
		}
	}
	return rows, nil
}

func scopeNamed(name value.Value) (catalog.Scope, error) {
	if name.IsNull() {
		return catalog.Anywhere, nil
	}
	for _, scope := range scopesIn(catalog.Anywhere) {
		if catalog.SameName(name.Text(), scopeName(scope).Text()) {
			return scope, nil
		}
	}
	return 0, sqlerr.NoSuch("database", name.Text(), "there are main and temp")
}

func scopeName(scope catalog.Scope) value.Value {
	if scope == catalog.Temp {
		return value.Text("temp")
	}
	return value.Text("main")
}

func scopesIn(in catalog.Scope) []catalog.Scope {
	if in == catalog.Anywhere {
		return []catalog.Scope{catalog.Main, catalog.Temp}
	}
	return []catalog.Scope{in}
}

// table finds a table, but sqlite_sequence only once SQLite would have made it.
func (d Database) table(in catalog.Scope, name string) *catalog.Table {
	table := d.Schema.Table(in, name)
	if table != nil && table.Name == catalog.SequenceTable && !slices.ContainsFunc(d.Schema.Tables(), func(t *catalog.Table) bool { return t.Autoincrement }) {
		return nil
	}
	return table
}

// tables lists those of a scope, with a temporary one before any that it hides.
func (d Database) tables(in catalog.Scope) []*catalog.Table {
	tables := slices.DeleteFunc(d.Schema.Tables(), func(t *catalog.Table) bool { return in != catalog.Anywhere && t.Scope() != in })
	slices.SortStableFunc(tables, func(a, b *catalog.Table) int { return cmp.Compare(b.Scope(), a.Scope()) })
	return tables
}

func (d Database) databaseList(catalog.Scope, string) ([][]value.Value, error) {
	rows := [][]value.Value{{integer(0), scopeName(catalog.Main), value.Text(d.Path)}}
	if d.Compat && d.Schema.HasTemporary(d.Schema.Session) {
		rows = append(rows, []value.Value{integer(1), scopeName(catalog.Temp), value.Text("")})
	}
	return rows, nil
}

func (d Database) tableList(in catalog.Scope, only string) (rows [][]value.Value, _ error) {
	for _, scope := range scopesIn(in) {
		objects := Objects(d.Schema, scope)
		if d.Compat {
			name := map[catalog.Scope]string{catalog.Main: "sqlite_schema", catalog.Temp: "sqlite_temp_schema"}[scope]
			objects = append(objects, []value.Value{value.Text("table"), value.Text(name)})
		}
		for _, object := range objects {
			kind, name := object[0], object[1]
			if kind.Text() != "table" && kind.Text() != "view" || only != "" && !catalog.SameName(only, name.Text()) {
				continue
			}
			row := []value.Value{scopeName(scope), name, kind, integer(0), integer(0), integer(0)}
			if table := d.Schema.Table(scope, name.Text()); table != nil {
				row[3], row[4], row[5] = integer(len(table.Columns)), value.Bool(table.Rowid() < 0 && !table.IsBuiltin()), value.Bool(table.Strict)
			} else if columns, err := d.tableInfo(scope, name.Text()); err == nil { // a broken view has none
				row[3] = integer(len(columns))
			}
			rows = append(rows, row)
		}
	}
	return rows, nil
}

func (d Database) foreignKeyList(in catalog.Scope, name string) (rows [][]value.Value, _ error) {
	table := d.table(in, name)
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
