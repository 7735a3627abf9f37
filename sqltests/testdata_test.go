package sqltests

import (
	"flag"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected results in testdata with the actual ones")

func TestRegressionFiles(t *testing.T) {
	// Only the first may rewrite, so that the others must agree with it.
	configurations := []struct {
		name string
		opts Options
	}{
		{"memory", Options{Rewrite: *rewrite}},
		{"disk", Options{OnDisk: true, leafCache: "32KiB"}},
		{"no_optimizer", Options{NoOptimizer: true, leafCache: "0"}},
	}
	forEachFile(t, "testdata", func(t *testing.T, path string) {
		if testing.Short() && strings.Contains(path, "large_") {
			t.Skip("its statements are too long for -short")
		}
		for _, c := range configurations {
			t.Run(c.name, func(t *testing.T) {
				c.opts.Output = t.Output()
				summary, err := Run(t.Context(), c.opts, path)
				if err != nil || summary.Failed > 0 {
					t.Errorf("%d failed; error: %v", summary.Failed, err)
				}
			})
		}
	})
}

func TestMain(m *testing.M) {
	ownertest.Main()
	m.Run()
}

// The usual run takes one file in eight, since each needs a folder.
func TestRegressionFilesThroughAnAttachedProcess(t *testing.T) {
	forEachFile(t, "testdata", func(t *testing.T, path string) {
		if !effort.Long() && (strings.Contains(path, "large_") || crc32.ChecksumIEEE([]byte(filepath.ToSlash(path)))%8 != 0) {
			t.Skip("it is left to SETT_LONG=1")
		}
		attached := func(dsn string) (*sett.DB, error) { return sett.Open(ownertest.Attached(t, dsn)) }
		if summary, err := Run(t.Context(), Options{Output: t.Output(), open: &attached}, path); err != nil || summary.Failed > 0 {
			t.Errorf("%d failed; error: %v", summary.Failed, err)
		}
	})
}

func TestSQLiteCorpus(t *testing.T) {
	const corpus = "../../shared/data/sqllogictest"
	if testing.Short() {
		t.Skip("the corpus is too long for -short")
	}
	if _, err := os.Stat(corpus); err != nil {
		t.Skipf("SQLite's sqllogictest files are absent: %v", err)
	}
	// SQLite itself fails these records, whose sums overflow.
	mayFail := map[string][]int{"slt_lang_aggfunc.test": {480, 484, 491, 496}}

	forEachFile(t, corpus, func(t *testing.T, path string) {
		if info, err := os.Stat(path); err == nil && info.Size() > 1<<20 && !effort.Long() {
			t.Skip("files of over 1 MiB are left to SETT_LONG=1")
		}
		var output strings.Builder
		summary, err := Run(t.Context(), Options{Output: &output}, path)
		if err != nil {
			t.Error(err)
		}
		failed := failedLines(output.String(), path)
		if len(failed) != summary.Failed && err == nil {
			t.Errorf("%d records failed, but %d were reported", summary.Failed, len(failed))
		}
		allowed := mayFail[filepath.Base(path)]
		failed = slices.DeleteFunc(failed, func(line int) bool { return slices.Contains(allowed, line) })
		if len(failed) > 0 {
			t.Errorf("%d passed, %d failed, starting with:\n%.4000s", summary.Passed, len(failed), output.String())
		}
	})
}

// forEachFile runs a parallel subtest for each file below dir.
func forEachFile(t *testing.T, dir string, test func(t *testing.T, path string)) {
	t.Helper()
	paths, err := filesAt(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range paths {
		name, err := filepath.Rel(dir, path)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(strings.ReplaceAll(name, string(filepath.Separator), "-"), func(t *testing.T) {
			t.Parallel()
			test(t, path)
		})
	}
}
