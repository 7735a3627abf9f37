package executor

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
)

// A sort in memory reads no key and calls no function, so only its ticks show its work: one for each comparison.
func TestCancelledSortEndsInAboutOnePass(t *testing.T) {
	const items = 50_000
	comparisons := func(cancelled bool) (uint, error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		var m machine
		m.reset(ctx, Env{MemoryLimit: 1 << 30})
		s, r := m.newSorter(), rand.New(rand.NewPCG(1, 2))
		for range items {
			s.add(binary.BigEndian.AppendUint64(nil, r.Uint64()), nil)
		}
		if cancelled {
			cancel()
		}
		s.finish()
		return m.ticks, m.err
	}
	if whole, err := comparisons(false); err != nil || whole < 10*items {
		t.Errorf("the whole sort made %d comparisons, and gave %v", whole, err)
	}
	if cut, err := comparisons(true); !errors.Is(err, context.Canceled) || cut > 4*items {
		t.Errorf("the cancelled sort made %d comparisons, and gave %v", cut, err)
	}
}
