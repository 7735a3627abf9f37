package layout

import (
	"cmp"

	"github.com/settdb/sett/internal/merge"
	"github.com/settdb/sett/kv"
)

// A mergedCursor is one cursor over the cursors of several partitions.
type mergedCursor struct {
	merge.Merger[*partitionCursor]
	all     []partitionCursor
	failure error // in reading a value for a batch
}

func (m *mergedCursor) Key() []byte            { return m.Current().Key() }
func (m *mergedCursor) Value() ([]byte, error) { return m.Current().Value() }

// NextBatch gives one key at a time, since a partition's key is valid only until its cursor moves.
func (m *mergedCursor) NextBatch(batch []kv.Pair) int {
	if len(batch) == 0 || !m.Next() {
		return 0
	}
	if batch[0].Value, m.failure = m.Value(); m.failure != nil {
		return 0
	}
	batch[0].Key = m.Key()
	return 1
}

func (m *mergedCursor) Peek([]kv.Pair) int { return 0 }

func (m *mergedCursor) Err() error { return cmp.Or(m.failure, m.Merger.Err()) }

func (m *mergedCursor) Close() {
	for _, cursor := range m.all {
		cursor.Close()
	}
}

// A partitionCursor is a merge.Source whose keys compare without their partition's number.
type partitionCursor struct {
	kv.Cursor
	index *Keys
}

func (c *partitionCursor) Advance() (key []byte, ok bool, err error) {
	if !c.Next() {
		return nil, false, c.Err()
	}
	return c.index.Suffix(c.Key()), true, nil
}
