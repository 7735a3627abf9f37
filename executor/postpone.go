package executor

import "github.com/settdb/sett/catalog"

// This file makes bulk writes cheaper by putting their index entries in order.
//
// Loading a million rows by id scatters the entries of an index on email over that whole index. So after
// bulkChanges rows, a statement puts such entries in a sorter, and writes them at its end. That is safe
// only for an index that nothing reads meanwhile, which writer.postpones decides.

const (
	// bulkChanges is the number of rows after which a statement postpones its index entries.
	bulkChanges = 10_000
	// postponedRun bounds their memory, in bytes. They gain nothing from more.
	postponedRun = 16 << 20
)

// The first byte of a postponed record.
const (
	postponedDelete = iota
	postponedPut
)

// postpones reports whether changes to an index can wait for the statement's end, when they are
// made in the order of their keys. Scattered, they would have the store rewrite the index again
// and again. While a statement runs, only unique checks, cascades and triggers read what it has
// written. The first trigger that reads has the waiting entries written (readsLatest).
func (w *writer) postpones(index *catalog.Index) bool {
	return w.changes > bulkChanges && !index.Unique && !index.HoldsRows() && len(w.children) == 0 && w.m.touched[0] == w && !w.m.fired
}

// postponed collects puts and deletes. Those of one key keep their order.
type postponed struct {
	*sorter
	buffer []byte
}

func (m *machine) postponing() *postponed {
	if m.postponed == nil {
		m.postponed = &postponed{sorter: m.newSorter()}
		m.postponed.longestRun = postponedRun
	}
	return m.postponed
}

func (p *postponed) Put(key, record []byte) error {
	p.buffer = append(append(p.buffer[:0], postponedPut), record...)
	p.add(key, p.buffer)
	return nil
}

func (p *postponed) Delete(key []byte) error {
	p.add(key, []byte{postponedDelete})
	return nil
}

func (m *machine) writePostponed() {
	p := m.postponed
	if p == nil {
		return
	}
	for p.finish(); p.next(); {
		if p.record[0] == postponedDelete {
			m.check(m.Tx.Delete(p.key))
		} else {
			m.check(m.Tx.Put(p.key, p.record[1:]))
		}
	}
	m.dropPostponed()
}

func (m *machine) dropPostponed() {
	if m.postponed != nil {
		m.postponed.close()
		m.postponed = nil
	}
}
