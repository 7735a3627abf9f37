package local

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/logrec"
)

const benchmarkRow = "a row of some forty bytes, as is usual.."

// commitFor has writers commit for a while, and count their commits in next.
func commitFor(b *testing.B, s kv.Store, writers int, next *atomic.Int64, while time.Duration) {
	var group sync.WaitGroup
	until := time.Now().Add(while)
	for range writers {
		group.Go(func() {
			for time.Now().Before(until) {
				n := int(next.Add(1))
				update(b, s, func(tx kv.Tx) { putRange(b, tx, 'a', 3*n, 3*n+3, benchmarkRow) })
			}
		})
	}
	group.Wait()
}

// BenchmarkLogCost gives two stores short turns, so that a drift in the disk's speed falls on both.
func BenchmarkLogCost(b *testing.B) {
	for _, writers := range []int{1, 8, 64} {
		b.Run(fmt.Sprint(writers), func(b *testing.B) {
			plain, logged := openStore(b, kv.Options{Dir: b.TempDir()}), openLogged(b, kv.Options{Dir: b.TempDir()})
			var without, with atomic.Int64
			for b.Loop() {
				commitFor(b, plain, writers, &without, 50*time.Millisecond)
				commitFor(b, logged, writers, &with, 50*time.Millisecond)
			}
			b.ReportMetric(float64(with.Load())/float64(without.Load()), "rate/unlogged")
		})
	}
}

func BenchmarkLogWithSlowReplicator(b *testing.B) {
	s := openLogged(b, kv.Options{Dir: b.TempDir()})
	s.Log().Lead(appendFunc(func(commitlog.Entry) error { time.Sleep(4 * time.Millisecond); return nil }))
	var commits atomic.Int64
	for b.Loop() {
		commitFor(b, s, 64, &commits, 500*time.Millisecond)
	}
	b.ReportMetric(float64(commits.Load())/float64(s.Log().Span().End.Number-origin.Number), "commits/append")
}

// BenchmarkLogReplay restores a million rows, alone and with a million commits after them, each of which overwrites one at random.
func BenchmarkLogReplay(b *testing.B) {
	const rows = 1_000_000
	source := openStore(b, kv.Options{})
	update(b, source, func(tx kv.Tx) { putRange(b, tx, 'a', 0, rows, benchmarkRow) })
	var saved bytes.Buffer
	check(b, backup.Write(b.Context(), snap(b, source), nil, &saved))
	check(b, source.Close())
	var tail logrec.Tail
	var log []byte // without pointers, which the collector would follow all through the run
	random, size := rand.New(rand.NewPCG(1, 2)), 0
	tail.End.Number = math.MaxInt32 // so that all entries have one size
	for range rows {
		e := tail.Next(0)
		e.Last, e.Writes = true, encoded(string(numbered('a', random.IntN(rows))), 0, benchmarkRow)
		tail.Add(e)
		log, size = e.Append(log), len(e.Append(nil))
	}
	replay := func(s kv.Store) error {
		r := replayOf(b, s)
		var entries []commitlog.Entry
		for batch := range slices.Chunk(log, 20_000*size) {
			entries = entries[:0]
			for data := range slices.Chunk(batch, size) {
				e, err := commitlog.Decode(data)
				check(b, err)
				entries = append(entries, e)
			}
			check(b, r.Apply(b.Context(), entries))
		}
		return r.Close()
	}
	restore := func(accept func(kv.Store) error) time.Duration {
		start, opts := time.Now(), kv.Options{Dir: filepath.Join(b.TempDir(), "db"), LeafCache: kv.DefaultLeafCache}
		check(b, Restore(b.Context(), opts, bytes.NewReader(saved.Bytes()), accept))
		return time.Since(start)
	}
	var alone, replayed time.Duration
	for b.Loop() {
		alone, replayed = alone+restore(acceptAny), replayed+restore(replay)
	}
	b.ReportMetric(alone.Seconds()/float64(b.N), "s/restore")
	b.ReportMetric(float64(replayed-alone)/float64(alone), "replay/restore")
}
