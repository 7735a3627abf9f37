package value

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"

	"github.com/settdb/sett/internal/sqlerr"
)

// A record is a run of fields. Each starts with a varint: its type in the low
// four bits, and above them the number of column ids skipped since the field
// before. Types 0 to 8 are integers of that many bytes.
const (
	fieldNull = 9 + iota
	fieldReal
	fieldText
	fieldBlob
)

var errBadRecord = fmt.Errorf("%w: a row cannot be decoded", sqlerr.ErrCorrupt)

// AppendField appends v to a record, exactly.
func AppendField(dst []byte, skipped int, v Value) []byte {
	header := uint64(skipped) << 4
	switch v.kind {
	case KindInt:
		n := int64(v.bits)
		zigzag := uint64(n<<1) ^ uint64(n>>63)
		size := (bits.Len64(zigzag) + 7) / 8
		return appendBigEndian(binary.AppendUvarint(dst, header|uint64(size)), zigzag, size)
	case KindReal:
		return binary.BigEndian.AppendUint64(binary.AppendUvarint(dst, header|fieldReal), v.bits)
	case KindText:
		header |= fieldText
	case KindBlob:
		header |= fieldBlob
	default:
		return binary.AppendUvarint(dst, header|fieldNull)
	}
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, header), uint64(len(v.data)))
	return append(dst, v.data...)
}

// A Field is a value of a record that has been found but not yet decoded.
type Field struct {
	Skipped int
	typ     uint8
	body    []byte
}

// Read sets f to the first field of a record, and returns the rest.
func (f *Field) Read(record []byte) ([]byte, error) {
	header, n := binary.Uvarint(record)
	if n <= 0 || header>>4 > math.MaxInt32 {
		return nil, errBadRecord
	}
	record = record[n:]
	f.Skipped, f.typ = int(header>>4), uint8(header&0xf)
	size := uint64(f.typ)
	switch {
	case f.typ == fieldNull:
		size = 0
	case f.typ == fieldReal:
		size = 8
	case f.typ > fieldBlob:
		return nil, errBadRecord
	case f.typ >= fieldText:
		if size, n = binary.Uvarint(record); n <= 0 {
			return nil, errBadRecord
		}
		record = record[n:]
	}
	if size > uint64(len(record)) {
		return nil, errBadRecord
	}
	f.body = record[:size]
	return record[size:], nil
}

// Value decodes the field. The result shares no memory with the record.
func (f *Field) Value() Value {
	v := decodeField(f.typ, f.body)
	v.CopyTo(nil)
	return v
}

// decodeField borrows text and blobs.
func decodeField(typ uint8, body []byte) Value {
	switch typ {
	case fieldNull:
		return Null
	case fieldReal:
		return Real(math.Float64frombits(binary.BigEndian.Uint64(body)))
	case fieldText:
		return Text(borrow(body))
	case fieldBlob:
		return Blob(borrow(body))
	}
	var zigzag uint64
	for _, b := range body {
		zigzag = zigzag<<8 | uint64(b)
	}
	return Int(int64(zigzag>>1) ^ -int64(zigzag&1))
}

// A Record finds the fields of one record by their column ids, which must be asked for in rising order.
// It steps over the others without decoding them.
type Record struct {
	data   []byte
	at     int // where the next field starts, which is beyond the data if the record is damaged
	nextID int // that field's id, if it skips none
}

// NewRecord starts before the first field.
func NewRecord(data []byte) Record { return Record{data: data} }

// Err says whether a field could not be read. From there on, none is found.
func (r *Record) Err() error {
	if r.at > len(r.data) {
		return errBadRecord
	}
	return nil
}

// Borrow returns the value of a column, which borrows the record's bytes, if the record has a field for it.
func (r *Record) Borrow(id int) (v Value, found bool) {
	data, at, next := r.data, r.at, r.nextID
	for uint(at) < uint(len(data)) {
		// Mostly one byte is the header, and at most one more the size. That case is worth reading here.
		header := data[at]
		own, typ, start := next+int(header>>4), header&0xf, at+1
		end := start + int(typ)
		switch {
		case header >= 0x80:
			r.at, r.nextID = at, next
			return r.borrowSlowly(id)
		case typ < fieldNull:
		case typ == fieldText && start < len(data) && data[start] < 0x80:
			start, end = start+1, start+1+int(data[start])
		case typ == fieldReal:
			end = start + 8
		case typ == fieldNull:
			end = start
		default:
			r.at, r.nextID = at, next
			return r.borrowSlowly(id)
		}
		if own < id {
			at, next = end, own+1
			continue
		}
		if own > id {
			break
		}
		if r.at, r.nextID = end, own+1; end > len(data) {
			return Null, false
		}
		switch typ {
		case fieldText:
			return Text(borrow(data[start:end])), true
		case fieldReal:
			return Real(math.Float64frombits(binary.BigEndian.Uint64(data[start:end]))), true
		}
		return decodeField(typ, data[start:end]), true
	}
	r.at, r.nextID = at, next
	return Null, false
}

// borrowSlowly is Borrow when the next field may be of any form.
func (r *Record) borrowSlowly(id int) (v Value, found bool) {
	for r.at < len(r.data) {
		var field Field
		rest, err := field.Read(r.data[r.at:])
		if err != nil {
			r.at = len(r.data) + 1
			break
		}
		if field.Skipped > id-r.nextID {
			break
		}
		if r.at, r.nextID = len(r.data)-len(rest), r.nextID+field.Skipped+1; r.nextID > id {
			return decodeField(field.typ, field.body), true
		}
	}
	return Null, false
}
