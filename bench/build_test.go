package bench

import (
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func BenchmarkOnlineBuildUnderWriters(b *testing.B) {
	const rows, writers = 1_000_000, 4
	db := openSQL(b, "sett")
	db.SetMaxIdleConns(writers + 1)
	must(db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, score INTEGER, note TEXT)"))
	must(db.Exec(series+"INSERT INTO t SELECT i, i * 7919 % 100003, 'a note of some length' FROM n", rows))

	var done atomic.Bool
	var commits atomic.Int64
	var group sync.WaitGroup
	longest := make([]time.Duration, writers)
	for writer := range writers {
		group.Go(func() {
			for r := rand.New(rand.NewPCG(uint64(writer), 1)); !done.Load(); commits.Add(1) {
				statement := []string{
					"UPDATE t SET score = score + 1 WHERE id = ?", "DELETE FROM t WHERE id = ?", "REPLACE INTO t VALUES (?, 5, 'new')",
				}[r.IntN(3)]
				started := time.Now()
				must(db.Exec(statement, r.IntN(rows)))
				longest[writer] = max(longest[writer], time.Since(started))
			}
		})
	}
	started := time.Now()
	must(db.Exec("CREATE INDEX online ON t (score)"))
	took := time.Since(started)
	done.Store(true)
	group.Wait()

	must(db.Exec("BEGIN; CREATE INDEX rested ON t (score); COMMIT"))
	entries := func(index string) [][]any { return allRows(db.Query("SELECT score, id FROM t INDEXED BY " + index)) }
	if online := entries("online"); len(online) < rows/2 || !slices.EqualFunc(online, entries("rested"), slices.Equal) {
		b.Fatal("the index that was built online differs from the one built at rest")
	}
	report(b, map[string]float64{
		"build-s": took.Seconds(), "commits": float64(commits.Load()),
		"longest-wait-ms": slices.Max(longest).Seconds() * 1e3, "build:wait": took.Seconds() / slices.Max(longest).Seconds(),
	})
}
