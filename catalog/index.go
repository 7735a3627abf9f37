package catalog

import (
	"slices"

	"github.com/settdb/sett/catalog/layout"
)

// An Origin says what made an index, in the words of PRAGMA index_list.
type Origin string

// The origins.
const (
	OriginCreateIndex Origin = "c"
	OriginUnique      Origin = "u"
	OriginPrimaryKey  Origin = "pk"
)

// The types of package layout that stored definitions are written in.
type (
	// A Space is the key range of one table or index.
	Space = layout.Space
	// A KeyPart is one column of a key, or one expression.
	KeyPart = layout.KeyPart
)

// An Index is a space with one entry for each row of a table that meets Where.
// An entry's key orders it, and its record holds whatever columns the key cannot give back.
// The table's rows are such an index too: the one that holds every column.
type Index struct {
	Name    string    `json:"name"`
	Space   Space     `json:"space"`
	Parts   []KeyPart `json:"parts"`
	Include []int     `json:"include,omitempty"` // more columns that an entry holds
	Where   string    `json:"where,omitempty"`   // SQL
	// Local says that each of the table's partitions has its own part of the index.
	Local bool `json:"local,omitempty"`
	// Async says that changes go to an outbox, in the space OutboxSpace, and are applied later.
	Async       bool           `json:"async,omitempty"`
	OutboxSpace Space          `json:"outbox,omitempty"`
	Unique      bool           `json:"unique,omitempty"`
	Ranked      bool           `json:"ranked,omitempty"`
	Expiry      *Expiry        `json:"expiry,omitempty" format:"2"`
	Origin      Origin         `json:"origin"`
	Constraint  string         `json:"constraint,omitempty"` // the name after CONSTRAINT
	OnConflict  ConflictAction `json:"onConflict,omitempty"`
	SQL         string         `json:"sql,omitempty"`
	NewerSQL    bool           `json:"newerSQL,omitempty" format:"2"` // as in an Object

	Table *Table `json:"-"`
	// Order is Parts and then the rest of the row's key, which breaks ties.
	Order []KeyPart `json:"-"`

	Outbox *Table `json:"-"`

	collated bool

	// Keys encodes and reads the entries. Linking the table sets it.
	*layout.Keys `json:"-"`
}

func (x *Index) link(t *Table) error {
	if x.Table = t; x.Expiry != nil {
		t.Expiring = x
	}
	x.collated = slices.ContainsFunc(x.Parts, func(p KeyPart) bool { return p.Collate != "" })
	x.linkOrder()
	shape := layout.Shape{
		Space: x.Space, Order: x.Order, Declared: len(x.Parts), Unique: x.Unique,
		Local: x.Local, Partitions: t.Partitions, PartitionKey: t.PartitionKey,
	}
	stored := slices.Concat(x.Include, t.Locator())
	for position, c := range t.fields {
		inKey := slices.ContainsFunc(x.Order, func(p KeyPart) bool { return p.Column == position })
		if inKey || x.HoldsRows() && !c.Virtual || slices.Contains(stored, position) {
			shape.Columns = append(shape.Columns, layout.Column{ID: c.ID, Position: position, Affinity: c.Affinity, Missing: c.missing})
		}
	}
	x.Keys = layout.NewKeys(shape)
	if !x.Async {
		return nil
	}
	x.Outbox = NewOutbox(Object{Name: x.Name, ID: x.OutboxSpace}, t.ID)
	return x.Outbox.Link()
}

func (x *Index) linkOrder() {
	t := x.Table
	for i, part := range x.Parts {
		if part.Expr == "" {
			continue
		}
		if !slices.Contains(t.Expressions, part.Expr) {
			t.Expressions = append(t.Expressions, part.Expr)
		}
		x.Parts[i].Column = len(t.fields) + slices.Index(t.Expressions, part.Expr)
	}
	x.Order = slices.Clone(x.Parts)
	for _, part := range t.Rows.Parts {
		if !slices.ContainsFunc(x.Parts, part.SortsAs) {
			// So a descending index, read backwards, is the ascending one, ties included.
			part.Desc = x.Parts[len(x.Parts)-1].Desc
			x.Order = append(x.Order, part)
		}
	}
}

// IsPlain reports whether every row has an entry, made of its columns alone.
func (x *Index) IsPlain() bool { return x.Where == "" && !x.HasExpressions() }

// HasExpressions reports whether some part is not a column.
func (x *Index) HasExpressions() bool {
	return slices.ContainsFunc(x.Parts, func(p KeyPart) bool { return p.Expr != "" })
}

// IsCollated reports whether some part has a collation that the program registers.
func (x *Index) IsCollated() bool { return x.collated }

// HoldsRows reports whether this index is the table itself.
func (x *Index) HoldsRows() bool { return x == x.Table.Rows }

// Holds reports whether an entry gives back the column at this position, or is the row that it can be computed from.
func (x *Index) Holds(column int) bool {
	return x.HoldsRows() || x.Keys.Holds(column)
}
