package local

import (
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/settdb/sett/kv"
)

// use runs reads in a snapshot of their own, and returns their use of the cache.
func use(t *testing.T, s kv.Store, read func(kv.Reader)) kv.CacheUse {
	t.Helper()
	at := snap(t, s)
	defer at.Close()
	read(at)
	return at.CacheUse()
}

// valueAt returns the value of a space's n-th key, or "absent".
func valueAt(t *testing.T, r kv.Reader, space byte, n int) string {
	value, found, err := r.Get(numbered(space, n))
	if check(t, err); !found {
		return "absent"
	}
	return string(value)
}

func TestTheCacheServesEveryKindOfRead(t *testing.T) {
	const keys = 5000
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "v") })
	equal(t, "size before any read", 0, s.Counters().CacheSize)
	cold := use(t, s, func(r kv.Reader) {
		for _, n := range rand.New(rand.NewPCG(1, 1)).Perm(keys) {
			equal(t, "value", "v", valueAt(t, r, 'a', n))
		}
	})
	if cold.Misses == 0 || cold.Misses > keys/50 || cold.Hits+cold.Misses != keys {
		t.Errorf("%d gets of a cold cache: %+v", keys, cold)
	}
	equal(t, "the store's counts", cold, s.Counters().CacheUse)

	tx := begin(t, s)
	for _, r := range []kv.Reader{snap(t, s), tx} {
		equal(t, "an absent key", "absent", valueAt(t, r, 'a', keys))
		equal(t, "values", map[string]int{"v": keys}, valuesIn(t, r, 'a'))
		equal(t, "keys read, which count cached ones", keys+1, r.KeysRead())
		equal(t, "a rank", 1234, count(t, r, kv.Range{Start: []byte{'a'}, End: numbered('a', 1234)}))
		equal(t, "misses", 0, r.CacheUse().Misses)
	}
}

func TestWithoutACacheNothingIsKept(t *testing.T) {
	s, err := open(kv.Options{})
	check(t, err)
	defer s.Close()
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 100, "v") })
	got := use(t, s, func(r kv.Reader) {
		equal(t, "value", "v", valueAt(t, r, 'a', 1))
		equal(t, "values", map[string]int{"v": 100}, valuesIn(t, r, 'a'))
	})
	equal(t, "use", kv.CacheUse{}, got)
	equal(t, "size", 0, s.Counters().CacheSize)
}

func TestTheCacheStaysWarmUnderCommitsAndOldSnapshotsKeepTheirState(t *testing.T) {
	const keys = 2000
	s := openStore(t, kv.Options{SpillBytes: 20_000})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "first") })
	old, random := snap(t, s), rand.New(rand.NewPCG(1, 1))
	valuesIn(t, old, 'a')
	for round := range 3000 {
		n, length, value := random.IntN(keys-500), 1, strings.Repeat("v", round%50)
		if round%500 == 0 { // this spills
			length = 500
		}
		update(t, s, func(tx kv.Tx) {
			for i := n; i < n+length; i++ {
				valueAt(t, tx, 'a', i)
				putRange(t, tx, 'a', i, i+1, value)
			}
			if length == 1 { // a spill may overtake a read
				equal(t, "the writer's use", kv.CacheUse{Hits: 1}, tx.CacheUse())
			}
		})
		equal(t, "use", kv.CacheUse{Hits: 1}, use(t, s, func(r kv.Reader) { equal(t, "value", value, valueAt(t, r, 'a', n)) }))
		equal(t, "the old value", "first", valueAt(t, old, 'a', n))
	}
	equal(t, "the old values", map[string]int{"first": keys}, valuesIn(t, old, 'a'))
}

func TestAFillGetsTheWritesThatItsSnapshotLacks(t *testing.T) {
	for _, later := range []int{1, 10 * mostBehind} {
		s := openStore(t, kv.Options{})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "old") })
		old := snap(t, s)
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 5, 5+later, "new") })
		equal(t, "the old value", "old", valueAt(t, old, 'a', 5))
		got := use(t, s, func(r kv.Reader) { equal(t, "the new value", "new", valueAt(t, r, 'a', 5)) })
		equal(t, "the fill was kept", later == 1, got.Hits == 1)
	}
}

func TestAFillDuringAWriteIsBroughtUpToDate(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "old") })
	s.persist = func(c change) error {
		err := s.writeToTree(c)
		scanOnce(t, s, 'a', map[string]int{"old": 10})
		return err
	}
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 5, 6, "new") })
	equal(t, "use", kv.CacheUse{Hits: 1}, use(t, s, func(r kv.Reader) { equal(t, "value", "new", valueAt(t, r, 'a', 5)) }))
}

func TestACommitThatAwaitsItsSyncIsCachedButNotSeen(t *testing.T) {
	const keys = 300 // which overflow the logs of their leaves
	for _, failure := range []error{nil, errSync} {
		s := openStore(t, kv.Options{Dir: t.TempDir()})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "old"); putRange(t, tx, 'z', 0, 5000, "old") })
		expect := func(want string) {
			t.Helper()
			got := use(t, s, func(r kv.Reader) {
				for n := range keys {
					equal(t, "value", want, valueAt(t, r, 'a', n))
				}
			})
			equal(t, "use", kv.CacheUse{Hits: keys}, got)
			scanOnce(t, s, 'a', map[string]int{want: keys})
			equal(t, "a value that was not cached before", want, valueAt(t, snap(t, s), 'z', 4000))
		}
		scanOnce(t, s, 'a', map[string]int{"old": keys})
		valueAt(t, snap(t, s), 'a', 0)
		s.persist = func(c change) error {
			check(t, s.writeToTree(c))
			equal(t, "timestamps that the cache lacks", 0, s.cache.Behind(c.ts))
			expect("old")
			return failure
		}
		tx := begin(t, s)
		putRange(t, tx, 'a', 0, keys, "new")
		putRange(t, tx, 'z', 4000, 4001, "new")
		if fails(t, "Commit", tx.Commit(), failure); failure == nil {
			expect("new")
		} else {
			expect("old")
		}
	}
}

func TestALongScanLeavesTheHotLeavesAndTheCacheWithinItsLimit(t *testing.T) {
	const limit, hot, cold = 1 << 20, 2000, 100_000
	value := strings.Repeat("v", 50)
	s := openStore(t, kv.Options{LeafCache: limit})
	update(t, s, func(tx kv.Tx) {
		putRange(t, tx, 'a', 0, hot, value)
		putRange(t, tx, 'b', 0, cold, value)
	})
	readHot := func(r kv.Reader) {
		for n := range hot {
			valueAt(t, r, 'a', n)
		}
	}
	use(t, s, readHot)
	for range 3 {
		scanOnce(t, s, 'b', map[string]int{value: cold})
		equal(t, "use by the hot keys", kv.CacheUse{Hits: hot}, use(t, s, readHot))
		if size := s.Counters().CacheSize; size > limit || size < limit/2 {
			t.Fatalf("the cache takes %d bytes", size)
		}
	}

	// In a full cache, a lone miss seldom fills a leaf, but keys that are read again and again get in.
	readFew := func(r kv.Reader) {
		for n := range 10 {
			valueAt(t, r, 'b', cold-1000*n)
		}
	}
	use(t, s, readFew)
	if second := use(t, s, readFew); second.Misses < 3 {
		t.Errorf("the second reading: %+v", second)
	}
	for range 2000 {
		use(t, s, readFew)
	}
	equal(t, "the last reading", kv.CacheUse{Hits: 10}, use(t, s, readFew))

	s.Forget([]byte{'b'})
	if size := s.Counters().CacheSize; size > limit/4 {
		t.Errorf("the cache takes %d bytes after most is forgotten", size)
	}
	check(t, s.Close())
	equal(t, "size after Close", 0, s.cache.Size())
}

func TestTheLookupsOfABulkLoadSeldomMiss(t *testing.T) {
	const keys = 20_000
	rising := make([]int, keys)
	for n := range rising {
		rising[n] = n
	}
	for name, order := range map[string][]int{"rising": rising, "scattered": rand.New(rand.NewPCG(1, 1)).Perm(keys)} {
		tx := begin(t, openStore(t, kv.Options{SpillBytes: 100 << 10}))
		for _, n := range order {
			equal(t, "a new key", "absent", valueAt(t, tx, 'a', n))
			putRange(t, tx, 'a', n, n+1, "new")
		}
		for _, n := range order {
			equal(t, "a loaded key", "new", valueAt(t, tx, 'a', n))
		}
		// A lookup misses while a spill is replacing its leaf.
		if got := tx.CacheUse(); got.Misses > keys/5 {
			t.Errorf("%s keys: %+v", name, got)
		}
	}
}

func TestForksReadThePartsOfARangeAndAddToTheirParentsCounts(t *testing.T) {
	const keys = 30_000
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, strings.Repeat("v", 100)) })
	check(t, s.Vacuum(t.Context()))
	at := snap(t, s)
	update(t, s, func(tx kv.Tx) { deleteRange(t, tx, 'a', 0, 10) })
	parts, next := at.Divide(whole('a')), 0
	if len(parts) < 4 || len(parts) > 16 {
		t.Errorf("%d parts", len(parts))
	}
	for _, part := range parts {
		fork := at.Fork()
		for c := fork.Scan(part, false); c.Next(); next++ {
			equal(t, "key", string(numbered('a', next)), string(c.Key()))
		}
		fork.Close()
	}
	equal(t, "keys", keys, next)
	equal(t, "keys read", keys, at.KeysRead())
	equal(t, "a transaction forks", false, begin(t, s).Fork() != nil)
}

// A fill allocates for each leaf that it makes, so a get's allocations show whether it has made any.
func TestGetsStopFillingLeavesThatAreNotKept(t *testing.T) {
	const keys = 5000
	for name, test := range map[string]struct {
		limit int64
		later int // the size of a value that is written after the snapshot is taken
	}{
		"a cache smaller than a leaf":   {limit: 1 << 10},
		"a cache of a leaf and a half":  {limit: 7 << 10},
		"a snapshot beyond the history": {later: historyLimit + 1},
	} {
		s := openStore(t, kv.Options{LeafCache: test.limit})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, strings.Repeat("v", 100)) })
		at := snap(t, s)
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'b', 0, 1, strings.Repeat("v", test.later)) })
		allocations := func(r kv.Reader) float64 {
			n := 0
			return testing.AllocsPerRun(1000, func() {
				n = (n + 997) % keys
				valueAt(t, r, 'a', n)
			})
		}
		if got, direct := allocations(at), allocations(at.Direct()); got > direct+2 {
			t.Errorf("%s: a get makes %v allocations, and %v without the cache", name, got, direct)
		}
	}
}

func TestLookupsLeaveLargeFillsToTheWarmer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const keys = 100_000
		s := openStore(t, kv.Options{})
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "v") })
		lookups := map[string]func(r kv.Reader, n int){
			"get": func(r kv.Reader, n int) { equal(t, "value", "v", valueAt(t, r, 'a', n)) },
			"short scan": func(r kv.Reader, n int) {
				c := r.Scan(kv.Range{Start: numbered('a', n), End: numbered('a', n+1)}, true)
				defer c.Close()
				equal(t, "found", true, c.Next())
			},
		}
		use(t, s, func(r kv.Reader) {
			for n := range keys / 2 { // shows that the program reads much
				lookups["get"](r, n)
			}
		})
		n := keys / 2
		for name, lookup := range lookups {
			n += keys / 5
			synctest.Wait()
			toWarmer, heldBack, size := s.misses, make(chan miss, mostMisses), s.cache.Size()
			s.misses = heldBack
			equal(t, "misses of a cold "+name, 1, use(t, s, func(r kv.Reader) { lookup(r, n) }).Misses)
			equal(t, "the cache's size after a cold "+name, size, s.cache.Size())
			s.misses = toWarmer
			toWarmer <- <-heldBack
			synctest.Wait()
			near := use(t, s, func(r kv.Reader) { lookup(r, n-300); lookup(r, n+300) })
			equal(t, "misses near an earlier "+name, 0, near.Misses)
		}
	})
}
