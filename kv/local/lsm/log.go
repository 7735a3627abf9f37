package lsm

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/settdb/sett/internal/sqlerr"
)

// A log is one memtable and its write-ahead log, from their making to the deleting of the file.
//
// Badger starts a new log inside whichever write finds the old one full, and if that fails it is
// left with no memtable, so that the next write ends the process. It deletes a flushed log only
// when its last reader has gone, and after a crash it replays any log that it finds, even over
// newer deletions. So a log's life is managed here:
//
//  1. rotate has Badger start it, with a write that holds no data: the link (see wal.go). If
//     that fails, nobody's data is in doubt, and the next write tries again.
//  2. It takes writes until it is full. Badger then flushes its memtable to a table.
//  3. retireLogs syncs that table and the folder, and deletes the log. Logs go oldest first, and
//     always before a compaction uses their tables. Readers may keep the memtable for longer.
type log struct {
	memtable
	open, merging atomic.Pointer[backlog] // or nil
	// filled is the most that the memtable will hold once it has those.
	filled atomic.Int64
	// inBacklogs adds up the closed backlogs. It counts values that were replaced within one, which never reach the
	// memtable. But Badger's replay of the log, as in Sett's first release, needs room for them. It is guarded by writing.
	inBacklogs int64
	// after is the highest timestamp that had been written when the log began.
	after uint64
	// horizon is the tree's, as far as it rests on earlier logs. A power cut may lose this log and
	// bring back the state before it, so until the log is flushed, compactions must not go further.
	horizon atomic.Uint64
	size    atomic.Int64 // of the file without its holes, or of the memtable if there is none
	mayFill atomic.Bool  // there were descriptors to spare when it was nearly full
	used    bool         // it holds more than its link; guarded by writing
	// mayHaveGaps says that the marker's mark has been lowered to its first waived commit. It is guarded by writing.
	mayHaveGaps bool

	cipher    cipher.Block // nil in the clear
	allocated int          // how far zeros have been written ahead; guarded by writing
}

// maxUnflushed is how many full memtables may wait for their flush before writers wait too.
const maxUnflushed = 3

// mostUnexplainedFailures is how many flushes in a row may fail while there seems to be room, before the tree gives up.
const mostUnexplainedFailures = 30

func (l *log) measure() {
	if l.file == nil {
		l.size.Store(l.filled.Load())
	} else {
		l.size.Store(int64(*l.length))
	}
}

// isFull reports whether the next write needs a new log. It needs the writing lock.
func (l *log) isFull() bool {
	return l.filled.Load() >= MemtableSize || l.size.Load() >= MemtableSize
}

func (l *log) sync() error {
	if l.file == nil {
		return nil
	}
	return syncMapped(l.file)
}

// adoptFirstLog takes over the log that Badger opens with.
func (t *Tree) adoptFirstLog() error {
	if err := t.writeLink(nil); err != nil {
		return err
	}
	if err := t.adoptLog(); err != nil || t.inMemory() {
		return err
	}
	if t.opts.NoSync {
		return markLogPresent(t.opts.Dir, syncMark{})
	}
	return markLogPresent(t.opts.Dir, everyWrite)
}

// rotate sends the present memtable to be flushed, and starts a new log. It needs the writing lock.
func (t *Tree) rotate() error {
	if l := t.current.Load(); l != nil {
		l.mergeAll()
	}
	logs := t.liveLogs()
	// Badger would wait for a place in its queue of flushes for ever. A stand-in for a memtable takes one too.
	awaited := len(logs) - 1 - maxUnflushed
	if t.current.Load() == nil {
		awaited = len(logs) - 1
	}
	if awaited >= 0 {
		if err := t.awaitFlush(logs[awaited]); err != nil {
			return err
		}
	}
	if err := t.admitLog(); err != nil {
		return err
	}
	if err := t.syncWaived(allSynced); err != nil {
		return err
	}
	old := logs[len(logs)-1]
	if old.mayHaveGaps {
		old.mayHaveGaps = false
		_ = markLogPresent(t.opts.Dir, everyWrite) // or else it goes on promising less, which is safe
	}
	if old == t.current.Load() {
		*old.capacity = 0
	}
	err := t.writeLink(old)
	if _, exists := t.inside.activeMemtable(); err != nil && exists {
		return t.fail(err)
	}
	// The old memtable is queued for its flush whether or not the new log has come to be.
	defer t.background.Go(func() { t.followFlush(old) })
	if err == nil {
		defer t.refresh() // so readers have the new memtable before it takes any data
		return t.adoptLog()
	}
	t.inside.detachMemtable()
	t.current.Store(nil)
	// The old log now outlasts its flush, and recovery might replay it. That is harmless only if it is whole.
	if err := old.sync(); err != nil {
		return t.fail(err)
	}
	_ = os.Remove(filepath.Join(t.opts.Dir, logName(t.nextLog))) // if it was half made, Badger would stumble over it
	return fmt.Errorf("%w: a new log cannot be created: %w", sqlerr.ErrFull, err)
}

// writeLink starts a log with what recovery must know of the one before, which is nil for the first.
func (t *Tree) writeLink(previous *log) error {
	link := &pb.KV{Key: []byte(commitKey), Version: t.newest, Value: []byte(linkValue), Meta: []byte{flagEndsCommit}}
	if previous != nil && previous.file != nil {
		link.ExpiresAt = uint64(previous.size.Load())
	}
	loader := t.db.NewKVLoader(1)
	if err := loader.Set(link); err != nil {
		return err
	}
	return loader.Finish()
}

// adoptLog makes Badger's new memtable the present log.
func (t *Tree) adoptLog() error {
	m, _ := t.inside.activeMemtable()
	m.entries.IncrRef() // and never dropped, so that Badger never deletes the log
	l := &log{memtable: m, after: t.newest}
	l.horizon.Store(t.horizon.Load())
	l.filled.Store(m.entries.MemSize())
	l.measure()
	t.mu.Lock()
	t.logs = append(t.logs, l)
	t.current.Store(l)
	t.mu.Unlock()
	if l.secret != nil {
		var err error
		if l.cipher, err = aes.NewCipher(l.secret.GetData()); err != nil {
			return t.fail(err)
		}
	}
	if l.file != nil {
		t.nextLog = logID(l.file.Fd.Name()) + 1
		// Even without syncs, no power cut may leave a later log and hide that this one was there.
		if err := errors.Join(l.sync(), syncFolder(t.folder)); err != nil {
			return t.fail(err)
		}
	}
	return nil
}

func (t *Tree) liveLogs() []*log {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.logs)
}

// isFlushed reports whether a log's table is in level 0, or has been.
func (t *Tree) isFlushed(l *log) bool {
	t.inside.memtablesLock.RLock()
	defer t.inside.memtablesLock.RUnlock()
	return !t.inside.holds(l.memtable)
}

// awaitFlush returns when a full log has been flushed, or an attempt at a flush has failed.
func (t *Tree) awaitFlush(l *log) error {
	in := t.inside
	in.memtablesLock.Lock()
	defer in.memtablesLock.Unlock()
	for before := t.flushFailure.Load(); in.holds(l.memtable); in.flushEnded.Wait() {
		if failure := t.flushFailure.Load(); failure != before || t.flusherGone {
			return *failure
		}
	}
	return nil
}

// followFlush retires a log once it is flushed, and then wakes the compactor.
func (t *Tree) followFlush(l *log) {
	for t.awaitFlush(l) != nil {
		if t.failed() != nil {
			return
		}
	}
	t.unexplainedFailures.Store(0)
	_ = t.retireLogs() // the tree keeps any failure
	t.wakeCompactor()
}

// mayRetryFlush hears of a flush that has failed. Its log still holds all its data.
func (t *Tree) mayRetryFlush(cause error) bool {
	t.opts.Logger.Error("a flush failed", "error", cause)
	// If it failed on the manifest, Badger has deleted the table and may have left its record.
	if err := t.mendManifest(t.unlistMissing); err != nil {
		_ = t.fail(err)
	}
	if name := tableNamedIn(cause); name != "" { // Badger leaves a file that it has begun, and keeps it mapped
		path := filepath.Join(t.opts.Dir, name)
		_ = errors.Join(os.Truncate(path, 0), os.Remove(path)) // or else the next opening deletes it
	}
	if t.admitLog() == nil && t.unexplainedFailures.Add(1) >= mostUnexplainedFailures {
		_ = t.fail(fmt.Errorf("flushes keep failing: %w", cause))
	}
	in := t.inside
	in.memtablesLock.Lock()
	defer in.memtablesLock.Unlock()
	t.flushFailure.Store(new(fmt.Errorf("%w: a table cannot be created: %w", sqlerr.ErrFull, cause)))
	t.flusherGone = t.failed() != nil
	in.flushEnded.Broadcast()
	return !t.flusherGone
}

// Seal keeps all later writes out of the file sets that have been taken so far.
func (t *Tree) Seal() error {
	if err := t.Start(); err != nil {
		return err
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	if err := t.failed(); err != nil {
		return err
	}
	return t.rotate()
}

// Sealed returns the highest timestamp that had been written when the present memtable began.
func (t *Tree) Sealed() uint64 {
	if l := t.current.Load(); l != nil {
		return l.after
	}
	return math.MaxUint64
}

// flush returns once all that has been written is in tables.
func (t *Tree) flush() error {
	t.writing.Lock()
	err, current := t.failed(), t.current.Load()
	if err == nil && current != nil && current.used {
		err = t.rotate()
	}
	logs := slices.DeleteFunc(t.liveLogs(), func(l *log) bool { return l == t.current.Load() })
	t.writing.Unlock()
	if err == nil && len(logs) > 0 {
		err = t.awaitFlush(logs[len(logs)-1])
	}
	if err != nil {
		return err
	}
	return t.retireLogs()
}

// retireLogs gives readers the tables of the flushed logs in their place, and deletes those logs.
// It leaves the newest log, since the marker promises that there is one.
func (t *Tree) retireLogs() error {
	t.retiring.Lock()
	defer t.retiring.Unlock()
	if failure := t.failure.Load(); failure != nil {
		return *failure // a sync that has failed once may succeed without having written anything
	}
	logs := t.liveLogs()
	if len(logs) == 0 || !t.isFlushed(logs[0]) {
		return nil // a new set would only cost readers their spare iterators
	}
	flushed := 0
	for flushed < len(logs)-1 && t.isFlushed(logs[flushed]) {
		flushed++
	}
	if t.refresh(); flushed == 0 {
		return nil
	}
	files := t.Files()
	defer files.release()
	if err := t.syncTables(files.levels[0][max(0, len(files.levels[0])-flushed-maxUnflushed):]); err != nil {
		return t.fail(err)
	}
	for _, l := range logs[:flushed] {
		if err := t.deleteLog(l); err != nil {
			return t.fail(err)
		}
		t.mu.Lock()
		t.logs = slices.Delete(t.logs, 0, 1)
		t.mu.Unlock()
	}
	return nil
}

// deleteLog removes a log at one stroke, and durably, so that no crash leaves it without its successor. Badger's
// own deleting empties the file first, and recovery would take an empty log for one whose commits were lost.
func (t *Tree) deleteLog(l *log) error {
	if l.file == nil {
		return nil
	}
	if err := z.Munmap(l.file.Data); err != nil {
		return err
	}
	l.file.Data = nil
	return errors.Join(l.file.Fd.Close(), os.Remove(l.file.Fd.Name()), syncFolder(t.folder))
}

// syncTables makes new tables and their names durable. Badger syncs their bytes only where msync does that.
func (t *Tree) syncTables(tables []*table.Table) error {
	if t.inMemory() {
		return nil
	}
	for _, table := range tables {
		if err := syncMapped(table.MmapFile); err != nil {
			return err
		}
	}
	return syncFolder(t.folder)
}

// closeLogs deletes the last log if it is the only one and holds nothing. Otherwise it syncs them all and leaves them for recovery.
func (t *Tree) closeLogs() (err error) {
	t.mu.Lock()
	logs := t.logs
	t.logs = nil
	t.mu.Unlock()
	t.current.Store(nil)
	switch {
	case t.inMemory():
	case len(logs) == 1 && !logs[0].used:
		if err = unmarkLogPresent(t.opts.Dir, t.folder); err == nil {
			return t.deleteLog(logs[0])
		}
		fallthrough
	default:
		for _, l := range logs {
			if l.file.Data != nil { // or else its deleting failed halfway
				err = errors.Join(err, l.sync(), l.file.Close(-1))
			}
		}
	}
	return err
}
