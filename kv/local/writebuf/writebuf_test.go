package writebuf_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/settdb/sett/kv/local/writebuf"
)

// The model is a sorted slice. One buffer serves all sizes in turn, as it serves one transaction after another.
func TestBufferKeepsItsKeysInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	orders := map[string]func(int) int{
		"ascending":  func(i int) int { return i },
		"descending": func(i int) int { return 9999 - i },
		"scattered":  func(int) int { return random.IntN(3000) },
	}
	buffer := new(writebuf.Buffer)
	for _, prefix := range []string{"", "longer than a key's start/"} {
		for _, order := range []string{"ascending", "descending", "scattered"} {
			for _, writes := range []int{3, 0, 63, 64, 2, 65, 5000, 1} {
				buffer.Reset(1, 0)
				var keys []string
				for i := range writes {
					key := fmt.Sprintf("%s%04d", prefix, orders[order](i))
					buffer.Add(new(writebuf.NewWrite([]byte(key), writebuf.Entry{}, 0)))
					keys = append(keys, key)
				}
				slices.Sort(keys)
				checkKeys(t, buffer, slices.Compact(keys))
			}
		}
	}
}

func checkKeys(t *testing.T, buffer *writebuf.Buffer, want []string) {
	t.Helper()
	node, previous := buffer.First(), ""
	for _, key := range want {
		if node == nil || string(node.Key) != key || string(node.Previous().Key) != previous {
			t.Fatalf("of %d keys, %q does not follow %q", len(want), key, previous)
		}
		// A key with a zero byte at its end is absent, and the next above that key.
		if buffer.Below([]byte(key)) != node.Previous() || buffer.Below([]byte(key+"\x00")) != node {
			t.Fatalf("of %d keys, the search misses %q", len(want), key)
		}
		if buffer.Get([]byte(key), buffer.Latest()) == nil || buffer.Get([]byte(key+"\x00"), buffer.Latest()) != nil {
			t.Fatalf("of %d keys, a get is wrong at %q", len(want), key)
		}
		node, previous = node.Next(), key
	}
	if node != nil {
		t.Fatalf("%q follows the last of %d keys", node.Key, len(want))
	}
}
