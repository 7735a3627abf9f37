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
	switch f.typ {
	case fieldNull:
		return Null
	case fieldReal:
		return Real(math.Float64frombits(binary.BigEndian.Uint64(f.body)))
	case fieldText:
		return Text(string(f.body))
	case fieldBlob:
		return Blob(string(f.body))
	}
	var zigzag uint64
	for _, b := range f.body {
		zigzag = zigzag<<8 | uint64(b)
	}
	return Int(int64(zigzag>>1) ^ -int64(zigzag&1))
}
