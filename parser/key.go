package parser

import "slices"

// KeyDiffersInSQLite reports whether SQLite's rules give the primary key another meaning than Sett's do.
// They agree on an INTEGER PRIMARY KEY that is the rowid, and on any other key of a WITHOUT ROWID table.
func (t *CreateTable) KeyDiffersInSQLite() bool {
	key, only := t.primaryKey()
	if key == nil {
		return false
	}
	isInteger := only != nil && upper(only.UnquotedType()) == "INTEGER"
	if slices.Contains(t.Options, "WITHOUT ROWID") {
		return isInteger
	}
	return !isInteger || key.Desc // a quirk that SQLite keeps, for DESC in a column's own constraint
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
		Walk(key.Columns[0].Expr, func(e Expr) bool {
			if ref, ok := e.(*ColumnRef); ok {
				only = t.column(ref.Column)
			}
			return true
		})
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
