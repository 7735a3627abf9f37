package kv

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/settdb/sett/internal/sqlerr"
)

const (
	// margin covers Badger's small files, and commits that were admitted and are not yet written.
	margin = 4 << 20
	// headroom is kept for the writes that lead out of a full disk: deletes and rollbacks.
	headroom = 16 << 20
	// A byte written is in a log, and may be in a flushed table and a compacted one before the log goes.
	copies = 3
)

// A gauge keeps writes from filling the disk. Badger writes through mapped files, so
// a full disk would not be an error there, but the end of the process.
type gauge struct {
	free func() (int64, error) // nil in memory

	mu       sync.Mutex
	measured time.Time
	reserve  int64 // what Badger could then need for work already owed
	spare    int64 // free beyond that
	written  int64 // the disk's count then
}

// reserveFor bounds the space that flushes and compactions take before they free any.
// A compaction copies level 0 and a part of the deeper levels.
func reserveFor(logs, levelZero, deeper int64) int64 {
	return margin + (copies-1)*logs + levelZero + min(deeper, 256<<20+deeper/4)
}

// admit returns ErrFull unless the disk has extra bytes beyond what Badger may need.
// The output of a flush or a compaction counts twice until that ends, so a refusal waits for it.
func (d *disk) admit(extra int64) error {
	const patience, step = time.Second, 10 * time.Millisecond
	err := d.admitNow(extra)
	for waited := time.Duration(0); errors.Is(err, sqlerr.ErrFull) && waited < patience; waited += step {
		if !d.rewriting() {
			return d.admitNow(extra)
		}
		time.Sleep(step)
		err = d.admitNow(extra)
	}
	return err
}

// rewriting reports whether the folder has a log or a table that Badger is about to drop or adopt.
func (d *disk) rewriting() bool {
	files, _ := os.ReadDir(d.dir)
	unsettled := -1 // for the present log
	for _, file := range files {
		if isLog(file) || filepath.Ext(file.Name()) == ".sst" {
			unsettled++
		}
	}
	for _, level := range d.db.Levels() {
		unsettled -= level.NumTables
	}
	return unsettled > 0
}

func (d *disk) admitNow(extra int64) error {
	g := &d.gauge
	if g.free == nil {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	since := copies * (d.written.Load() - g.written)
	const plenty, staleAfter = 1 << 30, 100 * time.Millisecond
	fresh := time.Since(g.measured) < staleAfter
	if fresh && g.spare > plenty+since+extra {
		return nil
	}
	free, err := g.free()
	if err != nil {
		return fmt.Errorf("asking for the disk's free space: %w", err)
	}
	if !fresh || free < g.reserve+since+extra {
		g.measured, g.written, since = time.Now(), d.written.Load(), 0
		logs, tables := d.usage()
		levelZero := min(d.db.Levels()[0].Size, tables)
		g.reserve = reserveFor(logs, levelZero, tables-levelZero)
	}
	g.spare = free - g.reserve
	return checkRoom(free, g.reserve+since+extra)
}

// remeasure follows a change in the files that no write made.
func (g *gauge) remeasure() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.measured = time.Time{}
}

// admitOpening allows for the flush of old logs and the compactions that Badger starts with.
func (g *gauge) admitOpening(dir string) error {
	free, err := g.free()
	if err != nil {
		return err
	}
	logs, tables := folderUsage(dir)
	return checkRoom(free, reserveFor(logs, 0, tables))
}

func checkRoom(free, needed int64) error {
	if free >= needed {
		return nil
	}
	return fmt.Errorf("%w: %s is free, and the database needs %s to go on safely",
		sqlerr.ErrFull, humanize.IBytes(uint64(free)), humanize.IBytes(uint64(needed)))
}

// usage returns the bytes that the logs and the tables take. In memory there are no logs.
func (d *disk) usage() (logs, tables int64) {
	if d.dir == "" {
		for _, level := range d.db.Levels() {
			tables += level.Size
		}
		return 0, tables
	}
	return folderUsage(d.dir)
}

// folderUsage leaves out what it cannot see, as Badger deletes files at any time.
func folderUsage(dir string) (logs, tables int64) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			continue
		}
		switch filepath.Ext(file.Name()) {
		case ".mem":
			logs += allocated(info)
		case ".sst":
			tables += info.Size()
		}
	}
	return logs, tables
}
