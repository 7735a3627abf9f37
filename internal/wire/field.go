package wire

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// A payload is a sequence of fields. A number is a varint, text is its length and its bytes, and a list is its length and its items.

// maxItems bounds a list, since an item may take forty times the memory that it takes on the wire.
const maxItems = 1 << 22

// A fields reads a payload. After the first fault it gives only zeros, so a caller checks once, with end.
// The texts that it returns share the payload's memory.
type fields struct {
	rest   string
	faulty bool
}

func (f *fields) fail() { f.rest, f.faulty = "", true }

// end returns an error unless the payload held just what was read.
func (f *fields) end() error {
	if f.faulty || f.rest != "" {
		return fmt.Errorf("%w: its fields do not fit its kind", errMalformed)
	}
	return nil
}

func (w *writer) byte(b byte) { w.buffer = append(w.buffer, b) }

func (f *fields) byte() byte {
	if f.rest == "" {
		f.fail()
		return 0
	}
	b := f.rest[0]
	f.rest = f.rest[1:]
	return b
}

// choice reads a byte that may be no greater than last.
func choice[T ~uint8](f *fields, last T) T {
	chosen := T(f.byte())
	if chosen > last {
		f.fail()
		return 0
	}
	return chosen
}

// switches packs up to eight into a byte.
func (w *writer) switches(on ...bool) {
	var packed byte
	for i, isOn := range on {
		if isOn {
			packed |= 1 << i
		}
	}
	w.byte(packed)
}

func (f *fields) switches(on ...*bool) {
	packed := f.byte()
	for i, isOn := range on {
		*isOn = packed>>i&1 != 0
	}
	if packed>>len(on) != 0 {
		f.fail()
	}
}

func (w *writer) uint(n uint64) { w.buffer = binary.AppendUvarint(w.buffer, n) }

func (f *fields) uint() (n uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := f.byte()
		if n |= uint64(b&0x7f) << shift; b < 0x80 {
			return n
		}
	}
	f.fail()
	return 0
}

func (w *writer) int(n int64) { w.buffer = binary.AppendVarint(w.buffer, n) }

func (f *fields) int() int64 {
	zigzag := f.uint()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (w *writer) length(n int) { w.uint(uint64(n)) }

// length reads that of a text or a list, whose items take at least a byte each.
func (f *fields) length(most int) int {
	n := f.uint()
	if n > uint64(min(most, len(f.rest))) {
		f.fail()
		return 0
	}
	return int(n)
}

func (w *writer) text(s string) {
	w.length(len(s))
	w.buffer = append(w.buffer, s...)
}

func (f *fields) text() string {
	n := f.length(maxMessage)
	s := f.rest[:n]
	f.rest = f.rest[n:]
	return s
}

func (w *writer) value(v value.Value) {
	switch w.byte(byte(v.Kind())); v.Kind() {
	case value.KindInt:
		w.int(v.Int())
	case value.KindReal:
		w.uint(math.Float64bits(v.Real()))
	case value.KindText, value.KindBlob:
		w.text(v.Text())
	}
}

func (f *fields) value() value.Value {
	switch choice(f, value.KindBlob) {
	case value.KindInt:
		return value.Int(f.int())
	case value.KindReal:
		return value.Real(math.Float64frombits(f.uint()))
	case value.KindText:
		return value.Text(f.text())
	case value.KindBlob:
		return value.Blob(f.text())
	}
	return value.Null
}

func (w *writer) columns(columns []session.Column) {
	w.length(len(columns))
	for _, column := range columns {
		w.text(column.Name)
		w.text(column.Type)
	}
}

func (f *fields) columns() []session.Column {
	columns := make([]session.Column, f.length(maxItems))
	for i := range columns {
		columns[i].Name, columns[i].Type = f.text(), f.text()
		columns[i].As = govalue.TypeOf(columns[i].Type)
	}
	return columns
}

func (w *writer) state(s session.State) {
	w.text(s.Pragmas)
	w.int(s.LastInsertID)
	w.int(s.Changes)
	w.int(s.TotalChanges)
	w.int(s.DataVersion)
	w.text(s.Feed)
	w.uint(s.FeedID)
	w.uint(s.Position)
	w.switches(s.Compat, s.Temporary, s.InLine, s.Watching)
}

func (f *fields) state() session.State {
	s := session.State{
		Pragmas: f.text(), LastInsertID: f.int(), Changes: f.int(), TotalChanges: f.int(), DataVersion: f.int(), Feed: f.text(), FeedID: f.uint(),
		Position: f.uint(),
	}
	f.switches(&s.Compat, &s.Temporary, &s.InLine, &s.Watching)
	return s
}
