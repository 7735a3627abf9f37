package parser

import "slices"

// KeyDiffersInSQLite reports whether SQLite's rules give the primary key another meaning than Sett's do.
// They agree on an INTEGER PRIMARY KEY that is the rowid, and on any other key of a WITHOUT ROWID table
// unless a UNIQUE constraint repeats it in another direction.
func (t *CreateTable) KeyDiffersInSQLite() bool {
	key, only := t.primaryKey()
	if key == nil {
		return false
	}
	isInteger := only != nil && upper(only.UnquotedType()) == "INTEGER"
	if slices.Contains(t.Options, "WITHOUT ROWID") {
		return isInteger || t.repeatsKeyInAnotherDirection()
	}
	return !isInteger || key.Desc // a quirk that SQLite keeps, for DESC in a column's own constraint
}

func (t *CreateTable) repeatsKeyInAnotherDirection() bool {
	type declaration struct {
		columns []string
		desc    []bool
	}
	var primary declaration
	var all []declaration
	add := func(constraints []Constraint, on Name) {
		for _, c := range constraints {
			if c.Key == nil {
				continue
			}
			var d declaration
			if len(c.Key.Columns) == 0 {
				d = declaration{[]string{upper(string(on))}, []bool{c.Key.Desc}}
			}
			for _, term := range c.Key.Columns {
				d.columns, d.desc = append(d.columns, upper(string(columnIn(term)))), append(d.desc, term.Desc)
			}
			if all = append(all, d); c.Key.Primary {
				primary = d
			}
		}
	}
	for _, column := range t.Columns {
		add(column.Constraints, column.Name)
	}
	add(t.Constraints, "")
	return slices.ContainsFunc(all, func(d declaration) bool {
		return slices.Equal(d.columns, primary.columns) && !slices.Equal(d.desc, primary.desc)
	})
}

// columnIn returns the column that a term of a key names, perhaps under a COLLATE.
func columnIn(term OrderTerm) (name Name) {
	Walk(term.Expr, func(e Expr) bool {
		if ref, ok := e.(*ColumnRef); ok {
			name = ref.Column
		}
		return true
	})
	return name
}

// primaryKey returns the key, or nil, and its column if it has just one.
func (t *CreateTable) primaryKey() (key *KeyConstraint, only *ColumnDef) {
	isPrimary := func(c Constraint) bool { return c.Key != nil && c.Key.Primary }
	for i, column := range t.Columns {
		if at := slices.IndexFunc(column.Constraints, isPrimary); at >= 0 {
			return column.Constraints[at].Key, &t.Columns[i]
		}
	}
	at := slices.IndexFunc(t.Constraints, isPrimary)
	if at < 0 {
		return nil, nil
	}
	if key = t.Constraints[at].Key; len(key.Columns) == 1 {
		only = t.column(columnIn(key.Columns[0]))
	}
	return key, only
}

func (t *CreateTable) column(name Name) *ColumnDef {
	for i, column := range t.Columns {
		if upper(string(column.Name)) == upper(string(name)) {
			return &t.Columns[i]
		}
	}
	return nil
}
