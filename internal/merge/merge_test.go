package merge_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/merge"
)

// A list is a source of items, each a key of one byte and then the number of its list.
type list struct {
	items   [][]byte
	current []byte
	err     error // given in place of the end
}

func (l *list) Advance() ([]byte, bool, error) {
	if len(l.items) == 0 {
		return nil, false, l.err
	}
	l.current, l.items = l.items[0], l.items[1:]
	return l.current[:1], true, nil
}

func TestMergeAgreesWithAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 400 {
		sources, descending := round/2%20, round%2 == 1
		byKey := func(a, b []byte) int {
			if descending {
				a, b = b, a
			}
			return bytes.Compare(a[:1], b[:1])
		}
		var m merge.Merger[*list]
		var want, got [][]byte
		m.Reset(sources, descending)
		for number := range sources {
			source := &list{}
			for range random.IntN(6) {
				source.items = append(source.items, []byte{byte(random.IntN(10)), byte(number)})
			}
			slices.SortFunc(source.items, byKey)
			want = append(want, source.items...)
			m.Add(source)
		}
		slices.SortStableFunc(want, byKey)
		for m.Next() {
			got = append(got, m.Current().current)
		}
		if diff := cmp.Diff(want, got); diff != "" || m.Err() != nil || m.Next() {
			t.Fatalf("round %d: %v (-want +got):\n%s", round, m.Err(), diff)
		}
	}
}

func TestErrorOfOneSourceEndsTheMerge(t *testing.T) {
	broken := errors.New("broken")
	for before := range 2 {
		var m merge.Merger[*list]
		m.Add(&list{items: [][]byte{{5}, {6}}})
		m.Add(&list{items: [][]byte{{1}}[:before], err: broken})
		items := 0
		for m.Next() {
			items++
		}
		if items != before || m.Next() || !errors.Is(m.Err(), broken) {
			t.Errorf("got %d items and %v, want %d and the source's error", items, m.Err(), before)
		}
	}
}
