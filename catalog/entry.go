package catalog

import (
	"slices"

	"github.com/settdb/sett/internal/value"
)

// An Entry is a row as one index stores it.
type Entry struct {
	Key, Record []byte
	// Exclusive says that the key is the unique columns alone, so that a row
	// which clashes with this one has the same key.
	Exclusive bool
}

// EncodeKey sets e's key to row's, reusing its memory. The values of the index's
// expressions must follow the row's own.
func (x *Index) EncodeKey(e *Entry, row []value.Value) {
	e.Key = append(e.Key[:0], x.prefix...)
	if x.Local {
		x.moveTo(e.Key, x.Table.partitionOfRow(row, e.Key[len(e.Key):]))
	}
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
	key = d.index.Suffix(key)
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
