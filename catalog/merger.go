package catalog

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/kv"
)

// A merger is one cursor over the cursors of several partitions.
type merger struct {
	index   *Index
	reverse bool
	all     []kv.Cursor
	// waiting holds those that are on a key, the one whose key comes first at the end.
	waiting []kv.Cursor
	started bool
	err     error
}

func (m *merger) Next() bool {
	moving := m.all
	if m.started && len(m.waiting) == 0 {
		return false
	} else if m.started {
		moving, m.waiting = []kv.Cursor{m.current()}, m.waiting[:len(m.waiting)-1]
	}
	m.started = true
	for _, cursor := range moving {
		if cursor.Next() {
			at, _ := slices.BinarySearchFunc(m.waiting, m.index.Suffix(cursor.Key()), m.compare)
			m.waiting = slices.Insert(m.waiting, at, cursor)
		} else if m.err == nil {
			m.err = cursor.Err()
		}
	}
	return m.err == nil && len(m.waiting) > 0
}

func (m *merger) compare(cursor kv.Cursor, suffix []byte) int {
	if m.reverse {
		return bytes.Compare(m.index.Suffix(cursor.Key()), suffix)
	}
	return bytes.Compare(suffix, m.index.Suffix(cursor.Key()))
}

func (m *merger) current() kv.Cursor     { return m.waiting[len(m.waiting)-1] }
func (m *merger) Key() []byte            { return m.current().Key() }
func (m *merger) Value() ([]byte, error) { return m.current().Value() }
func (m *merger) Err() error             { return m.err }

func (m *merger) Close() {
	for _, cursor := range m.all {
		cursor.Close()
	}
}
