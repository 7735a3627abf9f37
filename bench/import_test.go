package bench

import (
	"bufio"
	"database/sql"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"runtime/metrics"
	"slices"
	"testing"
	"time"

	"github.com/settdb/sett/repl"
)

var importRows = flag.Int("import-rows", 1_000_000, "the rows of BenchmarkImport's file")

const peopleTable = "CREATE TABLE people (id INTEGER PRIMARY KEY, email TEXT, name TEXT, score REAL);"

// BenchmarkImport times each shell from its start to its exit, with its default settings.
// The ids rise, and the emails are in random order.
func BenchmarkImport(b *testing.B) {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		b.Skip("sqlite3 is not installed")
	}
	file := writePeople(b, *importRows)
	for _, c := range []struct{ name, index string }{
		{"index", "CREATE INDEX by_email ON people (email)"},
		{"unique", "CREATE UNIQUE INDEX by_email ON people (email)"},
		{"key-only", ""},
	} {
		b.Run(c.name, func(b *testing.B) {
			const rounds = 3
			var ours, theirs []float64
			for range rounds {
				dir := b.TempDir()
				settPath, sqlitePath := filepath.Join(dir, "sett"), filepath.Join(dir, "sqlite")
				ours = append(ours, secondsOf(func() { importInSett(b, settPath, peopleTable+c.index, file) }))
				theirs = append(theirs, secondsOf(func() {
					must(exec.Command("sqlite3", "-bail", sqlitePath, peopleTable+c.index, ".import --csv --skip 1 '"+file+"' people").Output())
				}))
				if got, want := summarizePeople("sett", settPath), summarizePeople("sqlite3", sqlitePath); got != want {
					b.Fatalf("Sett has %s, and SQLite %s", got, want)
				}
				check(os.RemoveAll(dir))
			}
			slices.Sort(ours)
			slices.Sort(theirs)
			report(b, map[string]float64{"sett-s": ours[rounds/2], "sqlite3-s": theirs[rounds/2], "sett:sqlite3": ours[rounds/2] / theirs[rounds/2]})
		})
	}
}

// BenchmarkImportMemory compares the peak of the live heap with that for three times the rows.
func BenchmarkImportMemory(b *testing.B) {
	var peaks []float64
	for _, rows := range []int{*importRows, 3 * *importRows} {
		file := writePeople(b, rows)
		peaks = append(peaks, peakLiveHeap(func() {
			importInSett(b, filepath.Join(b.TempDir(), "sett"), peopleTable+"CREATE INDEX by_email ON people (email)", file)
		}))
	}
	report(b, map[string]float64{"peak-MB": peaks[0] / 1e6, "peak-MB-3x-rows": peaks[1] / 1e6, "growth": peaks[1] / peaks[0]})
}

func writePeople(b *testing.B, rows int) (path string) {
	path = filepath.Join(b.TempDir(), "people.csv")
	file := must(os.Create(path))
	w, r := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	fmt.Fprintln(w, "id,email,name,score")
	for i := range rows {
		fmt.Fprintf(w, "%d,%016x@example.com,Person %d,%.2f\n", i+1, r.Uint64(), r.IntN(10_000), r.Float64()*1000)
	}
	check(w.Flush())
	check(file.Close())
	return path
}

func importInSett(b *testing.B, path, schema, file string) {
	check(repl.Run(b.Context(), repl.Options{
		Database: path, Scripts: []string{schema, ".import '" + file + "' people"}, Stdout: io.Discard, Stderr: io.Discard,
	}))
}

func summarizePeople(driver, path string) (summary string) {
	db := must(sql.Open(driver, path))
	defer db.Close()
	check(db.QueryRow(`SELECT printf('%d %d %s %d %.0f %d', count(*), sum(id), max(email), sum(length(name)), sum(round(score * 100)),
		(SELECT count(*) FROM people WHERE email < '1')) FROM people`).Scan(&summary))
	return summary
}

func secondsOf(work func()) float64 {
	started := time.Now()
	work()
	return time.Since(started).Seconds()
}

// peakLiveHeap returns the most bytes that a garbage collection found in use during work.
func peakLiveHeap(work func()) float64 {
	runtime.GC()
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	sample, peak := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, uint64(0)
	for {
		select {
		case <-done:
			return float64(peak)
		case <-time.After(10 * time.Millisecond):
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	}
}
