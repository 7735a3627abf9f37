package btree

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// A model is a tree as a plain map.
type model map[string]Entry[int]

// keyOf gives keys of several lengths, and the empty one for zero.
func keyOf(n int) string { return strings.TrimRight(fmt.Sprintf("%05d", n), "0") }

func (m model) check(t *testing.T, tree *Tree[int]) {
	t.Helper()
	keys := slices.Sorted(maps.Keys(m))
	var before int64
	for i, key := range keys {
		want := Place[int]{Entry: m[key], Found: true, Before: before}
		if i+1 < len(keys) {
			want.Next = []byte(keys[i+1])
		}
		before += want.Weight
		for _, got := range []Place[int]{tree.Floor([]byte(key)), tree.Floor([]byte(key + "+")), tree.Nth(want.Before), tree.Nth(before - 1)} {
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		if got, absent := tree.Get([]byte(key)), tree.Get([]byte(key+"+")); got != want.Value || absent != 0 {
			t.Fatalf("%q has %d and the key after it %d, want %d and 0", key, got, absent, want.Value)
		}
	}
	if _, has := m[""]; !has && tree.Floor(nil).Found {
		t.Fatalf("found %+v below every key", tree.Floor(nil))
	}
	var walked []string
	for key := range tree.All() {
		walked = append(walked, string(key))
	}
	if tree.Sum() != before || !slices.Equal(walked, keys) {
		t.Fatalf("the sum is %d and the keys are %q, want %d and %q", tree.Sum(), walked, before, keys)
	}
}

// shape returns how many levels and nodes a tree has.
func shape(t *testing.T, tree *Tree[int]) (levels, nodes int) {
	t.Helper()
	if tree == nil {
		return 0, 0
	}
	for i, child := range tree.children[:tree.keys.len()] {
		below, more := shape(t, child)
		if i > 0 && below != levels || child != nil && child.keys.len() < 2 {
			t.Fatalf("a child has %d levels beside one of %d, or a single slot", below, levels)
		}
		levels, nodes = below, nodes+more
	}
	return levels + 1, nodes + 1
}

func TestChangesMatchAMapAndLeaveOlderTreesAlone(t *testing.T) {
	const keys = 3000
	random := rand.New(rand.NewPCG(1, 2))
	for name, next := range map[string]func(int) int{
		"random": func(int) int { return random.IntN(keys) }, "rising": func(i int) int { return i }, "falling": func(i int) int { return keys - i },
	} {
		t.Run(name, func(t *testing.T) {
			var tree, older *Tree[int]
			m, olderModel := model{}, model{}
			for _, removalsInTen := range []int{0, 5, 10, 2, 10} {
				for i := range keys {
					if key := keyOf(next(i)); random.IntN(10) < removalsInTen {
						tree = tree.Remove([]byte(key))
						delete(m, key)
					} else {
						m[key] = Entry[int]{[]byte(key), i + 1, 1 + random.Int64N(50)}
						tree = tree.Put([]byte(key), m[key].Value, m[key].Weight)
					}
					if i%500 == 0 || len(m) < 2*fanout {
						shape(t, tree)
						m.check(t, tree)
						olderModel.check(t, older)
						older, olderModel = tree, maps.Clone(m)
					}
				}
			}
		})
	}
}

func TestATreeIsNearlyFullIfBuiltInOrderAndShrinksWithItsEntries(t *testing.T) {
	const entries, left = 10_000, 100
	var tree *Tree[int]
	for n := range entries {
		tree = tree.Put([]byte(keyOf(n)), n, 1)
	}
	if levels, nodes := shape(t, tree); levels != 4 || nodes > entries/10 {
		t.Errorf("%d entries take %d levels and %d nodes", entries, levels, nodes)
	}
	for n := range entries {
		if n%(entries/left) != 0 {
			tree = tree.Remove([]byte(keyOf(n)))
		}
	}
	if levels, nodes := shape(t, tree); levels > 3 || nodes > left/3 {
		t.Errorf("%d entries take %d levels and %d nodes", left, levels, nodes)
	}
}

func TestAdditionsGoToTheEntryAtOrBelowTheirKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var tree *Tree[int]
	m := model{}
	for n := 10; n < 3000; n += 10 {
		tree, m[keyOf(n)] = tree.Put([]byte(keyOf(n)), n, 100), Entry[int]{[]byte(keyOf(n)), n, 100}
	}
	for range 100 {
		older, olderModel, adder := tree, maps.Clone(m), tree.Adder()
		for range random.IntN(200) {
			n, weight := random.IntN(3000), random.Int64N(3)-1
			if adder.Add([]byte(keyOf(n)), weight); n >= 10 {
				e := m[keyOf(n-n%10)]
				e.Weight += weight
				m[string(e.Key)] = e
			}
		}
		told, changed := model{}, maps.Clone(m)
		tree = adder.Finish(func(e Entry[int]) { told[string(e.Key)] = e })
		m.check(t, tree)
		olderModel.check(t, older)
		if maps.DeleteFunc(changed, func(key string, e Entry[int]) bool { return e.Weight == olderModel[key].Weight }); !reflect.DeepEqual(told, changed) {
			t.Fatalf("told of %v, want %v", told, changed)
		}
	}
}
