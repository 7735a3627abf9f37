package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// figures are one run's rates and sizes, by workload and engine.
type figures map[string]map[string]float64

func compare() error {
	var runs []figures
	for i := range *runsFlag {
		run := figures{}
		for suite := range strings.SplitSeq(*suiteFlag, ",") {
			for _, engine := range []string{"sett", "mattn", "modernc", "redis"} {
				log.Printf("run %d: %s on %s", i+1, suite, engine)
				if err := run.measure(engine, suite); err != nil {
					return fmt.Errorf("%s on %s: %w", suite, engine, err)
				}
			}
		}
		runs = append(runs, run)
	}
	results := resultsOf(runs)
	printRates(os.Stdout, results)
	printSizes(os.Stdout, runs)
	if *chartFlag == "" {
		return nil
	}
	return os.WriteFile(*chartFlag, chart(results), 0o644)
}

// measure uses a process for each suite and engine, so that its memory is its own.
func (f figures) measure(engine, suite string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	child := exec.Command(self, "-engine", engine, "-suite", suite, "-rows", fmt.Sprint(*rowsFlag), "-seconds", fmt.Sprint(*secondsFlag))
	child.Stderr = os.Stderr
	output, err := child.Output()
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(output)) {
		var name string
		var figure float64
		if _, err := fmt.Sscan(line, &engine, &name, &figure); err != nil {
			return fmt.Errorf("reading %q: %w", line, err)
		}
		if f[name] == nil {
			f[name] = map[string]float64{}
		}
		f[name][engine] = figure
	}
	return nil
}

// A target is the least that Sett's rate should be, as a multiple of a peer's. Zero is none.
type target struct {
	workload      string
	sqlite, redis float64
}

var targets = []target{
	{"rank", 100, 2}, {"page_at_offset", 100, 2}, {"count_band", 100, 2},
	{"score_get", 1, 2}, {"top_10", 1, 2},
	{"pk_get", 1.2, 0}, {"email_get", 1, 0}, {"latest_20", 1, 0},
	{"orders_load", 2, 0}, {"scores_load", 2, 0}, {"jobs_load", 1.2, 0},
	{"insert_relaxed", 1.5, 0}, {"update_indexed", 1.5, 0}, {"rescore_relaxed", 1.5, 1.5},
	{"queue_relaxed", 1, 0}, {"queue_relaxed_x8", 1, 0},
	{"insert_durable", 0.9, 0}, {"rescore_durable", 0.9, 0}, {"queue_durable", 0.9, 0},
	{"insert_durable_x8", 3, 0}, {"queue_durable_x8", 3, 0},
	{"group_by", 3, 0}, {"create_index", 0.7, 0}, {"scan_aggregate", 0.5, 0},
}

// A result holds medians. Each ratio is taken within a run, and is zero if the peer has no such workload.
type result struct {
	target
	rate, overSQLite, overRedis float64
}

func resultsOf(runs []figures) (results []result) {
	for _, t := range targets {
		if runs[0][t.workload] == nil {
			continue
		}
		over := func(peers ...string) float64 {
			return median(runs, func(f figures) float64 {
				var best float64
				for _, peer := range peers { // which may do better through one connection
					best = max(best, f[t.workload][peer], f[t.workload+"_1conn"][peer])
				}
				if best == 0 {
					return 0
				}
				return f[t.workload]["sett"] / best
			})
		}
		rate := median(runs, func(f figures) float64 { return f[t.workload]["sett"] })
		results = append(results, result{t, rate, over("mattn", "modernc"), over("redis")})
	}
	return results
}

func median(runs []figures, of func(figures) float64) float64 {
	values := make([]float64, len(runs))
	for i, run := range runs {
		values[i] = of(run)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
