package archive

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// BenchmarkRestore compares two restores from a folder: of a checkpoint of a million rows, and of that
// checkpoint with a million commits after it, each of which changes one random row.
func BenchmarkRestore(b *testing.B) {
	const rows, perSegment = 1_000_000, 10_000
	a, err := Open("file://"+filepath.ToSlash(b.TempDir()), nil)
	check(b, err)
	store, err := local.Open(kv.Options{Dir: b.TempDir(), NoSync: true})
	check(b, err)
	defer store.Close()
	random := rand.New(rand.NewPCG(1, 2))
	commit := func(from, to uint64) {
		tx, err := store.Begin(b.Context())
		check(b, err)
		for row := from; row < to; row++ {
			check(b, tx.Put(binary.BigEndian.AppendUint64([]byte("k"), row), fmt.Appendf(nil, "player %d has the score %d", row, random.Uint32())))
		}
		check(b, tx.Commit())
	}
	for row := uint64(0); row < rows; row += 1000 {
		commit(row, row+1000)
	}
	s, err := a.newSender(b.Context(), store.Log(), KeeperOptions{})
	check(b, err)
	defer s.leave()
	d := &database{sender: s, w: &world{TB: b}, store: store}
	checkpointed := d.sync().end()
	for i := range rows {
		row := random.Uint64N(rows)
		if commit(row, row+1); i%perSegment == perSegment-1 {
			check(b, s.sendLog(b.Context())) // a whole step would take another checkpoint
		}
	}
	end := d.end()
	check(b, store.Close())

	restore := func(opts RestoreOptions, want uint64) time.Duration {
		dir, began := b.TempDir(), time.Now()
		defer os.RemoveAll(dir)
		restored, err := a.Restore(b.Context(), kv.Options{Dir: dir}, opts)
		if err != nil || restored.Position.Number != want {
			b.Fatal(restored, err)
		}
		return time.Since(began)
	}
	var alone, withLog time.Duration
	for b.Loop() {
		alone += restore(at(checkpointed), checkpointed.Number)
		withLog += restore(RestoreOptions{}, end.Number)
	}
	b.ReportMetric(alone.Seconds()/float64(b.N), "s/checkpoint")
	b.ReportMetric(withLog.Seconds()/float64(b.N), "s/with-log")
	b.ReportMetric(float64(withLog)/float64(alone), "ratio")
}
