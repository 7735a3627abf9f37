package local

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A footprint is what a transaction has done to the disk, as far as its claim to room depends on it.
type footprint struct {
	puts, deletes int64
	incidental    int64 // the puts that only keep a record of deletions, which are not among the others
	excused       bool  // the present writes are such
	spilled       int64 // about the bytes of its writes in the tree
	undo          int64 // about the bytes of the entries that those replaced
}

func (f *footprint) count(w *writebuf.Write) {
	switch {
	case !w.Live():
		f.deletes++
	case f.excused:
		f.incidental++
	default:
		f.puts++
	}
}

func (t *tx) Incidental(write func()) {
	t.footprint.excused = true
	defer func() { t.footprint.excused = false }()
	write()
}

// admitAhead comes before a write of so many bytes, in case that fills the buffer.
func (t *tx) admitAhead(more int) error {
	if t.size+more < t.spillSize {
		return nil
	}
	return t.admit(more)
}

// admit asks for the room to store the buffer and more. The more a transaction helps to
// free the disk, the less room it has to leave.
func (t *tx) admit(more int) error {
	f := t.footprint
	demand := lsm.Demand{Bytes: t.withEntry(t.size + more), Undo: f.undo, Leave: lsm.ForUpdating}
	// A deletion may change a few other rows too, as a foreign key that says SET NULL does.
	deleting := f.puts <= f.deletes+f.deletes/4 && (more <= chunkSize || f.excused)
	switch spills := t.spilled || t.size+more >= t.spillSize; {
	case deleting && (spills || f.incidental > 0):
		demand.Leave, demand.Freeing = lsm.ForCompacting, f.spilled
	case deleting, t.epoch != t.began.epoch && !spills: // a drop deletes its keys later
		demand.Leave = lsm.ForFlushing
	case f.deletes > 0:
		demand.Leave = lsm.ForDeleting
	}
	err := t.store.admit(demand, t.vacuumMeanwhile)
	if demand.Leave == lsm.ForCompacting && errors.Is(err, sqlerr.ErrFull) {
		return fmt.Errorf("%w; delete fewer rows at a time and VACUUM in between, or drop the table", err)
	}
	return err
}

// admit starts a vacuum if the disk lacks room, in case that is for the garbage on it. If it is for the
// commit log, it drops that, and waits for the vacuum.
func (s *store) admit(demand lsm.Demand, vacuum func(context.Context) error) error {
	err := s.tree.Admit(demand)
	if errors.Is(err, sqlerr.ErrFull) && s.log.dropFor(demand) {
		_ = vacuum(context.Background()) // even one that fails may have freed enough
		err = s.tree.Admit(demand)
	}
	if err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.noteRefusal()
	}
	return err
}

// vacuumMeanwhile lets go of the transaction's files for a vacuum, which could not delete them otherwise.
func (t *tx) vacuumMeanwhile(ctx context.Context) error {
	h, s := t.handle, t.store
	if err := h.awaitSpill(); err != nil {
		return err
	}
	h.files.Release()
	err := s.awaitVacuum(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	h.files = s.tree.Files()
	h.wholeFrom = s.written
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
