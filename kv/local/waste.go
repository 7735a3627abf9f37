package local

import (
	"slices"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
)

func (s *store) Waste() int64 {
	var h handle // keeps the files open, should the store close
	if _, err := s.enter(&h); err != nil {
		return 0
	}
	g := s.sampledGarbage()
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended != nil {
		return 0
	}
	defer h.end(sqlerr.ErrClosed)
	return g.waste(h.files)
}

func (s *store) sampledGarbage() garbage {
	s.mu.Lock()
	defer s.mu.Unlock()
	g := s.garbage
	g.sample = slices.Clone(g.sample)
	return g
}

// waste estimates from the sample how many bytes the deletions and what they hide take.
func (g garbage) waste(files *lsm.FileSet) (size int64) {
	for _, stored := range g.sample {
		size += wasteAt(files, stored) * g.deletions / int64(len(g.sample))
	}
	return size
}
