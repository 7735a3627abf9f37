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

// A KeyPart is one column of a key.
type KeyPart struct {
	Column    int             `json:"column"` // its position in a row
	Collation value.Collation `json:"collation,omitempty"`
	Desc      bool            `json:"desc,omitempty"`
}

// Append appends v as this part of a key.
func (p KeyPart) Append(key []byte, v value.Value) []byte {
	return value.AppendKey(key, v, p.Collation, p.Desc)
}

// An Index is a space with one entry for each row of a table. An entry's key
// orders it, and its record holds whatever columns the key cannot give back.
// The table's rows are such an index too: the one that holds every column.
type Index struct {
	Name       string    `json:"name"`
	Space      Space     `json:"space"`
	Parts      []KeyPart `json:"parts"`
	Unique     bool      `json:"unique,omitempty"`
	Ranked     bool      `json:"ranked,omitempty"`
	Origin     Origin    `json:"origin"`
	Constraint string    `json:"constraint,omitempty"` // the name after CONSTRAINT
	OnConflict string    `json:"onConflict,omitempty"`
	SQL        string    `json:"sql,omitempty"`

	Table *Table `json:"-"`
	// Order is Parts and then the rest of the row's key, which breaks ties.
	Order []KeyPart `json:"-"`

	prefix []byte
	held   []heldColumn // by rising id
}

// A heldColumn is one that an entry can give back.
type heldColumn struct {
	*Column
	position int
	part     int // its first place in Order, or -1
}

func (x *Index) link(t *Table) {
	x.Table = t
	x.prefix = slices.Clip(x.Space.prefix())
	x.Order = slices.Clone(x.Parts)
	for _, part := range t.Rows.Parts {
		if !slices.ContainsFunc(x.Parts, func(p KeyPart) bool { return p.Column == part.Column && p.Collation == part.Collation }) {
			// So a descending index, read backwards, is the ascending one, ties included.
			part.Desc = x.Parts[len(x.Parts)-1].Desc
			x.Order = append(x.Order, part)
		}
	}
	x.held = nil
	for position := range t.fields {
		part := slices.IndexFunc(x.Order, func(p KeyPart) bool { return p.Column == position })
		if part >= 0 || x.HoldsRows() {
			x.held = append(x.held, heldColumn{&t.fields[position], position, part})
		}
	}
	slices.SortFunc(x.held, func(a, b heldColumn) int { return a.ID - b.ID })
}

// HoldsRows reports whether this index is the table itself.
func (x *Index) HoldsRows() bool { return x == x.Table.Rows }

// Holds reports whether an entry gives back the column at this position.
func (x *Index) Holds(column int) bool {
	return x.HoldsRows() || slices.ContainsFunc(x.Order, func(p KeyPart) bool { return p.Column == column })
}

// Prefix returns the bytes that every key starts with. They must not be changed.
func (x *Index) Prefix() []byte { return x.prefix }

// Span returns the range of all the index's keys.
func (x *Index) Span() kv.Range { return kv.PrefixRange(x.prefix) }

// An Entry is a row as one index stores it.
type Entry struct {
	Key, Record []byte
	// Exclusive says that the key is the unique columns alone, so that a row
	// which clashes with this one has the same key.
	Exclusive bool
}

// EncodeKey sets e's key to row's, reusing its memory.
func (x *Index) EncodeKey(e *Entry, row []value.Value) {
	e.Key = append(e.Key[:0], x.prefix...)
	e.Exclusive = x.Unique
	for i, part := range x.Order {
		if i == len(x.Parts) && e.Exclusive {
			break
		}
		e.Exclusive = e.Exclusive && !row[part.Column].IsNull()
		e.Key = part.Append(e.Key, row[part.Column])
	}
}

// Encode sets e to row's entry, reusing its memory.
func (x *Index) Encode(e *Entry, row []value.Value) {
	x.EncodeKey(e, row)
	parts := len(x.Order)
	if e.Exclusive {
		parts = len(x.Parts)
	}
	e.Record = e.Record[:0]
	nextID := 0
	for _, c := range x.held {
		v := row[c.position]
		if c.part >= 0 && c.part < parts && value.KeyIsExact(v, x.Order[c.part].Collation, c.Affinity) {
			continue
		}
		e.Record = value.AppendField(e.Record, c.ID-nextID, v)
		nextID = c.ID + 1
	}
}

// A Decoder reads chosen columns from an index's entries.
type Decoder struct {
	index   *Index
	wanted  []heldColumn // by rising id
	fromKey []*Column    // for each part up to the last that is wanted; nil skips one
}

// NewDecoder returns a decoder of the columns at these positions, which the index must hold.
func (x *Index) NewDecoder(columns []int) *Decoder {
	d := &Decoder{index: x}
	for _, c := range x.held {
		if !slices.Contains(columns, c.position) {
			continue
		}
		d.wanted = append(d.wanted, c)
		if c.part >= 0 {
			d.fromKey = append(d.fromKey, make([]*Column, max(0, c.part+1-len(d.fromKey)))...)
			d.fromKey[c.part] = c.Column
		}
	}
	return d
}

// NewRowDecoder returns a decoder of all that the index holds.
func (x *Index) NewRowDecoder() *Decoder {
	columns := make([]int, len(x.held))
	for i, c := range x.held {
		columns[i] = c.position
	}
	return x.NewDecoder(columns)
}

// Decode sets the chosen columns of row, and leaves the others as they are.
func (d *Decoder) Decode(key, record []byte, row []value.Value) error {
	key = key[len(d.index.prefix):]
	for i, column := range d.fromKey {
		if len(key) == 0 && i == len(d.index.Parts) {
			break // an exclusive key: the record has the rest
		}
		part := d.index.Order[i]
		size, err := value.KeySize(key, part.Desc)
		if err != nil {
			return err
		}
		if column != nil {
			row[part.Column] = value.DecodeKey(key[:size], column.Affinity, part.Desc)
		}
		key = key[size:]
	}

	var field value.Field
	id := -1
	for i := range d.wanted {
		c := &d.wanted[i]
		for id < c.ID && len(record) > 0 {
			var err error
			if record, err = field.Read(record); err != nil {
				return err
			}
			id += 1 + field.Skipped
		}
		if id == c.ID {
			row[c.position] = field.Value()
		} else if c.part < 0 {
			row[c.position] = c.missing
		}
	}
	return nil
}
