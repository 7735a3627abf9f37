package watch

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
	s, random := new(Set), rand.New(rand.NewPCG(1, 2))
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
			w.stop = s.Add(w.prefix, w.wake)
			watches = append(watches, w)
		}
		put := word(1)
		s.Note(slices.Values([][]byte{put}))
		s.Publish()
		for _, w := range watches {
			woken := len(w.wake) > 0
			if woken {
				<-w.wake
			}
			if woken != bytes.HasPrefix(put, w.prefix) {
				t.Fatalf("after a put of %q, the watcher of %q is woken: %v", put, w.prefix, woken)
			}
		}
		if nodes := countNodes(&s.root); nodes > 2*len(watches)+1 {
			t.Fatalf("%d watchers take %d nodes", len(watches), nodes)
		}
	}
}

func TestMatchingAWriteVisitsFewOfManyWatchers(t *testing.T) {
	s := new(Set)
	for i := range 10_000 {
		s.Add(fmt.Appendf(nil, "set%d.", i), make(chan struct{}, 1))
	}
	for _, key := range []string{"other", "set5000.member"} {
		steps := 0
		for node, rest := &s.root, []byte(key); node != nil; node, rest = node.follow(rest) {
			steps++
		}
		if steps > len(key) {
			t.Errorf("%s takes %d steps", key, steps)
		}
	}
}
