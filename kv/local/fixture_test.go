package local

import (
	gocmp "cmp"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/kv"
)

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func equal[T any](tb testing.TB, what string, want, got T) {
	tb.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		tb.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func fails(tb testing.TB, what string, err, target error) {
	tb.Helper()
	if !errors.Is(err, target) {
		tb.Fatalf("%s: got error %v, want %v", what, err, target)
	}
}

// openStore gives the store a cache of the default size, unless the options have another.
func openStore(tb testing.TB, opts kv.Options) *store {
	tb.Helper()
	opts.LeafCache = gocmp.Or(opts.LeafCache, kv.DefaultLeafCache)
	s, err := open(opts)
	check(tb, err)
	tb.Cleanup(func() { check(tb, s.Close()) })
	return s
}

func begin(tb testing.TB, s kv.Store) kv.Tx {
	tb.Helper()
	tx, err := s.Begin(tb.Context())
	check(tb, err)
	return tx
}

func update(tb testing.TB, s kv.Store, change func(kv.Tx)) {
	tb.Helper()
	tx := begin(tb, s)
	change(tx)
	check(tb, tx.Commit())
}

func snap(tb testing.TB, s kv.Store) kv.Snapshot {
	tb.Helper()
	snapshot, err := s.Snapshot()
	check(tb, err)
	tb.Cleanup(snapshot.Close)
	return snapshot
}

// numbered returns the n-th key of a space.
func numbered(space byte, n int) []byte {
	return binary.BigEndian.AppendUint64([]byte{space}, uint64(n))
}

func whole(space byte) kv.Range { return kv.PrefixRange([]byte{space}) }

func putRange(tb testing.TB, tx kv.Tx, space byte, from, to int, value string) {
	for n := from; n < to; n++ {
		if err := tx.Put(numbered(space, n), []byte(value)); err != nil {
			tb.Fatal(err)
		}
	}
}

func deleteRange(tb testing.TB, tx kv.Tx, space byte, from, to int) {
	for n := from; n < to; n++ {
		if err := tx.Delete(numbered(space, n)); err != nil {
			tb.Fatal(err)
		}
	}
}

// valuesIn counts how often each value occurs in a space.
func valuesIn(tb testing.TB, r kv.Reader, space byte) map[string]int {
	tb.Helper()
	values := map[string]int{}
	c := r.Scan(whole(space), false)
	for c.Next() {
		value, err := c.Value()
		if err != nil {
			tb.Fatal(err)
		}
		values[string(value)]++
	}
	check(tb, c.Err())
	return values
}

// many is the size of the tests on churn and counts.
func many() int { return effort.Pick(10_000, 40_000, 200_000) }

func keysIn(t *testing.T, dir string) int {
	s := openStore(t, kv.Options{Dir: dir})
	n := valuesIn(t, snap(t, s), 'a')["value"]
	check(t, s.Close())
	return n
}
