// Package sqltests runs sqllogictest files against Sett. Given the file
//
//	query I
//	SELECT 1 + 1
//	----
//	3
//
// [Run] counts one failure, and writes its file, its line and a diff of 3 and 2.
// The format is described in docs/testing.md.
package sqltests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/settdb/sett"
)

// Options configure [Run]. The zero value runs in memory and only counts.
type Options struct {
	// Output gets each failed record as it happens, starting with "FILE:LINE: ".
	Output io.Writer
	// OnDisk keeps each file's database in a temporary folder.
	OnDisk bool
	// NoOptimizer starts each connection with PRAGMA optimizer = off, and skips
	// the EXPLAIN records.
	NoOptimizer bool
	// Rewrite replaces expected results that differ with the actual ones, in the
	// file, and counts their records as passed.
	Rewrite bool
	// Timeout is how long one record may run or wait. Zero means a minute.
	Timeout time.Duration

	// leafCache is the DSN option of that name, or empty for the default.
	leafCache string
	// open, if it is not nil, takes the place of sett.Open for a file's DSN.
	// It is a pointer so that Options stays comparable.
	open *func(dsn string) (*sett.DB, error)
}

// A Summary counts statement and query records. A file that could not be run, or
// that failed its closing integrity check, adds one to Failed.
type Summary struct {
	Passed, Failed int
}

// Run runs each file on a new database, and then checks that database's integrity.
// A folder stands for the .slt and .test files below it.
//
// A record that fails is no error: the caller must look at the summary too. The
// error names the files that are unreadable, malformed or empty, or says that no
// record ran.
func Run(ctx context.Context, opts Options, paths ...string) (Summary, error) {
	if opts.Output == nil {
		opts.Output = io.Discard
	}
	if opts.Timeout == 0 {
		opts.Timeout = time.Minute
	}
	var files []string
	for _, path := range paths {
		found, err := filesAt(path)
		if err != nil {
			return Summary{Failed: 1}, err
		}
		files = append(files, found...)
	}

	var summary Summary
	var errs []error
	for _, path := range files {
		if err := runFile(ctx, path, opts, &summary); err != nil {
			summary.Failed++
			errs = append(errs, err)
			if ctx.Err() != nil {
				break
			}
		}
	}
	if summary == (Summary{}) {
		return summary, errors.New("no records ran")
	}
	return summary, errors.Join(errs...)
}

func filesAt(path string) ([]string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, err
	}
	var files []string
	err := fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		if ext := filepath.Ext(name); err == nil && !entry.IsDir() && (ext == ".slt" || ext == ".test") {
			files = append(files, filepath.Join(path, name))
		}
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s: no records: the folder holds no .slt or .test file", path)
	}
	return files, nil
}

func runFile(ctx context.Context, path string, opts Options, summary *Summary) (err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	f, err := parseFile(path, string(text))
	if err != nil {
		return err
	}
	db, err := openDatabase(opts)
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	defer func() { err = errors.Join(err, db.close()) }()

	r := runner{opts: opts, file: f, db: db, summary: summary, labels: map[string]labelled{}}
	if err := r.run(ctx); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if len(r.edits) == 0 {
		return nil
	}
	return replaceFile(path, f.edited(r.edits))
}
