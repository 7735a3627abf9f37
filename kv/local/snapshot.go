package local

import (
	"sync"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/kv"
)

// snapshotParts are one piece of memory. Every lookup needs them, so they are used again where the caller allows.
type snapshotParts struct {
	reader reader
	handle handle
	stage  stage
}

var spareParts = sync.Pool{New: func() any { return new(snapshotParts) }}

func (s *store) Snapshot() (kv.Snapshot, error) {
	p := spareParts.Get().(*snapshotParts)
	p.handle.parts, p.handle.taken = p, clock.Coarse()
	v, err := s.enter(&p.handle)
	if err != nil {
		return nil, err
	}
	p.stage.diskTs, p.stage.start, p.stage.counts = v.ts, v.ts, v.counts
	p.reader.handle, p.reader.stage, p.reader.ts, p.reader.epoch = &p.handle, &p.stage, v.ts, v.epoch
	return snapshot{&p.reader}, nil
}

// Recycle implements kv.Recycler.
func (s snapshot) Recycle() (keysRead int64) {
	s.Close()
	keysRead = s.handle.reads.keys // which nothing changes once it has ended
	// A store that is closing may have found the handle in its list, and be about to lock it.
	if p := s.handle.parts; p != nil && !s.handle.store.closed.Load() {
		*p = snapshotParts{}
		spareParts.Put(p)
	}
	return keysRead
}
