package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

var strictTypes = []string{"INT", "INTEGER", "REAL", "TEXT", "BLOB", "ANY"}

// A tableBuilder turns a CREATE TABLE into a definition without spaces.
type tableBuilder struct {
	*catalog.Table
	heap, hasKey bool
}

// defineTable checks a CREATE TABLE and returns its linked definition. Its primary key has Sett's rules or SQLite's.
func (p *planner) defineTable(s *parser.CreateTable, object catalog.Object, sqliteRules bool) (*catalog.Table, error) {
	if len(s.Columns) > MaxColumns {
		return nil, fmt.Errorf("too many columns in table %s: the limit is %d", object.Name, MaxColumns)
	}
	object.NewerSQL = p.isNewerSQL(s, object.SQL)
	t := &tableBuilder{Table: &catalog.Table{Object: object, Strict: slices.Contains(s.Options, "STRICT")}}
	withoutRowid := slices.Contains(s.Options, "WITHOUT ROWID")
	t.SQLiteKey = sqliteRules && s.KeyDiffersInSQLite()
	t.heap = slices.Contains(s.Options, "HEAP") || t.SQLiteKey && !withoutRowid
	for _, column := range s.Columns {
		if err := t.addColumn(column); err != nil {
			return nil, err
		}
	}
	// Keys come after all columns, whose collations they take.
	if err := t.Link(); err != nil {
		return nil, err
	}
	for _, column := range s.Columns {
		for _, constraint := range column.Constraints {
			if err := t.addConstraint(constraint, column.Name); err != nil {
				return nil, err
			}
		}
	}
	for _, constraint := range s.Constraints {
		if err := t.addConstraint(constraint, ""); err != nil {
			return nil, err
		}
	}
	if err := t.partition(s.Partitioning); err != nil {
		return nil, err
	}
	if err := t.Link(); err != nil {
		return nil, err
	}
	switch {
	case withoutRowid && !t.hasKey:
		return nil, fmt.Errorf("PRIMARY KEY missing on table %s", t.Name)
	case withoutRowid && t.Autoincrement && t.SQLiteKey:
		return nil, errors.New("AUTOINCREMENT not allowed on WITHOUT ROWID tables")
	case t.Autoincrement && t.IntegerKey() < 0:
		return nil, errors.New("AUTOINCREMENT is only allowed on an INTEGER PRIMARY KEY")
	}
	if err := checkGenerated(t.Table); err != nil {
		return nil, err
	}
	_, err := p.bareTarget(t.Table) // refuses a default, check or generated column that cannot be bound
	return t.Table, err
}

func (t *tableBuilder) partition(by *parser.Partitioning) error {
	if by == nil {
		return nil
	}
	count, ok := by.Count.(*parser.Literal)
	if !ok || count.Value.Kind() != value.KindInt || count.Value.Int() < 1 || count.Value.Int() > layout.MaxPartitions {
		return fmt.Errorf("PARTITIONS takes a number from 1 to %d, not %s", layout.MaxPartitions, by.Count)
	}
	t.Partitions = int(count.Value.Int())
	key := t.Key
	if t.heap && t.hasKey {
		key = t.PrimaryKey().Parts
	}
	for _, name := range by.Columns {
		column, err := columnOf(t.Table, name)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(key, func(part catalog.KeyPart) bool { return part.Column == column })
		if at < 0 {
			return fmt.Errorf("the primary key must include the partition key, but lacks %s", name)
		}
		t.PartitionKey = append(t.PartitionKey, catalog.KeyPart{Column: column, Collation: key[at].Collation})
	}
	for _, index := range t.Indexes {
		index.Local = canBeLocal(t.Table, index)
	}
	return nil
}

func (t *tableBuilder) addColumn(def parser.ColumnDef) error {
	if t.Column(string(def.Name)) >= 0 {
		return fmt.Errorf("duplicate column name: %s", def.Name)
	}
	declared := def.UnquotedType()
	if t.Strict && !slices.Contains(strictTypes, strings.ToUpper(declared)) {
		return untypedInStrict(t.Name, def)
	}
	t.LastID++
	column := catalog.Column{ID: t.LastID, Name: string(def.Name), Type: declared}
	if upper := strings.ToUpper(declared); slices.Contains(strictTypes, upper) {
		column.Type = upper // as SQLite reports these
	}
	for _, constraint := range def.Constraints {
		switch {
		case constraint.NotNull != nil:
			column.NotNull, column.NullOnConflict = true, catalog.ConflictAction(constraint.NotNull.OnConflict)
		case constraint.Default != nil:
			column.Default = constraint.Default.String()
		case constraint.Collate != "":
			column.Collate = string(constraint.Collate)
		case constraint.Generated != nil:
			if err := makeGenerated(&column, constraint.Generated); err != nil {
				return err
			}
		}
	}
	t.Columns = append(t.Columns, column)
	return nil
}

// addConstraint adds a constraint of the table, or of the column on.
func (t *tableBuilder) addConstraint(c parser.Constraint, on parser.Name) error {
	switch {
	case c.Check != nil:
		t.Checks = append(t.Checks, catalog.Check{Name: string(c.Name), SQL: c.Check.String()})
	case c.Key != nil:
		key := *c.Key
		if len(key.Columns) == 0 {
			key.Columns = []parser.OrderTerm{{Expr: &parser.ColumnRef{Column: on}, Desc: key.Desc}}
		}
		return t.addKey(string(c.Name), key)
	case c.ForeignKey != nil:
		key := *c.ForeignKey
		if len(key.Columns) == 0 {
			key.Columns = []parser.Name{on}
		}
		return t.addForeignKey(string(c.Name), key)
	case c.Deferred && len(t.ForeignKeys) > 0:
		t.ForeignKeys[len(t.ForeignKeys)-1].Deferred = true
	}
	return nil
}

func (t *tableBuilder) addKey(name string, key parser.KeyConstraint) error {
	parts, err := keyParts(t.Table, key.Columns)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(parts, func(part catalog.KeyPart) bool { return part.Expr != "" }); i >= 0 {
		if ref, ok := withoutCollate(key.Columns[i].Expr).(*parser.ColumnRef); ok {
			_, err := columnOf(t.Table, ref.Column)
			return err
		}
		return errors.New("a PRIMARY KEY or UNIQUE constraint takes columns: for an expression, use CREATE UNIQUE INDEX")
	}
	if t.SQLiteKey { // for other tables, ALTER TABLE has to find again the indexes that release 1 gave them
		parts = t.asFirstDeclared(parts)
	}
	onConflict := catalog.ConflictAction(key.OnConflict)
	index := &catalog.Index{
		Name: fmt.Sprintf("sqlite_autoindex_%s_%d", t.Name, len(t.Indexes)+1), Parts: parts,
		Unique: true, Origin: catalog.OriginUnique, Constraint: name, OnConflict: onConflict,
	}
	if key.Primary {
		if t.hasKey {
			return fmt.Errorf("table %s has more than one primary key", t.Name)
		}
		t.hasKey, t.Autoincrement, index.Origin = true, key.Autoincrement, catalog.OriginPrimaryKey
		if takesNull := t.SQLiteKey && t.heap && !t.Strict; !takesNull {
			for _, part := range parts {
				t.Columns[part.Column].NotNull = true
			}
		}
		if !t.heap {
			t.Key, t.KeyName, t.KeyOnConflict = parts, name, onConflict
		}
	}
	// A key that is declared twice is held once, with whichever resolution is given.
	if i := slices.IndexFunc(t.Indexes, func(x *catalog.Index) bool { return slices.Equal(parts, x.Parts) }); i >= 0 {
		earlier := t.Indexes[i]
		if !key.Primary {
			return agree(&earlier.OnConflict, onConflict)
		}
		if err := agree(&index.OnConflict, earlier.OnConflict); err != nil {
			return err
		}
		if t.heap {
			index.Name, t.Indexes[i] = earlier.Name, index
			return nil
		}
		earlier.OnConflict = index.OnConflict
	}
	if slices.Equal(parts, t.Key) {
		return agree(&t.KeyOnConflict, index.OnConflict)
	}
	t.Indexes = append(t.Indexes, index)
	return nil
}

// asFirstDeclared returns an earlier key that differs from parts at most in direction, or else parts. To SQLite, such keys are one.
func (t *tableBuilder) asFirstDeclared(parts []catalog.KeyPart) []catalog.KeyPart {
	alike := func(a, b catalog.KeyPart) bool {
		a.Desc = b.Desc
		return a == b
	}
	if slices.EqualFunc(parts, t.Key, alike) {
		return t.Key
	}
	for _, index := range t.Indexes {
		if slices.EqualFunc(parts, index.Parts, alike) {
			return index.Parts
		}
	}
	return parts
}

// agree gives a key the resolution that another declaration of it has.
func agree(resolution *catalog.ConflictAction, other catalog.ConflictAction) error {
	if *resolution = cmp.Or(*resolution, other); other != "" && other != *resolution {
		return errors.New("conflicting ON CONFLICT clauses specified for one key")
	}
	return nil
}

func (t *tableBuilder) addForeignKey(name string, def parser.ForeignKey) error {
	if len(def.ParentColumns) > 0 && len(def.ParentColumns) != len(def.Columns) {
		return fmt.Errorf("a foreign key of %d columns refers to %d columns of %s", len(def.Columns), len(def.ParentColumns), def.Parent)
	}
	t.LastID++
	key := catalog.ForeignKey{
		ID: t.LastID, Name: name, Parent: string(def.Parent), Deferred: def.Deferred,
		OnDelete: catalog.ReferenceAction(def.OnDelete), OnUpdate: catalog.ReferenceAction(def.OnUpdate),
	}
	for _, name := range def.Columns {
		column, err := columnOf(t.Table, name)
		if err != nil {
			return ifUnknown(err, `unknown column "%s" in foreign key definition`, string(name))
		}
		key.Columns = append(key.Columns, column)
	}
	for _, name := range def.ParentColumns {
		key.ParentColumns = append(key.ParentColumns, string(name))
	}
	t.ForeignKeys = append(t.ForeignKeys, key)
	return nil
}
