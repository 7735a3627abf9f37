package layout

import (
	"slices"

	"github.com/settdb/sett/internal/value"
)

// This file encodes a row as an entry, and back.
//
// A key is the space's prefix and then the index's parts. The row's primary key follows, so that rows with
// equal values get different keys. A unique index leaves that out unless a part is NULL, so one get finds
// any row that would conflict. The record names columns by ID and not by position, so adding or dropping a
// column rewrites no row.

// An Entry is a row as one index stores it.
type Entry struct {
	Key, Record []byte
	// Exclusive says that the key is the unique columns alone, so that a row
	// which clashes with this one has the same key.
	Exclusive bool
}

// EncodeKey sets e's key to row's, reusing its memory. The values of the index's
// expressions must follow the row's own.
func (x *Keys) EncodeKey(e *Entry, row []value.Value) {
	e.Key = append(e.Key[:0], x.prefix...)
	if x.shape.Local {
		x.moveTo(e.Key, x.partitionOfRow(row, e.Key[len(e.Key):]))
	}
	e.Exclusive = x.shape.Unique
	for i, part := range x.shape.Order {
		if i == x.shape.Declared && e.Exclusive {
			break
		}
		e.Exclusive = e.Exclusive && !row[part.Column].IsNull()
		e.Key = part.Append(e.Key, row[part.Column])
	}
}

// Encode sets e to row's entry, reusing its memory.
func (x *Keys) Encode(e *Entry, row []value.Value) {
	x.EncodeKey(e, row)
	parts := len(x.shape.Order)
	if e.Exclusive {
		parts = x.shape.Declared
	}
	e.Record = e.Record[:0]
	nextID := 0
	for _, c := range x.shape.Columns {
		v := row[c.Position]
		if c.part >= 0 && c.part < parts && value.KeyIsExact(v, x.shape.Order[c.part].Collation, c.Affinity) {
			continue
		}
		e.Record = value.AppendField(e.Record, c.ID-nextID, v)
		nextID = c.ID + 1
	}
}

// A Decoder reads chosen columns from an index's entries.
type Decoder struct {
	index   *Keys
	wanted  []Column  // by rising id
	places  []int     // their positions
	fromKey []*Column // for each part up to the last that is wanted; nil skips one
}

// NewDecoder returns a decoder of the columns at these positions, which the index must hold.
func (x *Keys) NewDecoder(columns []int) *Decoder {
	d := &Decoder{index: x}
	for i, c := range x.shape.Columns {
		if !slices.Contains(columns, c.Position) {
			continue
		}
		d.wanted, d.places = append(d.wanted, c), append(d.places, c.Position)
		if c.part >= 0 {
			d.fromKey = append(d.fromKey, make([]*Column, max(0, c.part+1-len(d.fromKey)))...)
			d.fromKey[c.part] = &x.shape.Columns[i]
		}
	}
	return d
}

// NewRowDecoder returns a decoder of all that the index holds.
func (x *Keys) NewRowDecoder() *Decoder {
	columns := make([]int, len(x.shape.Columns))
	for i, c := range x.shape.Columns {
		columns[i] = c.Position
	}
	return x.NewDecoder(columns)
}

// Decode sets the chosen columns of row, and leaves the others as they are.
func (d *Decoder) Decode(key, record []byte, row []value.Value) error {
	if err := d.Borrow(key, record, row); err != nil {
		for _, at := range d.places {
			row[at] = value.Null // so that no borrowed value is left behind
		}
		return err
	}
	d.Own(row)
	return nil
}

// Own copies the chosen columns of row, so that they borrow nothing.
func (d *Decoder) Own(row []value.Value) { value.Own(row, d.places) }

// Borrow is Decode without the copy: text and blobs are valid only for as long as key and record are.
func (d *Decoder) Borrow(key, record []byte, row []value.Value) error {
	if len(d.fromKey) > 0 {
		if err := d.borrowFromKey(d.index.Suffix(key), row); err != nil {
			return err
		}
	}
	fields := value.NewRecord(record)
	for i := range d.wanted {
		c := &d.wanted[i]
		if v, found := fields.Borrow(c.ID); found {
			row[c.Position] = v
		} else if c.part < 0 {
			row[c.Position] = c.Missing
		}
	}
	return fields.Err()
}

func (d *Decoder) borrowFromKey(key []byte, row []value.Value) error {
	for i, column := range d.fromKey {
		if len(key) == 0 && i == d.index.shape.Declared {
			break // an exclusive key: the record has the rest
		}
		part := &d.index.shape.Order[i]
		if n, size := value.NaturalKey(key); size > 0 && !part.Desc && (column == nil || column.Affinity != value.AffinityReal) {
			if key = key[size:]; column != nil {
				row[part.Column] = value.Int(n)
			}
			continue
		}
		size, err := value.KeySize(key, part.Desc)
		if err != nil {
			return err
		}
		if column != nil {
			row[part.Column] = value.BorrowKey(key[:size], column.Affinity, part.Desc)
		}
		key = key[size:]
	}
	return nil
}

// BorrowParts fills values with the first parts of a key, or with values that the key holds equal to those.
func (x *Keys) BorrowParts(key []byte, values []value.Value) error {
	key = x.Suffix(key)
	for i := range values {
		desc := x.shape.Order[i].Desc
		size, err := value.KeySize(key, desc)
		if err != nil {
			return err
		}
		values[i], key = value.BorrowKey(key[:size], value.AffinityBlob, desc), key[size:]
	}
	return nil
}
