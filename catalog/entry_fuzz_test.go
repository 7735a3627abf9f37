package catalog

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// everyLayout returns the indexes of a clustered, a heap and a partitioned table of five columns.
func everyLayout(f *testing.F) (indexes []*Index) {
	clustered := &Table{
		Columns: []Column{
			{ID: 1, Type: "INTEGER"}, {ID: 2, Type: "TEXT"}, {ID: 4, Type: "REAL"}, {ID: 5},
			{ID: 40, Missing: value.AppendField(nil, 0, value.Text("old"))},
		},
		Key: []KeyPart{{Column: 0}, {Column: 1, Collation: value.NoCase, Desc: true}},
		Indexes: []*Index{
			{Parts: []KeyPart{{Column: 2, Desc: true}}, Include: []int{4}},
			{Parts: []KeyPart{{Column: 3, Collation: value.RTrim}}, Unique: true},
		},
	}
	heap, partitioned := clustered.Clone(), clustered.Clone()
	heap.Key = nil
	partitioned.Partitions, partitioned.PartitionKey, partitioned.Indexes[0].Local = 4, []KeyPart{{Column: 0}}, true
	for _, table := range []*Table{clustered, heap, partitioned} {
		if err := table.Link(); err != nil {
			f.Fatal(err)
		}
		indexes = append(indexes, table.AllIndexes()...)
	}
	return indexes
}

// FuzzDecodeRow holds that any entry in an index's range is either reported as damage or
// gives a row no larger than itself, and that a column is the same when it is decoded alone.
func FuzzDecodeRow(f *testing.F) {
	indexes := everyLayout(f)
	for _, row := range [][]value.Value{
		{value.Int(-300), value.Text("Ann\x00"), value.Real(1.5), value.Text("b "), value.Blob("\xff"), value.Int(9)},
		{value.Int(0), value.Text(""), value.Real(1e300), value.Null, value.Real(2), value.Int(1 << 62)},
	} {
		for i, index := range indexes {
			var entry layout.Entry
			index.Encode(&entry, row)
			f.Add(uint8(i), index.Suffix(entry.Key), entry.Record)
		}
	}
	f.Add(uint8(3), []byte("\x19\x00"), []byte("\x1b\xff\xff\xff\xff\xff\xff\xff\xff\x7f")) // text of 2^63 bytes

	f.Fuzz(func(t *testing.T, layout uint8, suffix, record []byte) {
		index := indexes[int(layout)%len(indexes)]
		key := slices.Concat(index.Prefix(), suffix)
		whole := make([]value.Value, len(index.Table.Fields()))
		if err := index.NewRowDecoder().Decode(key, record, whole); err != nil {
			if !errors.Is(err, sqlerr.ErrCorrupt) {
				t.Fatalf("got %v, want ErrCorrupt", err)
			}
			return
		}
		alone := make([]value.Value, len(whole))
		for column, v := range whole {
			if v.Size() > value.Text("old").Size()+len(suffix)+len(record) {
				t.Errorf("column %d has %d bytes", column, v.Size())
			}
			check(t, index.NewDecoder([]int{column}).Decode(key, record, alone))
		}
		if !slices.EqualFunc(whole, alone, value.Identical) {
			t.Errorf("decoded together and alone:\n%s", cmp.Diff(whole, alone))
		}
	})
}
