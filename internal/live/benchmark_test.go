//go:build linux || darwin

package live_test

import (
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/ownertest"
)

// BenchmarkHandover has an owner close while two attached processes write without a break. A handover's pause
// is the longest that either waits for one durable write. The owner has 100,000 fresh rows to flush as it closes.
func BenchmarkHandover(b *testing.B) {
	var total, worst time.Duration
	for b.Loop() {
		pause := handOver(b)
		total, worst = total+pause, max(worst, pause)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total.Seconds()*1000/float64(b.N), "mean-pause-ms")
	b.ReportMetric(worst.Seconds()*1000, "worst-pause-ms")
}

func handOver(b *testing.B) time.Duration {
	o := ownedWith(b, "")
	defer o.Kill()
	check(b, o.Exec(o.dsn, endless+"INSERT INTO t SELECT hex(randomblob(50)) FROM n LIMIT 100000"))
	dsn := o.dir + "?attach=on"
	var longest [2]time.Duration
	var written [2]atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for i := range longest {
		writer := ownertest.Start(b)
		defer writer.Kill()
		check(b, writer.Open(dsn))
		writers.Go(func() {
			for ; !stop.Load(); written[i].Add(1) {
				began := time.Now()
				if err := writer.Exec(dsn, "INSERT INTO t VALUES (1)"); err != nil {
					b.Error(err)
				}
				longest[i] = max(longest[i], time.Since(began))
			}
		})
	}
	awaitWrites := func() {
		for i := range written {
			before := written[i].Load()
			eventually(b, "both write", func() bool { return written[i].Load() > before+20 })
		}
	}
	awaitWrites()
	check(b, o.Close(o.dsn))
	awaitWrites()
	stop.Store(true)
	writers.Wait()
	return max(longest[0], longest[1])
}
