package main

import (
	"errors"
	"fmt"
	"io/fs"
	"log"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	seed      = 42
	batchSize = 1000 // rows per transaction when loading
)

// A mode says how a database is opened.
type mode struct {
	durable bool // fsync on every commit
	conns   int  // size of the connection pool
}

var (
	relaxed = mode{conns: 8}
	durable = mode{conns: 8, durable: true}
	// SQLite experts send all writes through one connection, so that writers
	// wait in Go and not in the busy handler's sleeps.
	relaxedOneConn = mode{conns: 1}
	durableOneConn = mode{conns: 1, durable: true}
)

// A store is an open database.
type store interface {
	board
	queue
	pid() int // the process that holds the data
	Close() error
}

type opener func(dir string, m mode) (store, error)

// A bench is one engine running one suite.
type bench struct {
	engine   string
	open     opener
	dir      string
	rows     int
	duration time.Duration

	store            store
	mode             mode
	peakRSS, anonRSS float64 // MiB
	failures         []error
}

// reopen makes sure the database is open in mode m.
func (b *bench) reopen(m mode) error {
	if b.store != nil && b.mode == m {
		return nil
	}
	if err := b.close(); err != nil {
		return err
	}
	s, err := b.open(b.dir, m)
	if err != nil {
		return err
	}
	b.store, b.mode = s, m
	return nil
}

func (b *bench) close() error {
	if b.store == nil {
		return nil
	}
	s := b.store
	b.store = nil
	return s.Close()
}

// A workload repeats op for the configured time, and at least once.
type workload struct {
	name    string
	workers int                    // goroutines; 0 means 1
	op      func(*rand.Rand) error // must check its own result
	verify  func() error           // optional, untimed check of the final state
}

// label names the workload in a profile, for pprof's -tagfocus.
func label(name string) (end func()) {
	pprof.SetGoroutineLabels(pprof.WithLabels(ctx, pprof.Labels("workload", name)))
	return func() { pprof.SetGoroutineLabels(ctx) }
}

// oneConn ends the name of a workload's variant that goes through one connection, in which a peer may do better.
const oneConn = "_1conn"

// isPicked reports whether the -workloads flag lets a workload run.
func isPicked(name string) bool {
	return *workloadsFlag == "" || slices.Contains(strings.Split(*workloadsFlag, ","), strings.TrimSuffix(name, oneConn))
}

// Each of these workloads is the first to read its table or index after an opening, and so fills the caches.
// Besides their whole time, they are reported for its first tenth and for its second half.
var lookups = []string{"score_get", "rank", "pk_get", "email_get", "latest_20"}

const coldPart, warmPart = "_cold", "_warm"

func (b *bench) measure(w workload) {
	if !isPicked(w.name) {
		return
	}
	workers := max(w.workers, 1)
	ops := make([]int, workers)
	cold, warm := make([]int, workers), make([]int, workers)
	slowest := make([]time.Duration, workers)
	errs := make([]error, workers)
	var wg sync.WaitGroup
	start := time.Now()
	for i := range workers {
		wg.Go(func() {
			defer label(w.name)()
			rng := rand.New(rand.NewPCG(seed, uint64(i)))
			var n, early, late int
			var elapsed, worst time.Duration
			for n == 0 || elapsed < b.duration {
				if errs[i] = w.op(rng); errs[i] != nil {
					return
				}
				now := time.Since(start)
				n, elapsed, worst = n+1, now, max(worst, now-elapsed)
				if now < b.duration/10 {
					early++
				} else if now >= b.duration/2 {
					late++
				}
			}
			ops[i], cold[i], warm[i], slowest[i] = n, early, late, worst
		})
	}
	wg.Wait()
	elapsed := time.Since(start)

	err := errors.Join(errs...)
	if err == nil && w.verify != nil {
		err = w.verify()
	}
	total := 0
	for _, n := range ops {
		total += n
	}
	b.report(w.name, total, elapsed, err)
	if err == nil && slices.Contains(lookups, w.name) { // each has one worker
		b.print(w.name+coldPart, float64(cold[0])/(b.duration/10).Seconds())
		b.print(w.name+warmPart, float64(warm[0])/(elapsed-b.duration/2).Seconds())
	}
	if workers > 1 {
		log.Printf("# %s: slowest op %v, ops per worker %d..%d", w.name,
			slices.Max(slowest).Round(time.Millisecond), slices.Min(ops), slices.Max(ops))
	}
}

// once times a single pass over all rows and reports rows per second.
func (b *bench) once(name string, pass, verify func() error) error {
	defer label(name)()
	start := time.Now()
	err := pass()
	elapsed := time.Since(start)
	if err == nil {
		err = verify()
	}
	b.report(name, b.rows, elapsed, err)
	return err
}

// batches calls load for consecutive ranges [lo, hi) that cover all rows.
func (b *bench) batches(load func(lo, hi int) error) error {
	for lo := 0; lo < b.rows; lo += batchSize {
		if err := load(lo, min(lo+batchSize, b.rows)); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) report(name string, ops int, elapsed time.Duration, err error) {
	b.peakRSS = max(b.peakRSS, procStatusMiB(b.store.pid(), "VmHWM:"))
	b.anonRSS = max(b.anonRSS, procStatusMiB(b.store.pid(), "RssAnon:"))
	if err != nil {
		fmt.Printf("%s\t%s\tFAIL\n", b.engine, name)
		b.failures = append(b.failures, fmt.Errorf("%s: %w", name, err))
		return
	}
	b.print(name, float64(ops)/elapsed.Seconds())
}

func (b *bench) print(name string, value float64) {
	fmt.Printf("%s\t%s\t%.2f\n", b.engine, name, value)
}

// expect returns err, or an error if got differs from want.
func expect[T comparable](got, want T, err error) error {
	if err == nil && got != want {
		return fmt.Errorf("got %+v, want %+v", got, want)
	}
	return err
}

// hash derives field number field of row i, so that any row can be recomputed
// without being stored. It is splitmix64, and never collides within a field.
func hash(i int, field uint64) uint64 {
	x := (uint64(i) + field<<40 + seed) * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// procStatusMiB reads a size from /proc/PID/status, or 0 where there is none.
func procStatusMiB(pid int, key string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), key)
	var kib float64
	_, _ = fmt.Sscan(rest, &kib)
	return kib / 1024
}

func dirSize(dir string) (size int64, err error) {
	err = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err != nil || d.IsDir() {
			return err
		}
		info, err := d.Info()
		if err == nil {
			size += info.Size()
		}
		return err
	})
	return size, err
}

// A variant is one way of running a write workload.
type variant struct {
	name    string
	mode    mode
	workers int
}
