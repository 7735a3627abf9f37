package layout

import (
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A KeyPart is one column of a key, or one expression.
type KeyPart struct {
	Column    int             `json:"column"`         // its position in a row
	Expr      string          `json:"expr,omitempty"` // SQL
	Collation value.Collation `json:"collation,omitzero"`
	Desc      bool            `json:"desc,omitempty"`
	// Collate is the name of a program's collation. That says which values are equal, but cannot give
	// them bytes, so Collation is then Binary.
	Collate string `json:"collate,omitempty" format:"2"`
}

// Declare gives the part a collation, which may be a program's.
func (p *KeyPart) Declare(c value.Collation) {
	if p.Collation, p.Collate = c, ""; !c.IsBuiltIn() {
		p.Collation, p.Collate = value.Binary, c.String()
	}
}

// Declared returns the collation that Declare gave.
func (p KeyPart) Declared() value.Collation {
	if p.Collate != "" {
		return value.CollationNamed(p.Collate)
	}
	return p.Collation
}

// SortsAs reports whether two parts hold the same values equal, in whichever direction.
func (p KeyPart) SortsAs(other KeyPart) bool {
	return p.Column == other.Column && p.Collation == other.Collation
}

// Append appends v as this part of a key.
func (p KeyPart) Append(key []byte, v value.Value) []byte {
	return value.AppendKey(key, v, p.Collation, p.Desc)
}

// A Shape is the part of an index's definition that decides its bytes.
type Shape struct {
	Space Space
	// Order is the parts of a key. The first Declared are the index's own, and the rest
	// come from the row's primary key, to tell apart rows that are equal in those.
	Order    []KeyPart
	Declared int
	Unique   bool
	// Columns are all that an entry can give back, from its key or from its record.
	Columns []Column
	// Local says that the index is split into Partitions by a hash of PartitionKey.
	Local        bool
	Partitions   int
	PartitionKey []KeyPart
}

// A Column is one value that an entry holds.
type Column struct {
	ID       int // names it in a record
	Position int // in a row
	Affinity value.Affinity
	Missing  value.Value // its value in a record that is older than the column

	part int // its first place in the key, or -1
}

// Keys is the layout of one index. It is immutable.
type Keys struct {
	shape         Shape  // with its columns by rising ID
	space, prefix []byte // prefix is space, and then partition 0 if the index is local
	partitions    []int  // all, if it is
}

// NewKeys returns the layout of an index. It takes over the shape's columns.
func NewKeys(shape Shape) *Keys {
	x := &Keys{shape: shape, space: slices.Clip(shape.Space.Prefix())}
	x.prefix = x.space
	if shape.Local {
		x.prefix = slices.Clip(append(x.space, make([]byte, partitionBytes)...))
		for partition := range shape.Partitions {
			x.partitions = append(x.partitions, partition)
		}
	}
	for i, c := range shape.Columns {
		shape.Columns[i].part = slices.IndexFunc(shape.Order, func(p KeyPart) bool { return p.Column == c.Position })
	}
	slices.SortFunc(shape.Columns, func(a, b Column) int { return a.ID - b.ID })
	return x
}

// Holds reports whether an entry gives back the column at this position.
func (x *Keys) Holds(position int) bool {
	return slices.ContainsFunc(x.shape.Columns, func(c Column) bool { return c.Position == position })
}

// Prefix returns the bytes that the keys given to a Reader start with. They must not be changed.
func (x *Keys) Prefix() []byte { return x.prefix }

// Suffix returns the parts of a key, without its space and partition.
func (x *Keys) Suffix(key []byte) []byte { return key[len(x.prefix):] }

// Span returns the range in which a Reader finds all the index's keys.
func (x *Keys) Span() kv.Range { return kv.PrefixRange(x.prefix) }

// Extent returns the range that they have in the store, partition after partition.
func (x *Keys) Extent() kv.Range { return kv.PrefixRange(x.space) }
