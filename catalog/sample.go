package catalog

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

const (
	sampleSeeks = 2 * leastSamples
	// leastSampledRows are needed for a sample to say more than a guess does.
	leastSampledRows = 32
	// mostSampledBytes ends the sampling of a table whose rows are large.
	mostSampledBytes = 4 << 20
)

// sampleRows returns rows from all over a table, or none if it finds too few. The store cannot
// seek to the n-th row, so this seeks to keys that it makes up between the first and the last.
// The examples are some of the table's keys, which show what bytes those are made of.
func sampleRows(ctx context.Context, r kv.Reader, table *Table, examples [][]byte) ([][]value.Value, error) {
	index := table.Rows
	first, _, err := firstEntry(index, index.Reader(r, nil).Scan(index.Span(), false))
	if err != nil || first == nil {
		return nil, err
	}
	last, _, err := firstEntry(index, index.Reader(r, nil).Scan(index.Span(), true))
	if err != nil {
		return nil, err
	}
	keyAt, ok := integersBetween(index, first, last)
	if !ok {
		keyAt = wordsBetween(first, last, slices.Concat(first, last, slices.Concat(examples...)))
	}
	var rows [][]value.Value
	decoder, seen := index.NewRowDecoder(), map[string]bool{}
	for i, size := 0, 0; i < sampleSeeks && size < mostSampledBytes; i++ {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		var partition []int // one at a time, since a seek in all costs as many as there are
		if index.Local {
			partition = []int{i % table.Partitions}
		}
		// Multiples of the golden ratio are evenly spread however few are taken, and keep step with no cycle in the data.
		_, share := math.Modf(float64(i) * math.Phi)
		key, record, err := firstEntry(index, index.Reader(r, partition).Scan(kv.Range{Start: keyAt(share), End: index.Span().End}, false))
		if err != nil {
			return nil, err
		}
		if size += len(record); key == nil || seen[string(key)] {
			continue
		}
		row := make([]value.Value, len(table.Fields()))
		if err := decoder.Decode(key, record, row); err != nil {
			return nil, err
		}
		rows, seen[string(key)] = append(rows, row), true
	}
	if len(rows) < leastSampledRows {
		return nil, nil
	}
	return rows, nil
}

// firstEntry closes a cursor, and returns its first entry with the key as a Reader takes it, or nil.
func firstEntry(index *Index, cursor kv.Cursor) (key, record []byte, err error) {
	defer cursor.Close()
	if !cursor.Next() {
		return nil, nil, cursor.Err()
	}
	record, err = cursor.Value()
	return slices.Concat(index.Prefix(), index.Suffix(cursor.Key())), bytes.Clone(record), err
}

// An interpolation returns a key that lies so large a share of the way from one key to another.
type interpolation func(share float64) []byte

// integersBetween serves keys that start with different integers. Their bytes would not do,
// since those start with the integer's length, and most rows have the longest.
func integersBetween(index *Index, first, last []byte) (_ interpolation, ok bool) {
	part := index.Order[0]
	var ends [2]float64
	for i, key := range [][]byte{index.Suffix(first), index.Suffix(last)} {
		size, err := value.KeySize(key, part.Desc)
		if err != nil {
			return nil, false
		}
		v := value.DecodeKey(key[:size], index.Table.fields[part.Column].Affinity, part.Desc)
		if v.Kind() != value.KindInt {
			return nil, false
		}
		ends[i] = float64(v.Int())
	}
	return func(share float64) []byte {
		return part.Append(slices.Clip(index.Prefix()), value.Real(math.Round(ends[0]+share*(ends[1]-ends[0]))))
	}, ends[0] != ends[1]
}

// wordsBetween reads what follows two keys' common start as a fraction, whose digits are the bytes that
// occur in alphabet. With all 256 as digits, most keys would fall in the gaps that text leaves.
func wordsBetween(first, last, alphabet []byte) interpolation {
	const places = 6
	slices.Sort(alphabet)
	alphabet = slices.Compact(alphabet)
	base, shared := float64(len(alphabet)), 0
	for shared < min(len(first), len(last)) && first[shared] == last[shared] {
		shared++
	}
	fraction := func(key []byte) (f float64) {
		for _, b := range slices.Backward(key[shared:min(len(key), shared+places)]) {
			digit, _ := slices.BinarySearch(alphabet, b)
			f = (f + float64(digit)) / base
		}
		return f
	}
	from, to := fraction(first), fraction(last)
	return func(share float64) []byte {
		key, rest := slices.Clip(first[:shared]), from+share*(to-from)
		for range places {
			var digit float64
			digit, rest = math.Modf(rest * base)
			key = append(key, alphabet[min(int(digit), len(alphabet)-1)])
		}
		return key
	}
}
