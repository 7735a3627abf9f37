package local

import (
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

func BenchmarkOpenInMemory(b *testing.B) {
	for b.Loop() {
		s, err := Open(kv.Options{})
		check(b, err)
		update(b, s, func(tx kv.Tx) { putRange(b, tx, 'a', 0, 1, "v") })
		check(b, s.Close())
	}
}

func BenchmarkDurableWriters(b *testing.B) {
	for _, writers := range []int{1, 2, 8, 64} {
		b.Run(fmt.Sprint(writers), func(b *testing.B) {
			s := openStore(b, kv.Options{Dir: b.TempDir()})
			var next atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range writers {
				group.Go(func() {
					for n := int(next.Add(1)); n <= b.N; n = int(next.Add(1)) {
						update(b, s, func(tx kv.Tx) { putRange(b, tx, 'a', 3*n, 3*n+3, "value") })
					}
				})
			}
			group.Wait()
			b.StopTimer()
		})
	}
}

func BenchmarkStatementInTransaction(b *testing.B) {
	s := openStore(b, kv.Options{Dir: b.TempDir(), NoSync: true})
	tx := begin(b, s)
	for n := 0; b.Loop(); n++ {
		savepoint := tx.Savepoint()
		tx.View().Close()
		putRange(b, tx, 'a', n, n+1, "value")
		tx.Release(savepoint)
		if n%1000 == 999 {
			check(b, tx.Commit())
			tx = begin(b, s)
		}
	}
}

// BenchmarkClaimsInOneTransaction shows what dead ranges are for.
func BenchmarkClaimsInOneTransaction(b *testing.B) {
	s := openStore(b, kv.Options{})
	tx := begin(b, s)
	for n := 0; b.Loop(); n++ {
		putRange(b, tx, 'a', n, n+1, "job")
		head := tx.Scan(whole('a'), false)
		head.Next()
		check(b, tx.Delete(head.Key()))
		head.Close()
	}
}

func BenchmarkRead(b *testing.B) {
	b.Run("Cached", func(b *testing.B) { benchmarkRead(b, kv.DefaultLeafCache) })
	b.Run("SmallCache", func(b *testing.B) { benchmarkRead(b, 1<<20) })
}

func benchmarkRead(b *testing.B, leafCache int64) {
	const keys = 1_000_000
	s := openStore(b, kv.Options{Dir: b.TempDir(), NoSync: true, LeafCache: leafCache})
	update(b, s, func(tx kv.Tx) { putRange(b, tx, 'a', 0, keys, "value") })
	space, shared := []byte{'a'}, snap(b, s)
	_, err := shared.Count(b.Context(), space, whole('a'))
	check(b, err)
	from := func() kv.Range { return kv.Range{Start: numbered('a', rand.IntN(keys)), End: whole('a').End} }
	ten := func(c kv.Cursor) error {
		defer c.Close()
		for n := 0; n < 10 && c.Next(); n++ {
			if _, err := c.Value(); err != nil {
				return err
			}
		}
		return c.Err()
	}
	for _, read := range []struct {
		name string
		run  func(kv.Reader) error
	}{
		{"BareTreeGet", func(kv.Reader) error {
			shared.(snapshot).handle.files.Get(writebuf.AppendStored(nil, from().Start), math.MaxUint64)
			return nil
		}},
		{"Get", func(r kv.Reader) error { _, _, err := r.Get(from().Start); return err }},
		{"Scan", func(r kv.Reader) error { return ten(r.Scan(from(), false)) }},
		{"ScanOnOneReader", func(kv.Reader) error { return ten(shared.Scan(from(), false)) }},
		{"Count", func(r kv.Reader) error { _, err := r.Count(b.Context(), space, from()); return err }},
		{"ScanFrom", func(r kv.Reader) error {
			return ten(r.ScanFrom(b.Context(), space, whole('a'), false, rand.Int64N(keys)))
		}},
		{"ScanFromInReverse", func(r kv.Reader) error {
			return ten(r.ScanFrom(b.Context(), space, whole('a'), true, rand.Int64N(keys)))
		}},
	} {
		b.Run(read.name, func(b *testing.B) {
			for b.Loop() {
				snapshot, err := s.Snapshot()
				if err == nil {
					err = read.run(snapshot)
					snapshot.Close()
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
