package layout

import (
	"github.com/settdb/sett/internal/merge"
	"github.com/settdb/sett/kv"
)

// A mergedCursor is one cursor over the cursors of several partitions.
type mergedCursor struct {
	merge.Merger[*partitionCursor]
	all []partitionCursor
}

func (m *mergedCursor) Key() []byte            { return m.Current().Key() }
func (m *mergedCursor) Value() ([]byte, error) { return m.Current().Value() }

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
