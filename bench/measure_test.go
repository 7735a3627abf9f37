package bench

import (
	"database/sql"
	"path/filepath"
	"slices"
	"testing"
	"time"

	_ "github.com/mattn/go-sqlite3"
	_ "modernc.org/sqlite"

	_ "github.com/settdb/sett"
)

func must[T any](v T, err error) T {
	check(err)
	return v
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// openSQL opens a new database on disk. SQLite gets the settings of one who wants it fast.
func openSQL(tb testing.TB, driver string) *sql.DB {
	dsn := filepath.Join(tb.TempDir(), "db")
	db := must(sql.Open(driver, dsn))
	tb.Cleanup(func() { check(db.Close()) })
	if driver != "sett" {
		db.SetMaxOpenConns(1)
		must(db.Exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -262144;" +
			"PRAGMA mmap_size = 1073741824; PRAGMA temp_store = MEMORY"))
	}
	return db
}

// series is a table n(i) of the numbers from 0 up to the first argument.
const series = "WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?1) "

// contest returns each contender's seconds per call. They take turns, so that a
// busy machine slows all alike, and the median round counts.
func contest(round time.Duration, contenders ...func()) []float64 {
	const rounds = 5
	times := make([][]float64, len(contenders))
	for range rounds {
		for i, call := range contenders {
			started, calls := time.Now(), 0
			for ; time.Since(started) < round; calls++ {
				call()
			}
			times[i] = append(times[i], time.Since(started).Seconds()/float64(calls))
		}
	}
	medians := make([]float64, len(contenders))
	for i := range times {
		slices.Sort(times[i])
		medians[i] = times[i][rounds/2]
	}
	return medians
}

// report replaces a benchmark's own timing, which would mix its contenders, with their figures.
func report(b *testing.B, figures map[string]float64) {
	b.ReportMetric(0, "ns/op")
	for unit, figure := range figures {
		b.ReportMetric(figure, unit)
	}
}
