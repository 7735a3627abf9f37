package local

import (
	"math/rand/v2"
	"testing"

	"github.com/settdb/sett/kv"
)

// fewKeys allows for a seek, a jump, and the steps over one key's versions.
const fewKeys = 2 * maxVersionSteps

// cost returns the keys read to get the first three keys of a range.
func cost(t *testing.T, r kv.Reader, keys kv.Range, reverse bool) int64 {
	before := r.KeysRead()
	c := r.Scan(keys, reverse)
	defer c.Close()
	for n := 0; n < 3 && c.Next(); n++ {
		_, err := c.Value()
		check(t, err)
	}
	check(t, c.Err())
	return r.KeysRead() - before
}

// expectCheapReads reads the churned space b and its neighbours. One first read may pay for all.
func expectCheapReads(t *testing.T, newReader func() kv.Reader) {
	t.Helper()
	valuesIn(t, newReader(), 'b')
	for _, space := range []byte("abc") {
		for _, reverse := range []bool{false, true} {
			if got := cost(t, newReader(), whole(space), reverse); got > fewKeys {
				t.Errorf("space %c, reverse %v: read %d keys", space, reverse, got)
			}
		}
	}
}

func TestChurnDoesNotSlowReads(t *testing.T) {
	rounds := many()
	put := func(tx kv.Tx, n int) { putRange(t, tx, 'b', n, n+1, "v") }
	remove := func(tx kv.Tx, n int) { deleteRange(t, tx, 'b', n, n+1) }
	for name, churn := range map[string]struct {
		keys int
		step func(tx kv.Tx, n int)
	}{
		"head deleted":     {rounds + 3, remove},
		"tail deleted":     {rounds + 3, func(tx kv.Tx, n int) { remove(tx, rounds+2-n) }},
		"queue emptied":    {0, func(tx kv.Tx, n int) { put(tx, n); remove(tx, n) }},
		"key rewritten":    {3, func(tx kv.Tx, _ int) { put(tx, 1) }},
		"member re-scored": {3, func(tx kv.Tx, n int) { remove(tx, n+2); put(tx, n+3) }},
	} {
		for _, mode := range []string{"one by one", "in bulk", "uncommitted"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				s := openStore(t, kv.Options{})
				update(t, s, func(tx kv.Tx) {
					putRange(t, tx, 'a', 0, 2, "v")
					putRange(t, tx, 'b', 0, churn.keys, "v")
					putRange(t, tx, 'c', 0, 2, "v")
				})
				old, tx := snap(t, s), begin(t, s)
				for n := range rounds {
					if churn.step(tx, n); mode == "one by one" {
						check(t, tx.Commit())
						tx = begin(t, s)
					}
				}
				if mode != "uncommitted" {
					check(t, tx.Commit())
					tx = begin(t, s)
				}
				// A scan waits for a spill that is under way, whose keys would otherwise come after the first read.
				tx.Scan(whole('a'), false).Close()
				expectCheapReads(t, func() kv.Reader { return snap(t, s) })
				expectCheapReads(t, func() kv.Reader { return tx.View() })
				expectCheapReads(t, func() kv.Reader { return tx })
				expectCheapReads(t, func() kv.Reader { return old })
			})
		}
	}
}

func TestKeysReadCountsDeadKeys(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1003, "v") })
	equal(t, "keys read before", 3, cost(t, snap(t, s).Direct(), whole('a'), false))
	update(t, s, func(tx kv.Tx) { deleteRange(t, tx, 'a', 0, 1000) })
	equal(t, "keys read by the first scan, two for each dead key", 2003, cost(t, snap(t, s), whole('a'), false))
	equal(t, "keys read by the second, from the cache", 3, cost(t, snap(t, s), whole('a'), false))
}

func TestEveryClaimOfAQueueCostsTheSame(t *testing.T) {
	for name, test := range map[string]struct {
		claimsPerCommit int
		leafCache       int64
	}{"one by one": {1, kv.DefaultLeafCache}, "in one transaction": {many(), kv.DefaultLeafCache}, "with the cache off": {1, 0}} {
		t.Run(name, func(t *testing.T) {
			s, err := open(kv.Options{LeafCache: test.leafCache})
			check(t, err)
			defer s.Close()
			claims := many() / 4
			update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 10, "v") })
			tx := begin(t, s)
			var total int64
			for n := range claims {
				view := tx.View()
				before, head := view.KeysRead(), view.Scan(whole('a'), false)
				equal(t, "the head", true, head.Next() && string(head.Key()) == string(numbered('a', n)))
				total += view.KeysRead() - before
				deleteRange(t, tx, 'a', n, n+1)
				putRange(t, tx, 'a', n+10, n+11, "v")
				view.Close()
				if (n+1)%test.claimsPerCommit == 0 {
					check(t, tx.Commit())
					tx = begin(t, s)
				}
			}
			if total > int64(claims)*fewKeys {
				t.Errorf("%d claims read %d keys", claims, total)
			}
		})
	}
}

func TestRangeFoundByAnOldSnapshotServesLaterOnesAndHidesNothing(t *testing.T) {
	s := openStore(t, kv.Options{})
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1000, "old") })
	update(t, s, func(tx kv.Tx) { deleteRange(t, tx, 'a', 0, 1000) })
	old := snap(t, s)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 300, 301, "before") })
	equal(t, "the old snapshot", map[string]int{}, valuesIn(t, old, 'a'))
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 600, 601, "after") })

	latest := snap(t, s)
	equal(t, "the new snapshot", map[string]int{"before": 1, "after": 1}, valuesIn(t, latest, 'a'))
	if got := latest.KeysRead(); got > fewKeys {
		t.Errorf("read %d keys", got)
	}
}

func TestDeadRangesStayBoundedAndKeepTheBest(t *testing.T) {
	best := deadRange{"a", "b", 1000}
	dead, random := deadRanges{}.add(best), rand.New(rand.NewPCG(1, 2))
	for range 30_000 {
		start := numbered('c', random.Int())
		dead = dead.add(deadRange{string(start), keyAfter(start), minDeadRun})
		if size := dead.byStart.Sum(); size > deadRangesLimit {
			t.Fatalf("the ranges take %d bytes", size)
		}
	}
	found, _ := dead.find([]byte("a"))
	equal(t, "the best range is kept", true, found == best)
}

func TestCountingNeverPaysForTheChurnOfNeighbours(t *testing.T) {
	const rounds, size = 500, 100
	for first := 1; first < 60; first += 7 { // at many places in a bucket
		s := openStore(t, kv.Options{})
		space, own := []byte{'a'}, kv.Range{Start: numbered('a', first), End: numbered('a', first+size)}
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 3*size, "v") })
		_, err := snap(t, s).Count(t.Context(), space, own)
		check(t, err)
		// One by one, so that no bucket overfills and has a writer find the dead keys.
		for n := range rounds {
			for _, beside := range []int{first - 1, first + size} {
				key := append(numbered('a', beside), numbered('a', n)...)
				update(t, s, func(tx kv.Tx) { check(t, tx.Put(key, nil)) })
				update(t, s, func(tx kv.Tx) { check(t, tx.Delete(key)) })
			}
		}
		r := snap(t, s)
		count, err := r.Count(t.Context(), space, own)
		check(t, err)
		equal(t, "the count", int64(size), count)
		for reverse, last := range map[bool]int{false: first + size - 1, true: first} {
			c := r.ScanFrom(t.Context(), space, own, reverse, size-1)
			equal(t, "the last key", true, c.Next() && string(c.Key()) == string(numbered('a', last)))
			c.Close()
		}
		if got := r.KeysRead(); got > rounds {
			t.Errorf("from key %d: read %d keys", first, got)
		}
	}
}
