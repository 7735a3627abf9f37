package bench

import (
	"context"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/settdb/sett"
)

var (
	windowFor     = flag.Duration("window-for", 5*time.Minute, "how long BenchmarkWindow writes")
	windowSeconds = flag.Int("window-seconds", 30, "how long its rows live")
	windowRate    = flag.Int("window-rate", 5000, "the rows that it writes each second")
	expiringRows  = flag.Int("expiring-rows", 1_000_000, "the rows that expire at once in BenchmarkMassExpiry")
)

const visitsSchema = `CREATE TABLE visits (id INTEGER PRIMARY KEY, account INTEGER, at REAL, page TEXT);
	CREATE INDEX by_account ON visits (account, at);
	CREATE INDEX by_time ON visits (at) RANKED EXPIRE AFTER %d;`

func openSett(b *testing.B, options string) *sett.DB {
	db := must(sett.Open(filepath.Join(b.TempDir(), "db") + options))
	b.Cleanup(func() { check(db.Close()) })
	return db
}

func number(ctx context.Context, db *sett.DB, query string, args ...any) (n int) {
	check(db.QueryRow(ctx, query, args...).Scan(&n))
	return n
}

func waitingRows(ctx context.Context, db *sett.DB) int {
	return number(ctx, db, "SELECT lag FROM sett_indexes WHERE name = 'by_time'")
}

// timings are the lengths of some calls.
type timings []time.Duration

func (t *timings) time(call func()) {
	started := time.Now()
	call()
	*t = append(*t, time.Since(started))
}

// micros returns a percentile in microseconds.
func (t *timings) micros(percentile int) float64 {
	slices.Sort(*t)
	return float64((*t)[(len(*t)-1)*percentile/100]) / float64(time.Microsecond)
}

// A windowPeriod is what BenchmarkWindow saw in a tenth of its time.
type windowPeriod struct {
	rate, diskMB      float64
	live, mostWaiting int
	writes, counts    timings
}

// BenchmarkWindow writes rows at a fixed rate, in a durable commit every 10 ms, to a table that expires them.
// After each commit it counts one account's rows. It logs each tenth of its time, and compares the last with the first whose window was full.
func BenchmarkWindow(b *testing.B) {
	const periods = 10
	db, length := openSett(b, ""), *windowFor/periods
	must(db.Exec(b.Context(), fmt.Sprintf(visitsSchema, *windowSeconds)))
	full := int((time.Duration(*windowSeconds)*time.Second + length - 1) / length)
	if full >= periods-1 {
		b.Fatal("-window-for is too short to fill a window of -window-seconds")
	}
	var all []*windowPeriod
	for i := range periods {
		p := fillWindow(b.Context(), db, length)
		all = append(all, p)
		b.Logf("%v: %.0f rows/s, %d live, at most %d waiting, %.1f MB; commit p50 %.0f µs, p99 %.0f µs; count p50 %.0f µs, p99 %.0f µs",
			time.Duration(i+1)*length, p.rate, p.live, p.mostWaiting, p.diskMB, p.writes.micros(50), p.writes.micros(99), p.counts.micros(50), p.counts.micros(99))
	}
	first, last := all[full], all[periods-1]
	figures := map[string]float64{
		"rows/s": last.rate, "live-last/first": float64(last.live) / float64(first.live), "disk-last/first": last.diskMB / first.diskMB,
		"commit-last/first": last.writes.micros(50) / first.writes.micros(50), "count-last/first": last.counts.micros(50) / first.counts.micros(50),
	}
	for _, p := range all {
		figures["most-waiting"], figures["most-disk-MB"] = max(figures["most-waiting"], float64(p.mostWaiting)), max(figures["most-disk-MB"], p.diskMB)
	}
	report(b, figures)
}

func fillWindow(ctx context.Context, db *sett.DB, length time.Duration) *windowPeriod {
	const pace, accounts = 10 * time.Millisecond, 10_000
	p, started, rows := &windowPeriod{}, time.Now(), 0
	batch := *windowRate / int(time.Second/pace)
	for next := started; time.Since(started) < length; next = next.Add(pace) {
		time.Sleep(time.Until(next))
		p.writes.time(func() {
			must(db.Exec(ctx, series+"INSERT INTO visits SELECT NULL, abs(random() % ?2), unixepoch('subsec'), '/products/' || i FROM n", batch, accounts))
		})
		rows += batch
		p.counts.time(func() { number(ctx, db, "SELECT count(*) FROM visits WHERE account = ?", rows*7919/batch%accounts) })
		p.mostWaiting = max(p.mostWaiting, waitingRows(ctx, db))
	}
	p.rate = float64(rows) / time.Since(started).Seconds()
	p.live, p.diskMB = number(ctx, db, "SELECT count(*) FROM visits"), float64(db.Stats().DiskSize)/1e6
	return p
}

// BenchmarkMassExpiry times a writer of another table before many rows expire at once, and until the last is removed.
// The writer commits one row a millisecond. One that never paused would meet the sweeper in too few of its commits to show in a percentile.
func BenchmarkMassExpiry(b *testing.B) {
	for _, sync := range []string{"full", "off"} {
		b.Run("sync="+sync, func(b *testing.B) {
			ctx, db := b.Context(), openSett(b, "?sync="+sync)
			must(db.Exec(ctx, "CREATE TABLE orders (id INTEGER PRIMARY KEY, total REAL); CREATE TABLE visits (id INTEGER PRIMARY KEY, account INTEGER, at REAL, page TEXT)"))
			must(db.Exec(ctx, series+"INSERT INTO visits SELECT i, i * 7919 % 10000, 0, '/products/' || i FROM n", *expiringRows))
			must(db.Exec(ctx, "CREATE INDEX by_account ON visits (account, at); ANALYZE; VACUUM"))
			write := func(t *timings) {
				time.Sleep(time.Millisecond)
				t.time(func() { must(db.Exec(ctx, "INSERT INTO orders (total) VALUES (9.5)")) })
			}
			var usual, meanwhile timings
			for range 2000 {
				write(&usual)
			}

			must(db.Exec(ctx, "CREATE INDEX by_time ON visits (at) RANKED EXPIRE AFTER 60")) // at which all rows have expired
			started := time.Now()
			if visible := number(ctx, db, "SELECT count(*) FROM visits WHERE at >= 0"); visible != 0 {
				b.Fatalf("%d expired rows are counted", visible)
			}
			for waitingRows(ctx, db) > 0 {
				for range 100 {
					write(&meanwhile)
				}
			}
			report(b, map[string]float64{
				"removed-rows/s": float64(*expiringRows) / time.Since(started).Seconds(), "longest-µs": meanwhile.micros(100),
				"usual-p99-µs": usual.micros(99), "p99-µs": meanwhile.micros(99), "p99/usual": meanwhile.micros(99) / usual.micros(99),
			})
		})
	}
}
