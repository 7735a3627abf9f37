package executor

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"
)

// A sort in memory reads no key and calls no function, so only its ticks show its work: one for each comparison or move.
func TestCancelledSortEndsAtOnce(t *testing.T) {
	const items = 50_000
	steps := func(cancelled bool) (uint, error) {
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
	if whole, err := steps(false); err != nil || whole < 2*items {
		t.Errorf("the whole sort took %d steps, and gave %v", whole, err)
	}
	if cut, err := steps(true); !errors.Is(err, context.Canceled) || cut > items/100 {
		t.Errorf("the cancelled sort took %d steps, and gave %v", cut, err)
	}
}

func TestSorterAgreesWithAStableSort(t *testing.T) {
	type pair struct{ key, record []byte }
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 0))
		var m machine
		m.reset(t.Context(), Env{MemoryLimit: 1 << 30})
		s, want := m.newSorter(), make([]pair, 3000)
		if seed%3 == 0 {
			s.top = 200
		}
		// The keys share a start, and their ends have so few values that many are equal, or differ only by zeros.
		shared, longest, values := bytes.Repeat([]byte{byte(seed % 2)}, r.IntN(deepestHead+16)), 1+r.IntN(20), 1<<r.IntN(9)
		for i := range want {
			key := slices.Clone(shared)
			for range r.IntN(longest) {
				key = append(key, byte(r.IntN(values)))
			}
			if want[i] = (pair{key, binary.AppendUvarint(nil, uint64(i))}); s.admits(key) {
				s.add(key, want[i].record)
			}
		}
		slices.SortStableFunc(want, func(a, b pair) int { return bytes.Compare(a.key, b.key) })
		s.finish()
		for i, p := range want[:min(int64(len(want)), s.top)] {
			if !s.next() || !bytes.Equal(s.key, p.key) || !bytes.Equal(s.record, p.record) {
				t.Fatalf("seed %d: item %d is %x: %x, want %x: %x", seed, i, s.key, s.record, p.key, p.record)
			}
		}
	}
}
