package systest

import (
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/settdb/sett"
)

const (
	paymentsTable = "CREATE TABLE payments (id INTEGER PRIMARY KEY, account INTEGER, note TEXT)"
	addPayment    = "INSERT INTO payments (account, note) VALUES (?1, 'paid for order ' || ?1 || ' by card, and asked for a receipt')"
)

func medianOf(figures []float64) float64 {
	return slices.Sorted(slices.Values(figures))[len(figures)/2]
}

var restoreRows = flag.Int("restore-rows", 1_000_000, "the rows of BenchmarkArchiveRestore's checkpoint, and the commits after it")

// BenchmarkArchiveRestore restores one archive to two moments, in turns: to its checkpoint, and to the end of as many one-row commits after that.
func BenchmarkArchiveRestore(b *testing.B) {
	dir, url := b.TempDir()+"?sync=off", fileURL(b.TempDir())
	use := func(dsn string, work func(*sett.DB)) {
		db := must(sett.Open(dsn))
		work(db)
		mustDo(db.Close())
	}
	send := func(db *sett.DB) { mustDo(db.WaitForArchive(b.Context())) }
	use(dir, func(db *sett.DB) {
		must(db.Exec(b.Context(), paymentsTable+"; WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ?1) "+
			"INSERT INTO payments (account, note) SELECT i, 'paid for order ' || i || ' by card, and asked for a receipt' FROM n", *restoreRows))
	})
	use(dir+"&archive="+url, send)
	checkpointed := time.Now()
	// Without the option nothing is sent, so no later checkpoint can shorten the log that the restore replays.
	var committed time.Time
	use(dir, func(db *sett.DB) {
		for i := range *restoreRows {
			must(db.Exec(b.Context(), addPayment, i))
		}
		committed = time.Now()
		must(db.Exec(b.Context(), addPayment, -1))
	})
	use(dir+"&archive="+url, send)

	restoreTo := func(moment time.Time, rows int) float64 {
		target, started := filepath.Join(b.TempDir(), "db"), time.Now()
		must(sett.RestoreArchive(b.Context(), target, sett.ArchiveSource{URL: url, At: moment}))
		took := time.Since(started)
		use(target, func(db *sett.DB) {
			var count int
			if mustDo(db.QueryRow(b.Context(), "SELECT count(*) FROM payments").Scan(&count)); count != rows {
				b.Fatalf("restored %d rows, want %d", count, rows)
			}
		})
		mustDo(os.RemoveAll(target))
		return took.Seconds()
	}
	var alone, withLog []float64
	for range 3 {
		alone, withLog = append(alone, restoreTo(checkpointed, *restoreRows)), append(withLog, restoreTo(committed, 2**restoreRows))
	}
	reportFigures(b, map[string]float64{"checkpoint-s": medianOf(alone), "with-log-s": medianOf(withLog), "with-log/checkpoint": medianOf(withLog) / medianOf(alone)})
}

// reportFigures replaces a benchmark's own timing, which would mix the two sides that it compares.
func reportFigures(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
