package local

import (
	"context"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/settdb/sett/kv"
)

func count(t *testing.T, r kv.Reader, keys kv.Range) int {
	t.Helper()
	n, err := r.Count(t.Context(), keys.Start[:1], keys)
	check(t, err)
	return int(n)
}

// rankingCosts checks counts and positions in a space of the keys 0 to size-1, and
// returns the keys read by Count, by ScanFrom, and by ScanFrom in reverse.
func rankingCosts(t *testing.T, newReader func() kv.Reader, size int) (costs [3]int64) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		r, n := newReader(), random.IntN(size)
		expectKey := func(reverse bool, skip int) {
			c := r.ScanFrom(t.Context(), []byte{'a'}, whole('a'), reverse, int64(skip))
			defer c.Close()
			equal(t, "Next", true, c.Next())
			equal(t, "key", numbered('a', n), c.Key())
		}
		for i, read := range []func(){
			func() { equal(t, "count", size-n, count(t, r, kv.Range{Start: numbered('a', n), End: whole('a').End})) },
			func() { expectKey(false, n) },
			func() { expectKey(true, size-1-n) },
		} {
			before := r.KeysRead()
			read()
			costs[i] += r.KeysRead() - before
		}
	}
	return costs
}

func TestRankingCostDoesNotGrowWithTheSpace(t *testing.T) {
	snapshots := func(s kv.Store) func() kv.Reader { return func() kv.Reader { return snap(t, s) } }
	for name, prepare := range map[string]func(s kv.Store, size int) func() kv.Reader{
		"counted after loading": func(s kv.Store, size int) func() kv.Reader {
			update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, size, "") })
			count(t, snap(t, s), whole('a'))
			return snapshots(s)
		},
		"counted before loading": func(s kv.Store, size int) func() kv.Reader {
			count(t, snap(t, s), whole('a'))
			update(t, s, func(tx kv.Tx) {
				for _, n := range rand.New(rand.NewPCG(3, 4)).Perm(size) {
					putRange(t, tx, 'a', n, n+1, "")
				}
			})
			return snapshots(s)
		},
		"counted by the loading transaction": func(s kv.Store, size int) func() kv.Reader {
			tx := begin(t, s)
			putRange(t, tx, 'a', 0, size, "")
			count(t, tx.View(), whole('a'))
			return func() kv.Reader { return tx.View() }
		},
		"counted by a transaction that rolled back": func(s kv.Store, size int) func() kv.Reader {
			update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, size, "") })
			tx := begin(t, s)
			deleteRange(t, tx, 'a', 0, size/2)
			count(t, tx, whole('a'))
			check(t, tx.Rollback())
			return snapshots(s)
		},
		"counted beside the loading transaction": func(s kv.Store, size int) func() kv.Reader {
			tx := begin(t, s)
			putRange(t, tx, 'a', 0, size, "")
			equal(t, "count", 0, count(t, snap(t, s), whole('a')))
			check(t, tx.Commit())
			return snapshots(s)
		},
	} {
		t.Run(name, func(t *testing.T) {
			small := rankingCosts(t, prepare(openStore(t, kv.Options{}), 2000), 2000)
			large := rankingCosts(t, prepare(openStore(t, kv.Options{}), many()), many())
			for i := range small {
				if large[i] > 2*small[i] || large[i] > 100*200 {
					t.Fatalf("100 reads took %v keys in a small space and %v in a large one", small, large)
				}
			}
		})
	}
}

func TestCountsBuiltBehindWritersAreCarriedForward(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1000, "") })
	old := snap(t, s)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 1000, 5000, "") })
	g := gateWrites(s)
	queued := commitLater(t, s, 5000)
	<-g.arrived
	equal(t, "the old count", 1000, count(t, old, whole('a')))

	tx := begin(t, s)
	equal(t, "the writer's count and keys read", []int64{5001, 0}, []int64{int64(count(t, tx, whole('a'))), tx.KeysRead()})
	g.verdict <- nil
	check(t, <-queued)

	// All the new keys fell into one bucket, which the first reader to need it cuts for all.
	tail := kv.Range{Start: numbered('a', 3000), End: whole('a').End}
	equal(t, "count", 2001, count(t, snap(t, s), tail))
	putRange(t, tx, 'b', 0, 1, "")
	s.persist = s.writeToTree
	check(t, tx.Commit())
	if costs := rankingCosts(t, func() kv.Reader { return snap(t, s) }, 5001); costs[0] > 100*40 {
		t.Errorf("100 counts read %d keys", costs[0])
	}
}

func TestCancelledBuildCanBeRepeated(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1000, "") })
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	r := snap(t, s)
	_, err := r.Count(ctx, []byte{'a'}, whole('a'))
	fails(t, "Count", err, context.Canceled)
	equal(t, "count", 1000, count(t, r, whole('a')))
}

func TestCountsTakeUnderTwoBytesAKey(t *testing.T) {
	s, size := openStore(t, kv.Options{}), many()
	key := func(n int) []byte {
		return append([]byte("a, then a set's name and a score"), numbered(0, n)...)
	}
	expectSmall := func(keys int) {
		t.Helper()
		equal(t, "count", keys, count(t, snap(t, s), whole('a')))
		counts := s.visible.Load().counts.Get([]byte{'a'})
		if bytes := heapOf(reflect.ValueOf(counts)); bytes >= 2*keys {
			t.Errorf("the counts of %d keys take %d bytes", keys, bytes)
		}
	}
	change := func(every, offset int, apply func(kv.Tx, []byte) error) {
		update(t, s, func(tx kv.Tx) {
			for n := offset; n < size; n += every {
				check(t, apply(tx, key(n)))
			}
		})
	}
	put := func(tx kv.Tx, key []byte) error { return tx.Put(key, nil) }
	change(2, 0, put)
	expectSmall(size / 2)
	change(2, 1, put)
	expectSmall(size)
	for offset := range 3 {
		change(4, offset, kv.Tx.Delete)
		expectSmall(size / 4 * (3 - offset))
	}
	s.Forget([]byte{'a'})
	equal(t, "counts are held after Forget", false, s.visible.Load().counts != nil)
}

// heapOf adds up the memory that a value points to, each piece rounded up to 16 bytes as the allocator does.
func heapOf(v reflect.Value) (bytes int) {
	piece := func(items int) int { return (items*int(v.Type().Elem().Size()) + 15) / 16 * 16 }
	switch kind := v.Kind(); {
	case kind == reflect.Pointer && !v.IsNil():
		return piece(1) + heapOf(v.Elem())
	case kind == reflect.Slice:
		return piece(v.Cap())
	case kind == reflect.Array:
		for _, item := range v.Seq2() {
			bytes += heapOf(item)
		}
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			bytes += heapOf(field)
		}
	}
	return bytes
}
