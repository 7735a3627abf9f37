package kvtest

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/kv"
)

// keysOf returns the keys that a scan of a range finds, in rising order whatever its direction.
func (f *fixture) keysOf(r kv.Reader, keys kv.Range, reverse bool) (found []string) {
	f.Helper()
	c := r.Scan(keys, reverse)
	for c.Next() {
		found = append(found, string(c.Key()))
	}
	f.check(c.Err())
	slices.Sort(found)
	return found
}

func numberedKeys(space string, n int) (keys []string) {
	for i := range n {
		keys = append(keys, fmt.Sprintf("%s%03d", space, i))
	}
	return keys
}

func (f *fixture) remove(keys ...string) {
	f.Helper()
	tx := f.begin()
	for _, key := range keys {
		f.check(tx.Delete([]byte(key)))
	}
	f.check(tx.Commit())
}

// A store may remember that a range is empty, or how many keys it has. A load into it must be seen
// all the same, whether the range was read before the load, or after it by an older snapshot.
func loadedKeysShowWhereverReadersHaveBeen(f *fixture) {
	all := kv.Range{Start: []byte("a"), End: []byte("z")}
	for i, readLate := range []bool{false, true} {
		name := func(letter rune) string { return string(letter + rune(3*i)) }
		space, dead := []byte(name('b')), slices.Concat(numberedKeys(name('a'), 50), numberedKeys(name('c'), 50))
		f.commit(dead...)
		f.remove(dead...)
		reader, base := f.snapshot(), f.snapshot()
		read := func() {
			f.keysOf(reader, all, false)
			_, err := reader.Count(f.Context(), space, kv.PrefixRange(space))
			f.check(err)
			reader.Close()
		}
		if readLate {
			f.check(f.store.Vacuum(f.Context())) // so the load goes to files that the reader does not have
		} else {
			read()
		}
		var pairs []kv.Pair
		want := numberedKeys(name('b'), 20)
		for _, key := range want {
			pairs = append(pairs, kv.Pair{Key: []byte(key)})
		}
		f.check(f.store.Load(base, pairs))
		base.Close()
		if readLate {
			read()
		}
		f.remove(want[7]) // a dead key, at which a cursor consults what is remembered
		want = slices.Delete(want, 7, 8)

		snapshot, tx := f.snapshot(), f.begin()
		for _, r := range []kv.Reader{snapshot, snapshot.Direct(), tx, tx.Direct()} {
			for _, reverse := range []bool{false, true} {
				f.equal("loaded keys", want, f.keysOf(r, kv.Range{Start: []byte(name('a')), End: all.End}, reverse))
			}
			count, err := r.Count(f.Context(), space, kv.PrefixRange(space))
			f.check(err)
			f.equal("their count", int64(len(want)), count)
		}
		snapshot.Close()
		f.check(tx.Rollback())
	}
}

func aLoadCorrectsAnEarlierOneAndNeedsNoTurn(f *fixture) {
	f.commit("a1")
	first, holder := f.snapshot(), f.begin()
	defer first.Close()
	f.check(f.store.Load(first, []kv.Pair{{Key: []byte("x1")}, {Key: []byte("x2"), Value: []byte("loaded")}}))
	f.check(holder.Put([]byte("a2"), nil))
	f.check(holder.Commit())
	second := f.snapshot()
	defer second.Close()
	f.check(f.store.Load(second, []kv.Pair{{Key: []byte("x1"), Delete: true}, {Key: []byte("x2"), Value: []byte("corrected")}}))
	f.fails("a load of a low key", f.store.Load(second, []kv.Pair{{Key: []byte{1}}}), nil)
	f.check(f.store.Vacuum(f.Context()))
	if f.subject.OnDisk {
		f.reopen()
	}
	latest := f.snapshot()
	defer latest.Close()
	f.equal("keys", []string{"x2"}, f.keysOf(latest, kv.PrefixRange([]byte("x")), false))
	value, _, err := latest.Get([]byte("x2"))
	f.check(err)
	f.equal("value", "corrected", string(value))
}
