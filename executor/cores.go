package executor

import (
	"runtime"
	"sync/atomic"
	"time"
)

// Cores shares the processor among the long scans on one store, and keeps a core free while others write.
// A commit passes through several goroutines, and on a busy processor each of them would wait for a core.
// The zero value is ready for use.
type Cores struct {
	workers atomic.Int64 // that are running
	writes  atomic.Int64 // statements so far
}

func (c *Cores) noteWrite() {
	if c != nil {
		c.writes.Add(1)
	}
}

// A writeWatch tells one scan whether other statements are writing.
type writeWatch struct {
	cores     *Cores
	writes    int64     // their count at the last look
	lastWrite time.Time // when that was last seen to change
}

func (c *Cores) watchWrites() writeWatch { return writeWatch{cores: c, writes: c.writes.Load()} }

// mostWorkers returns how many may run now, for all scans together.
func (w *writeWatch) mostWorkers() int {
	// This is longer than a sync takes, so a writer that waits for the disk still counts.
	const writerStays = 50 * time.Millisecond
	if writes := w.cores.writes.Load(); writes != w.writes {
		w.writes, w.lastWrite = writes, time.Now()
	}
	cores := runtime.GOMAXPROCS(0)
	if cores == 1 || time.Since(w.lastWrite) < writerStays {
		return cores - 2 // one is for the writer, and one for the scan itself
	}
	return 2 * cores // so that no core is idle while the scan waits for a slow part
}
