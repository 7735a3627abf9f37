package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// A suite owns one table, in a database of its own. run changes the data, so
// each run needs a fresh load.
type suite struct {
	load, run func(*bench) error
	sqlOnly   bool
}

var suites = map[string]suite{
	"orders": {loadOrders, runOrders, true},
	"scores": {loadScores, runScores, false},
	"jobs":   {loadJobs, runJobs, false},
}

// runEngine prints a line for each workload: the engine, the workload, and its rate or size.
func runEngine(engine, root string) error {
	open, ok := engines[engine]
	if !ok {
		return fmt.Errorf("unknown engine %q", engine)
	}
	var errs []error
	for name := range strings.SplitSeq(*suiteFlag, ",") {
		s, ok := suites[name]
		if !ok {
			return fmt.Errorf("unknown suite %q", name)
		}
		b := &bench{
			engine:   engine,
			open:     open,
			dir:      filepath.Join(root, engine+"-"+name),
			rows:     *rowsFlag,
			duration: time.Duration(*secondsFlag * float64(time.Second)),
		}
		errs = append(errs, runSuite(b, name, s), errors.Join(b.failures...))
	}
	return errors.Join(errs...)
}

func runSuite(b *bench, name string, s suite) (err error) {
	if err := os.MkdirAll(b.dir, 0o755); err != nil {
		return err
	}
	if err := b.reopen(relaxed); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	if _, isSQL := b.store.(sqlDB); s.sqlOnly && !isSQL {
		return nil
	}
	if *phaseFlag != "run" {
		if err := s.load(b); err != nil {
			return fmt.Errorf("load %s: %w", name, err)
		}
		if err := b.close(); err != nil {
			return err
		}
		size, err := dirSize(b.dir)
		if err != nil {
			return err
		}
		b.print(name+"_disk_mb", float64(size)/(1<<20))
	}
	if *phaseFlag != "load" {
		if err := b.reopen(relaxed); err != nil {
			return err
		}
		if err := s.run(b); err != nil {
			return fmt.Errorf("run %s: %w", name, err)
		}
	}
	// Peak RSS counts mmapped file pages, once per connection that maps them.
	// Anonymous RSS doesn't, but it is only sampled after each workload.
	b.print(name+"_"+*phaseFlag+"_peak_rss_mb", b.peakRSS)
	b.print(name+"_"+*phaseFlag+"_anon_rss_mb", b.anonRSS)
	return nil
}
