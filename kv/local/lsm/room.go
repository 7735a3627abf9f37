package lsm

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dustin/go-humanize"

	"github.com/settdb/sett/internal/sqlerr"
)

// A Reserve says how much of the disk a write must leave free.
//
// Badger writes through mapped files, where a full disk is no error but the end of the process.
// And in a tree, deleting takes room before it gives any back: first for the deletions, with
// the room to undo them, and then for a compaction to copy what is left. So the last part of
// the disk is kept in layers, and the more a write helps to free the disk, the deeper it may go.
type Reserve int

// The reserves. Each includes those before it.
const (
	// ForFlushing is the room to flush the logs and to start on a compaction. Small deletions and undoing leave only this.
	ForFlushing Reserve = iota
	// ForCompacting adds the copy that a compaction makes. A large deletion leaves this.
	ForCompacting
	// ForDeleting adds the room for such a deletion. A write that adds keys and deletes others leaves this.
	ForDeleting
	// ForUpdating adds a little, so that such writes still go through when plain inserts no longer do.
	ForUpdating
)

// A Demand describes writes that are about to be made.
type Demand struct {
	Bytes int64 // of the writes
	Undo  int64 // the bytes that it would take to undo their transaction
	// Freeing is the bytes that their transaction has already written in order to delete. They need no reserve of their own.
	Freeing int64
	Leave   Reserve

	spared int64 // the bytes of the files that would be freed first
}

const (
	// margin covers Badger's small files, and writes that were admitted and are not yet made.
	margin = 4 << 20
	// tablesInFlight is what the five parts of a compaction may create between two looks at the disk.
	tablesInFlight = 5 * tableSize
	// A byte written is in a log, and in a table before the log goes, which is a little larger.
	copies = 3

	// spareDescriptors are left to the rest of the program whenever a file is created.
	spareDescriptors = 16
	// growthDescriptors must be free for the database to grow.
	growthDescriptors = 4 * spareDescriptors
)

// A gauge remembers the free space for a moment, while there is plenty.
type gauge struct {
	mu       sync.Mutex
	measured time.Time
	free     int64
	written  int64 // the tree's count then
}

// Admit returns ErrFull unless the disk has room for a demand. Before it refuses, it waits a little for
// work that may make room: a flush, and a compaction of level 0, where overwritten versions pile up.
func (t *Tree) Admit(d Demand) error {
	const patience, step = time.Second, 5 * time.Millisecond
	if t.inMemory() {
		return nil
	}
	if err := t.keepDescriptors(d); err != nil {
		return err
	}
	for waited := time.Duration(0); ; waited += step {
		needed, settling := t.needs(d)
		err := t.checkRoom(needed)
		if err == nil || waited >= patience || !t.hastenCompaction() && !settling {
			return err
		}
		time.Sleep(step)
	}
}

// FitsOnlyWithout reports whether the disk lacks the bytes for a demand now, and deleting so many bytes of the
// files would get it admitted. ErrFull does not say that: it may be about inodes or descriptors, or be over by now.
func (t *Tree) FitsOnlyWithout(d Demand, bytes int64) bool {
	needed, _ := t.needs(d)
	if free, _, err := t.freeSpace(); err != nil || free >= needed {
		return false
	}
	d.spared = bytes
	needed, _ = t.needs(d)
	return t.checkRoomForFiles(needed, growthDescriptors) == nil
}

// hastenCompaction makes level 0 due, and reports whether a compaction of it can be expected.
func (t *Tree) hastenCompaction() bool {
	if !t.started.Load() || len(t.files.Load().levels[0]) == 0 || t.throttle.suspended.Load() || t.inTransaction() {
		return false
	}
	t.levelZeroWanted.Store(true)
	t.wakeCompactor()
	return true
}

// keepDescriptors stops growth a little before a new log would be refused, so that deletions can still start one.
func (t *Tree) keepDescriptors(d Demand) error {
	l := t.current.Load()
	if d.Leave < ForDeleting || l == nil || l.filled.Load() < MemtableSize*3/4 || l.mayFill.Load() {
		return nil
	}
	err := checkDescriptors(growthDescriptors)
	l.mayFill.Store(err == nil)
	return err
}

// needs returns the free bytes that a demand needs, and whether work under way may soon lower that or free some.
func (t *Tree) needs(d Demand) (needed int64, settling bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	logs, tables := t.logBytes(), t.files.Load().bytes
	needed = owed(logs) + tablesInFlight + tableSize + copies*d.Bytes + d.Undo - d.spared
	settling = len(t.logs) > 1 || t.compaction != nil && d.Leave <= ForCompacting
	size := max(0, tables+logs-d.Freeing-d.spared)
	if d.Leave >= ForCompacting {
		// A copy may be there already: the new tables of a compaction, or its old ones that readers still hold.
		copied := t.held.bytes.Load() - tables
		if t.compaction != nil {
			copied += int64(t.compaction.tables) * tableSize
		}
		needed += max(0, min(size, 128<<20+size/8)-copied)
	}
	if d.Leave >= ForDeleting {
		// The deletions of small rows are about as large as the rows, and so is their undoing.
		needed += min(2*size, 256<<20+size/8) + min(size, 2*MemtableSize)
	}
	if d.Leave >= ForUpdating {
		needed += margin
	}
	return needed, settling
}

// logBytes needs mu.
func (t *Tree) logBytes() (size int64) {
	for _, l := range t.logs {
		size += l.size.Load()
	}
	return size
}

// owed is the room that Badger may take for what it has already been given.
func owed(logs int64) int64 { return margin + logs + logs/4 }

func (t *Tree) owed() int64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return owed(t.logBytes())
}

// admitLog comes before a new log and the flush of the old one.
func (t *Tree) admitLog() error {
	if t.inMemory() {
		return nil
	}
	return t.checkRoomForFiles(t.owed(), 2*spareDescriptors)
}

// admitTables comes before a compaction with inputs of this size, and with zeros before each table that it creates.
func (t *Tree) admitTables(bytes int64) error {
	if t.inMemory() {
		return nil
	}
	needed := t.owed() + tablesInFlight + bytes
	if bytes > 0 && t.inTransaction() {
		// The transaction's cursors would keep the old tables, and it may need that room itself.
		needed, _ = t.needs(Demand{Undo: bytes, Leave: ForDeleting})
	}
	return t.checkRoomForFiles(needed, spareDescriptors+int(bytes/tableSize))
}

// inTransaction reports that more has been written beyond the horizon than one commit holds.
func (t *Tree) inTransaction() bool {
	return t.written.Load()-t.writtenAtHorizon.Load() > 2*int64(MaxWriteSize)
}

// admitStart comes before recovery, and before Badger, which ends the process if it cannot create some of its files.
func (t *Tree) admitStart(tables int, logs int64) error {
	// The lock's file is there on a read-only mount too.
	file, err := os.OpenFile(filepath.Join(t.opts.Dir, LockFile), os.O_RDWR, 0)
	if err != nil {
		return explain(err)
	}
	_ = file.Close() // nothing was written
	needed := owed(logs) + tablesInFlight + tableSize
	if _, err := os.Stat(filepath.Join(t.opts.Dir, badger.ManifestFilename)); err != nil {
		const firstFiles = 8
		needed += firstFiles * tableSize // a database that could take no write is of no use
	}
	return t.checkRoomForFiles(needed, tables+3*spareDescriptors)
}

func checkDescriptors(needed int) error {
	if free := freeDescriptors(needed); free < needed {
		return fmt.Errorf("%w: the process may open only %d more files, and the database needs %d to go on safely (see ulimit -n)",
			sqlerr.ErrFull, free, needed)
	}
	return nil
}

func (t *Tree) checkRoomForFiles(bytes int64, descriptors int) error {
	if err := checkDescriptors(descriptors); err != nil {
		return err
	}
	t.gauge.mu.Lock()
	t.gauge.measured = time.Time{}
	t.gauge.mu.Unlock()
	return t.checkRoom(bytes)
}

// checkRoom takes each free inode for the room of one table.
func (t *Tree) checkRoom(needed int64) error {
	const plenty, staleAfter = 1 << 30, 100 * time.Millisecond
	g := &t.gauge
	g.mu.Lock()
	defer g.mu.Unlock()
	written := t.written.Load()
	if g.free-copies*(written-g.written) > needed+plenty && time.Since(g.measured) < staleAfter {
		return nil
	}
	bytes, inodes, err := t.freeSpace()
	if err != nil {
		return fmt.Errorf("asking for the disk's free space: %w", err)
	}
	g.measured, g.written, g.free = time.Now(), written, min(bytes, min(inodes, math.MaxInt64/tableSize)*tableSize)
	switch {
	case bytes < needed:
		return fmt.Errorf("%w: %s is free, and the database needs %s to go on safely",
			sqlerr.ErrFull, humanize.IBytes(uint64(bytes)), humanize.IBytes(uint64(needed)))
	case g.free < needed:
		return fmt.Errorf("%w: %d inodes are free, and the database needs %d to go on safely",
			sqlerr.ErrFull, inodes, (needed+tableSize-1)/tableSize)
	}
	return nil
}

func (t *Tree) freeSpace() (bytes, inodes int64, err error) {
	bytes, inodes, err = freeSpace(t.opts.Dir)
	if t.opts.FreeSpace != nil {
		bytes, err = t.opts.FreeSpace()
	}
	return bytes, inodes, err
}

func isShortage(err error) bool {
	for _, shortage := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EMFILE, syscall.ENFILE, syscall.ENOMEM} {
		if errors.Is(err, shortage) {
			return true
		}
	}
	return false
}

// explain marks the system's refusals with the errors that callers test for.
func explain(err error) error {
	switch {
	case errors.Is(err, sqlerr.ErrFull) || errors.Is(err, sqlerr.ErrReadOnly):
	case isShortage(err):
		return fmt.Errorf("%w: %w", sqlerr.ErrFull, err)
	case errors.Is(err, syscall.EROFS) || errors.Is(err, fs.ErrPermission):
		return readOnlyError{err}
	}
	return err
}

// A readOnlyError is ErrReadOnly, whose own text speaks of a transaction.
type readOnlyError struct{ cause error }

func (e readOnlyError) Error() string { return "the folder cannot be written: " + e.cause.Error() }

func (e readOnlyError) Unwrap() []error { return []error{sqlerr.ErrReadOnly, e.cause} }

// Size returns the bytes that the logs and the tables take, with those that only old readers hold.
func (t *Tree) Size() int64 {
	if !t.started.Load() {
		files := t.files.Load()
		return files.bytes + files.memtableBytes()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inMemory() {
		return t.held.bytes.Load()
	}
	return t.held.bytes.Load() + t.logBytes()
}
