package kv

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// countNodes returns the size of a tree of prefixes.
func countNodes(n *prefixNode) int {
	count := 1
	for _, child := range n.children {
		count += countNodes(child)
	}
	return count
}

func TestWatchersWakeExactlyWhenAKeyWithTheirPrefixIsPut(t *testing.T) {
	type watch struct {
		prefix []byte
		wake   chan struct{}
		stop   func()
	}
	s, random := openStore(t, Options{}), rand.New(rand.NewPCG(1, 2))
	word := func(least int) (word []byte) {
		for range least + random.IntN(6) {
			word = append(word, "abc"[random.IntN(3)])
		}
		return word
	}
	var watches []watch
	for range 3000 {
		if random.IntN(60) < len(watches) {
			i := random.IntN(len(watches))
			watches[i].stop()
			watches[i].stop() // which does nothing
			watches = slices.Delete(watches, i, i+1)
		} else {
			w := watch{prefix: word(0), wake: make(chan struct{}, 1)}
			w.stop = s.Watch(w.prefix, w.wake)
			watches = append(watches, w)
		}
		put := word(1)
		update(t, s, func(tx Tx) {
			check(t, tx.Delete(word(1)))
			check(t, tx.Put(put, nil))
		})
		for _, w := range watches {
			woken := len(w.wake) > 0
			if woken {
				<-w.wake
			}
			if woken != bytes.HasPrefix(put, w.prefix) {
				t.Fatalf("after a put of %q, the watcher of %q is woken: %v", put, w.prefix, woken)
			}
		}
		if nodes := countNodes(&s.watchers.root); nodes > 2*len(watches)+1 {
			t.Fatalf("%d watchers take %d nodes", len(watches), nodes)
		}
	}
}

func TestMatchingAWriteVisitsFewOfManyWatchers(t *testing.T) {
	s := openStore(t, Options{})
	for i := range 10_000 {
		s.Watch(fmt.Appendf(nil, "set%d.", i), make(chan struct{}, 1))
	}
	for _, key := range []string{"other", "set5000.member"} {
		steps := 0
		for node, rest := &s.watchers.root, []byte(key); node != nil; node, rest = node.follow(rest) {
			steps++
		}
		if steps > len(key) {
			t.Errorf("%s takes %d steps", key, steps)
		}
	}
}

func TestASpilledTransactionWakesOnlyItsWatchersAndOnlyAtItsCommit(t *testing.T) {
	s := openStore(t, Options{SpillBytes: 1 << 10})
	fed, other, late := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	defer s.Watch([]byte("fed"), fed)()
	defer s.Watch([]byte("other"), other)()
	update(t, s, func(tx Tx) {
		check(t, tx.Put([]byte("fed1"), nil))
		check(t, tx.Put([]byte("late1"), nil))
		for i := range 1000 {
			check(t, tx.Put(fmt.Appendf(nil, "row%d", i), nil))
		}
		t.Cleanup(s.Watch([]byte("late"), late))
		equal(t, "signals before the commit", 0, len(fed)+len(late))
	})
	equal(t, "signals", []int{1, 0, 1}, []int{len(fed), len(other), len(late)})
}
