// Peers runs the same seeded, self-checking workloads on Sett, on mattn's and
// modernc's SQLite, and on a Redis server that it starts, and prints Sett's ratios.
//
//	go run ./peers
//
// With -baseline it takes turns with another build of itself, such as an earlier release's.
// With -engine it measures that engine alone, and prints its rates.
// A workload that fails or gives a wrong answer makes the exit status 1.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime/pprof"
	"slices"
	"strings"
)

var (
	rowsFlag      = flag.Int("rows", 1_000_000, "rows per table")
	secondsFlag   = flag.Float64("seconds", 2, "seconds per workload")
	suiteFlag     = flag.String("suite", "orders,scores,jobs", "suites to run")
	runsFlag      = flag.Int("runs", 3, "runs of the comparison, of which the median counts")
	chartFlag     = flag.String("chart", "", "also draw the ratios in this SVG file")
	optionsFlag   = flag.String("options", "", "add these to Sett's DSN, such as leaf_cache=16MiB; the baseline does not get them")
	workloadsFlag = flag.String("workloads", "", "run only the loads and these workloads, such as pk_get,top_10")
	sliceFlag     = flag.Duration("slice", 0, "with -baseline: run both builds at once, each for so long in turn, which halves their rates and steadies the ratios")
	baselineFlag  = flag.String("baseline", "", "compare with the Sett of this other build of peers, instead of SQLite and Redis")
	engineFlag    = flag.String("engine", "", "measure only sett, mattn, modernc or redis")
	phaseFlag     = flag.String("phase", "all", "with -engine: all, or load and then run as two processes sharing -dir")
	dirFlag       = flag.String("dir", "", "with -engine: data folder, kept afterwards (default: a temporary one)")
	profileFlag   = flag.String("cpuprofile", "", "with -engine: write a profile, labelled by workload, to this file")
)

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	for name := range strings.SplitSeq(*workloadsFlag, ",") {
		if name != "" && !slices.ContainsFunc(targets, func(t target) bool { return t.workload == name }) {
			return fmt.Errorf("unknown workload %q", name)
		}
	}
	switch {
	case *rowsFlag < batchSize:
		return fmt.Errorf("-rows must be at least %d", batchSize)
	case *runsFlag < 1:
		return errors.New("-runs must be at least 1")
	case !slices.Contains([]string{"all", "load", "run"}, *phaseFlag):
		return errors.New("-phase must be all, load or run")
	case *phaseFlag != "all" && *dirFlag == "":
		return errors.New("-phase needs -dir")
	case *baselineFlag != "" && (*engineFlag != "" || *chartFlag != ""):
		return errors.New("-baseline goes with neither -engine nor -chart")
	case *sliceFlag != 0 && (*baselineFlag == "" || *sliceFlag < 0):
		return errors.New("-slice needs -baseline, and must be positive")
	case *engineFlag == "":
		return compare()
	}
	root := *dirFlag
	if root == "" {
		if root, err = os.MkdirTemp("", "sett-peers"); err != nil {
			return err
		}
		defer os.RemoveAll(root)
	}
	if *profileFlag != "" {
		file, err := os.Create(*profileFlag)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	return runEngine(*engineFlag, root)
}
