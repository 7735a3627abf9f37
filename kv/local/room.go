package local

import (
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A footprint is what a transaction has done to the disk, as far as its claim to room depends on it.
type footprint struct {
	puts, deletes int64
	spilled       int64 // about the bytes of its writes in the tree
	undo          int64 // about the bytes of the entries that those replaced
}

// admit asks for the room to store the buffer and more. The more a transaction helps to
// free the disk, the less room it has to leave.
func (t *tx) admit(more int) error {
	f := t.footprint
	demand := lsm.Demand{Bytes: int64(t.size + more), Undo: f.undo, Leave: lsm.ForUpdating}
	// A deletion adds an event for each asynchronous index or feed, but removes index entries too.
	deleting := f.puts <= f.deletes+f.deletes/4 && more <= chunkSize
	switch spills := t.spilled || t.size+more >= t.store.spillBytes; {
	case deleting && spills:
		demand.Leave, demand.Freeing = lsm.ForCompacting, f.spilled
	case deleting, t.epoch != t.began.epoch && !spills: // a drop deletes its keys later
		demand.Leave = lsm.ForFlushing
	case f.deletes > 0:
		demand.Leave = lsm.ForDeleting
	}
	return t.store.admit(demand)
}

// admit starts a vacuum if the disk lacks room, in case that is for the garbage on it.
func (s *store) admit(demand lsm.Demand) error {
	err := s.tree.Admit(demand)
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.noteRefusal()
	}
	return err
}

// weigh adds a spill to the footprint. It looks up a few of the replaced entries, and takes the others to be alike.
func (t *tx) weigh(writes []writebuf.Write) {
	const samples = 32
	stride := 1 + len(writes)/samples
	for i := range writes {
		version := versionOf(&writes[i])
		t.footprint.spilled += version.Size()
		if i%stride == 0 {
			replaced := t.handle.files.Get(version.Key, t.began.ts)
			t.footprint.undo += replaced.Size() * int64(min(stride, len(writes)-i))
		}
	}
}
