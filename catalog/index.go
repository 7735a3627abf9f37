package catalog

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// An Origin says what made an index, in the words of PRAGMA index_list.
type Origin string

// The origins.
const (
	OriginCreateIndex Origin = "c"
	OriginUnique      Origin = "u"
	OriginPrimaryKey  Origin = "pk"
)

// A KeyPart is one column of a key, or one expression.
type KeyPart struct {
	Column    int             `json:"column"`         // its position in a row
	Expr      string          `json:"expr,omitempty"` // SQL
	Collation value.Collation `json:"collation,omitempty"`
	Desc      bool            `json:"desc,omitempty"`
}

// SortsAs reports whether two parts hold the same values equal, in whichever direction.
func (p KeyPart) SortsAs(other KeyPart) bool {
	return p.Column == other.Column && p.Collation == other.Collation
}

// Append appends v as this part of a key.
func (p KeyPart) Append(key []byte, v value.Value) []byte {
	return value.AppendKey(key, v, p.Collation, p.Desc)
}

// An Index is a space with one entry for each row of a table that meets Where.
// An entry's key
// orders it, and its record holds whatever columns the key cannot give back.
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
	Async       bool   `json:"async,omitempty"`
	OutboxSpace Space  `json:"outbox,omitempty"`
	Unique      bool   `json:"unique,omitempty"`
	Ranked      bool   `json:"ranked,omitempty"`
	Origin      Origin `json:"origin"`
	Constraint  string `json:"constraint,omitempty"` // the name after CONSTRAINT
	OnConflict  string `json:"onConflict,omitempty"`
	SQL         string `json:"sql,omitempty"`

	Table *Table `json:"-"`
	// Order is Parts and then the rest of the row's key, which breaks ties.
	Order []KeyPart `json:"-"`

	Outbox *Table `json:"-"`

	space, prefix []byte       // prefix is space, and then partition 0 if the index is local
	partitions    []int        // all, if it is
	held          []heldColumn // by rising id
}

// A heldColumn is one that an entry can give back.
type heldColumn struct {
	*Column
	position int
	part     int // its first place in Order, or -1
}

func (x *Index) link(t *Table) error {
	x.Table = t
	x.space = slices.Clip(x.Space.prefix())
	x.prefix, x.partitions = x.space, nil
	if x.Local {
		x.prefix = slices.Clip(append(x.space, make([]byte, partitionBytes)...))
		for partition := range t.Partitions {
			x.partitions = append(x.partitions, partition)
		}
	}
	x.linkOrder()
	x.held = nil
	stored := slices.Concat(x.Include, t.Locator())
	for position := range t.fields {
		part := slices.IndexFunc(x.Order, func(p KeyPart) bool { return p.Column == position })
		if part >= 0 || x.HoldsRows() || slices.Contains(stored, position) {
			x.held = append(x.held, heldColumn{&t.fields[position], position, part})
		}
	}
	slices.SortFunc(x.held, func(a, b heldColumn) int { return a.ID - b.ID })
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

// HoldsRows reports whether this index is the table itself.
func (x *Index) HoldsRows() bool { return x == x.Table.Rows }

// Holds reports whether an entry gives back the column at this position.
func (x *Index) Holds(column int) bool {
	return x.HoldsRows() || slices.ContainsFunc(x.held, func(c heldColumn) bool { return c.position == column })
}

// Prefix returns the bytes that the keys given to a Reader start with. They must not be changed.
func (x *Index) Prefix() []byte { return x.prefix }

// Suffix returns the parts of a key, without its space and partition.
func (x *Index) Suffix(key []byte) []byte { return key[len(x.prefix):] }

// Span returns the range in which a Reader finds all the index's keys.
func (x *Index) Span() kv.Range { return kv.PrefixRange(x.prefix) }

// Extent returns the range that they have in the store, partition after partition.
func (x *Index) Extent() kv.Range { return kv.PrefixRange(x.space) }
