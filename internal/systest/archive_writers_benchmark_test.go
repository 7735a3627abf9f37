//go:build unix

package systest

import (
	"flag"
	"fmt"
	"os"
	process "os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/timeshare"
)

var paymentsDSN = flag.String("payments-in", "", "BenchmarkArchiveWriters sets this for its own children: the database whose rate of commits one is to print")

// BenchmarkArchiveWriters runs durable one-row commits in two processes, one with an archive and one without. They take
// turns of 50 ms, so each pays for its own background work. The ratio is the median over the pairs of processes.
func BenchmarkArchiveWriters(b *testing.B) {
	const pairs, length, slice = 5, 8 * time.Second, 50 * time.Millisecond
	archived := func(b *testing.B) string { return b.TempDir() + "?archive=" + fileURL(b.TempDir()) }
	for _, writers := range []int{1, 8, 64} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			if *paymentsDSN != "" {
				db := openPayments(b, *paymentsDSN)
				fmt.Println("rate:", commitRate(b, db, writers, length))
				return
			}
			var rates, ratios []float64
			for range pairs {
				plain, plainRate := payingChild(b, b.TempDir())
				other, otherRate := payingChild(b, archived(b))
				mustDo(timeshare.Run(slice, plain, other))
				rates, ratios = append(rates, 2*plainRate()), append(ratios, otherRate()/plainRate()) // each had half the time
			}
			db := openPayments(b, archived(b))
			lag := worstLag(db, func() { commitRate(b, db, writers, length/2) })
			reportFigures(b, map[string]float64{"plain-commits/s": medianOf(rates), "archived/plain": medianOf(ratios), "worst-lag-s": lag.Seconds()})
		})
	}
}

func openPayments(b *testing.B, dsn string) *sett.DB {
	db := must(sett.Open(dsn))
	b.Cleanup(func() { mustDo(db.Close()) })
	if must(db.Exec(b.Context(), paymentsTable)); strings.Contains(dsn, "archive=") {
		mustDo(db.WaitForArchive(b.Context()))
	}
	return db
}

// payingChild returns a process that runs this same benchmark on one database, and the means to read its rate once it has ended.
func payingChild(b *testing.B, dsn string) (_ *process.Cmd, rate func() float64) {
	var output strings.Builder
	child := process.CommandContext(b.Context(), must(os.Executable()), "-test.run=^$", "-test.bench="+b.Name()+"$", "-test.benchtime=1x", "-payments-in="+dsn)
	child.Stdout, child.Stderr = &output, os.Stderr
	return child, func() (rate float64) {
		_, figure, _ := strings.Cut(output.String(), "rate:")
		must(fmt.Sscan(figure, &rate))
		return rate
	}
}

// commitRate returns the commits per second. If there is an archive, the time counts until that has them all.
func commitRate(b *testing.B, db *sett.DB, writers int, length time.Duration) float64 {
	var commits atomic.Int64
	var working sync.WaitGroup
	started := time.Now()
	for range writers {
		working.Go(func() {
			for time.Since(started) < length {
				must(db.Exec(b.Context(), addPayment, commits.Add(1)))
			}
		})
	}
	working.Wait()
	if !db.Stats().ArchivedUntil.IsZero() {
		mustDo(db.WaitForArchive(b.Context()))
	}
	return float64(commits.Load()) / time.Since(started).Seconds()
}

// worstLag does not take the database's word for the lag. Commits never pause during the work,
// so the oldest one that the archive lacks is as old as the newest one that it has.
func worstLag(db *sett.DB, work func()) (worst time.Duration) {
	done, started := make(chan struct{}), time.Now()
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return worst
		case <-time.After(10 * time.Millisecond):
			worst = max(worst, min(time.Since(started), time.Since(db.Stats().ArchivedUntil)))
		}
	}
}
