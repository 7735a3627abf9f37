package catalog

import (
	"slices"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// Object is what tables and views have in common.
type Object struct {
	Name string `json:"name"`
	// Owner is the session that a temporary object belongs to, or zero.
	Owner Session `json:"owner,omitempty"`
	// ID keys the stored definition. A table's rows lie in the space of that number.
	ID  Space  `json:"id"`
	SQL string `json:"sql"`
	// NewerSQL says that SQL uses syntax, a function or a collation that release 1 lacks.
	NewerSQL bool `json:"newerSQL,omitempty" format:"2"`
}

// A View is a stored query.
type View struct{ Object }

// A Table is immutable once it is in a Schema.
//
// A row is a slice of values in the order of Columns. A heap table's row has
// one more at its end, the rowid.
type Table struct {
	Object
	Columns []Column `json:"columns"`
	// Key is the primary key's columns, if the table is clustered on one.
	Key           []KeyPart      `json:"key,omitempty"`
	KeyName       string         `json:"keyName,omitempty"`
	KeyOnConflict ConflictAction `json:"keyOnConflict,omitempty"`
	Indexes       []*Index       `json:"indexes,omitempty"`
	Checks        []Check        `json:"checks,omitempty"`
	ForeignKeys   []ForeignKey   `json:"foreignKeys,omitempty"`
	Strict        bool           `json:"strict,omitempty"`
	Autoincrement bool           `json:"autoincrement,omitempty"`
	// SQLiteKey says that the primary key has SQLite's rules, and that they differ from Sett's for this key.
	// It is then never the rowid and never assigned. Without WITHOUT ROWID, the table is a heap.
	SQLiteKey bool `json:"sqliteKey,omitempty" format:"2"`
	// Partitions is zero, or how many the rows are dealt to by a hash of PartitionKey.
	Partitions   int       `json:"partitions,omitempty"`
	PartitionKey []KeyPart `json:"partitionKey,omitempty"`
	// Source is set in an outbox: the ID of the table whose changes it holds.
	Source Space `json:"source,omitempty"`
	// LastID is the highest id ever given to one of the table's columns or foreign keys.
	LastID int `json:"lastID"`

	// Rows is the index that holds the rows themselves.
	Rows *Index `json:"-"`
	// Expiring is the index with EXPIRE AFTER, or nil.
	Expiring *Index `json:"-"`
	// Expressions are those that the indexes sort by. In a key part, each has the
	// position that it would have if it followed the row's values.
	Expressions []string `json:"-"`
	// fields is Columns, and then the rowid if there is one.
	fields []Column
}

// A Column is named by its ID in stored rows. IDs rise along a table's columns, and the rowid's is zero.
type Column struct {
	ID             int            `json:"id"`
	Name           string         `json:"name"`
	Type           string         `json:"type,omitempty"`
	Collate        string         `json:"collate,omitempty"`
	NotNull        bool           `json:"notNull,omitempty"`
	NullOnConflict ConflictAction `json:"nullOnConflict,omitempty"`
	Default        string         `json:"default,omitempty"` // SQL
	// Missing is a record of one field: the value in rows older than the column.
	Missing []byte `json:"missing,omitempty"`
	// Generated is the SQL that computes the value, if any. A Virtual column's is not in the stored row.
	Generated string `json:"generated,omitempty" format:"2"`
	Virtual   bool   `json:"virtual,omitempty" format:"2"`

	Affinity  value.Affinity  `json:"-"`
	Collation value.Collation `json:"-"`
	missing   value.Value
}

// IsGenerated reports whether the column's value is computed from the rest of its row.
func (c Column) IsGenerated() bool { return c.Generated != "" }

// A Check is a condition, as SQL, that no row may make false.
type Check struct {
	Name string `json:"name,omitempty"`
	SQL  string `json:"sql"`
}

// A ForeignKey names its parent, which need not exist yet.
type ForeignKey struct {
	ID            int             `json:"id"`
	Name          string          `json:"name,omitempty"`
	Columns       []int           `json:"columns"`
	Parent        string          `json:"parent"`
	ParentColumns []string        `json:"parentColumns,omitempty"` // none means the primary key
	OnDelete      ReferenceAction `json:"onDelete,omitempty"`
	OnUpdate      ReferenceAction `json:"onUpdate,omitempty"`
	Deferred      bool            `json:"deferred,omitempty"`
}

// Fields describes each value of a row.
func (t *Table) Fields() []Column { return t.fields }

// Column returns the position of the named column, or -1.
func (t *Table) Column(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return SameName(c.Name, name) })
}

// ColumnNames lists the declared columns.
func (t *Table) ColumnNames() []string {
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return names
}

// IsVirtual reports whether stored rows lack the value at this position.
func (t *Table) IsVirtual(position int) bool {
	return position < len(t.Columns) && t.Columns[position].Virtual
}

// IsHeap reports whether rows are stored by a hidden rowid.
func (t *Table) IsHeap() bool { return len(t.Key) == 0 }

// Locator returns the positions of the columns that a row's key is made from.
func (t *Table) Locator() (columns []int) {
	for _, part := range slices.Concat(t.Rows.Parts, t.PartitionKey) {
		if !slices.Contains(columns, part.Column) {
			columns = append(columns, part.Column)
		}
	}
	return columns
}

// HasPartitionKey reports whether rows that are equal in these parts lie in one partition.
func (t *Table) HasPartitionKey(parts []KeyPart) bool {
	return !slices.ContainsFunc(t.PartitionKey, func(needed KeyPart) bool { return !slices.ContainsFunc(parts, needed.SortsAs) })
}

// AllIndexes returns Rows and then the others.
func (t *Table) AllIndexes() []*Index { return append([]*Index{t.Rows}, t.Indexes...) }

// PrimaryKey returns the index of the declared primary key, or nil.
func (t *Table) PrimaryKey() *Index {
	if !t.IsHeap() {
		return t.Rows
	}
	for _, index := range t.Indexes {
		if index.Origin == OriginPrimaryKey {
			return index
		}
	}
	return nil
}

// IntegerKey returns the position of the INTEGER PRIMARY KEY column, or -1.
func (t *Table) IntegerKey() int {
	if key := t.PrimaryKey(); key != nil && len(key.Parts) == 1 && !t.SQLiteKey {
		if column := key.Parts[0].Column; strings.EqualFold(t.Columns[column].Type, "INTEGER") {
			return column
		}
	}
	return -1
}

// Rowid returns the position of the value that the name rowid stands for, or -1.
func (t *Table) Rowid() int {
	if t.IsHeap() {
		return len(t.Columns)
	}
	return t.IntegerKey()
}

// Clone returns a copy that may be changed, and must then be linked.
func (t *Table) Clone() *Table {
	clone := *t
	clone.Columns = slices.Clone(t.Columns)
	clone.Key = slices.Clone(t.Key)
	clone.Checks = slices.Clone(t.Checks)
	clone.ForeignKeys = slices.Clone(t.ForeignKeys)
	clone.Indexes = make([]*Index, len(t.Indexes))
	for i, index := range t.Indexes {
		copied := *index
		copied.Parts = slices.Clone(index.Parts)
		clone.Indexes[i] = &copied
	}
	return &clone
}

// Link fills in all that follows from the stored fields.
func (t *Table) Link() error {
	for i := range t.Columns {
		if err := t.Columns[i].link(t.Strict); err != nil {
			return err
		}
	}
	t.fields = t.Columns
	t.Rows = &Index{
		Name: t.Name, Space: t.ID, Parts: t.Key, Unique: true, Local: t.Partitions > 0,
		Origin: OriginPrimaryKey, Constraint: t.KeyName, OnConflict: t.KeyOnConflict,
	}
	if t.IsHeap() {
		rowid := Column{Name: "rowid", Type: "INTEGER", NotNull: true, Affinity: value.AffinityInteger}
		t.fields = append(slices.Clone(t.Columns), rowid)
		t.Rows.Parts = []KeyPart{{Column: len(t.Columns)}}
	}
	t.Expressions, t.Expiring = nil, nil
	for _, index := range t.AllIndexes() {
		if err := index.link(t); err != nil {
			return err
		}
	}
	return nil
}

func (c *Column) link(strict bool) error {
	c.Affinity = value.AffinityOf(c.Type)
	if strict && strings.EqualFold(c.Type, "ANY") {
		c.Affinity = value.AffinityBlob
	}
	if len(c.Missing) > 0 {
		var field value.Field
		if _, err := field.Read(c.Missing); err != nil {
			return err
		}
		c.missing = field.Value()
	}
	if c.Collate != "" {
		c.Collation = value.CollationNamed(c.Collate)
	}
	return nil
}

// SameName compares identifiers, which ignore the case of ASCII letters.
func SameName(a, b string) bool { return len(a) == len(b) && (a == b || FoldName(a) == FoldName(b)) }

// FoldName returns the one spelling of all names that are the same.
func FoldName(name string) string { return value.NoCase.Fold(name) }
