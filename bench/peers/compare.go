package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/timeshare"
)

// figures are one run's rates and sizes, by workload and engine.
type figures map[string]map[string]float64

// baseline is the name under which the figures of the -baseline build's Sett are kept.
const baseline = "baseline"

func compare() error {
	contenders := []string{"sett", "mattn", "modernc", "redis"}
	if *baselineFlag != "" {
		contenders = []string{"sett", baseline}
	}
	atOnce := 1
	if *sliceFlag > 0 {
		atOnce = len(contenders)
	}
	var runs []figures
	for i := range *runsFlag {
		run := figures{}
		for suite := range strings.SplitSeq(*suiteFlag, ",") {
			for engines := range slices.Chunk(contenders, atOnce) {
				what := suite + " on " + strings.Join(engines, " and ")
				log.Printf("run %d: %s", i+1, what)
				if err := run.measure(engines, suite); err != nil {
					return fmt.Errorf("%s: %w", what, err)
				}
			}
		}
		runs = append(runs, run)
	}
	results := resultsOf(runs, targets)
	if *baselineFlag != "" {
		printBesideBaseline(os.Stdout, results, runs)
		return nil
	}
	printRates(os.Stdout, results)
	printWarming(os.Stdout, runs)
	printSizes(os.Stdout, runs)
	if *chartFlag == "" {
		return nil
	}
	return os.WriteFile(*chartFlag, chart(results), 0o644)
}

// measure uses a process for each suite and engine, so that its memory is its own.
func (f figures) measure(engines []string, suite string) (err error) {
	children, outputs := make([]*exec.Cmd, len(engines)), make([]strings.Builder, len(engines))
	for i, engine := range engines {
		if children[i], err = childFor(engine, suite); err != nil {
			return err
		}
		children[i].Stdout, children[i].Stderr = &outputs[i], os.Stderr
	}
	if len(children) > 1 {
		err = timeshare.Run(*sliceFlag, children...)
	} else {
		err = children[0].Run()
	}
	for i := 0; i < len(engines) && err == nil; i++ {
		err = f.read(engines[i], outputs[i].String())
	}
	return err
}

func (f figures) read(engine, output string) error {
	for line := range strings.Lines(output) {
		var name string
		var figure float64
		if _, err := fmt.Sscan(line, new(string), &name, &figure); err != nil {
			return fmt.Errorf("reading %q: %w", line, err)
		}
		if f[name] == nil {
			f[name] = map[string]float64{}
		}
		f[name][engine] = figure
	}
	return nil
}

// childFor gives the baseline no flag that it can do without, since an older build may not know it.
func childFor(engine, suite string) (*exec.Cmd, error) {
	args := []string{"-suite", suite, "-rows", fmt.Sprint(*rowsFlag), "-seconds", fmt.Sprint(*secondsFlag)}
	if *workloadsFlag != "" {
		args = append(args, "-workloads", *workloadsFlag)
	}
	if engine == baseline {
		return exec.Command(*baselineFlag, append(args, "-engine", "sett")...), nil
	}
	self, err := os.Executable()
	return exec.Command(self, append(args, "-engine", engine, "-options", *optionsFlag)...), err
}

// A target is the least that Sett's rate should be, as a multiple of a peer's. Zero is none.
type target struct {
	workload      string
	sqlite, redis float64
}

var targets = []target{
	{"rank", 500, 5}, {"page_at_offset", 400, 5}, {"count_band", 2000, 5},
	{"score_get", 2, 5}, {"top_10", 1.5, 5},
	{"pk_get", 2, 0}, {"pk_get_x8", 2, 0}, {"email_get", 1.8, 0}, {"latest_20", 1.5, 0}, {"mixed", 1.5, 0},
	{"orders_load", 3, 0}, {"scores_load", 4, 0}, {"jobs_load", 2, 0},
	{"insert_relaxed", 2.5, 0}, {"update_indexed", 2.5, 0}, {"rescore_relaxed", 2.5, 2},
	{"queue_relaxed", 2, 0}, {"queue_relaxed_x8", 2, 0},
	{"insert_durable", 1.5, 0}, {"rescore_durable", 1.5, 0}, {"queue_durable", 1.5, 0},
	{"insert_durable_x8", 5, 0}, {"queue_durable_x8", 6, 0},
	{"group_by", 20, 0}, {"create_index", 0.8, 0}, {"scan_aggregate", 2, 0},
}

// baselineTarget is the least that any rate should be, as a multiple of that of the -baseline build.
const baselineTarget = 0.9

// A result holds medians. Each ratio is taken within a run, and is zero if the peer has no such workload.
type result struct {
	target
	rate, overSQLite, overRedis, overBaseline float64
}

func resultsOf(runs []figures, targets []target) (results []result) {
	for _, t := range targets {
		if runs[0][t.workload] == nil {
			continue
		}
		over := func(peers ...string) float64 {
			return median(runs, func(f figures) float64 {
				var best float64
				for _, peer := range peers {
					if best = max(best, f[t.workload][peer]); peer != baseline { // which is Sett, and so is run as Sett is
						best = max(best, f[t.workload+oneConn][peer])
					}
				}
				if best == 0 {
					return 0
				}
				return f[t.workload]["sett"] / best
			})
		}
		rate := median(runs, func(f figures) float64 { return f[t.workload]["sett"] })
		results = append(results, result{t, rate, over("mattn", "modernc"), over("redis"), over(baseline)})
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
