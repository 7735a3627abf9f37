package lsm

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"github.com/dgraph-io/ristretto/v2"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/settdb/sett/internal/sqlerr"
)

// contents are what a folder holds, once the traces of a crash have been told from damage.
//
// Left to itself, Badger reads a damaged table as wrong values, deletes all tables if the
// manifest is missing, replays logs that it must not, and cannot read after a crash without
// writing. So an opening has two steps. inspect changes nothing: it verifies every file, and
// works out which tables and logs make up the database. Then either repair makes the folder
// say the same, as if it had been closed, or fileSet reads it as it is.
type contents struct {
	dir      string
	files    []fs.DirEntry
	keys     *badger.KeyRegistry
	indexes  *ristretto.Cache[uint64, *fb.TableIndex] // nil in the clear
	manifest manifest

	tables    map[uint64]foundTable
	logs      []*foundLog // to be replayed, oldest first
	highestID uint64      // that a table has ever had
}

// A foundTable has been verified, and is mapped without holding a descriptor.
type foundTable struct {
	*table.Table
	entry badger.TableManifest
}

// inspect returns ErrCorrupt for a folder that is damaged.
func inspect(opts Options) (_ *contents, err error) {
	c := &contents{dir: opts.Dir, tables: map[uint64]foundTable{}}
	defer func() {
		if err != nil {
			c.close()
		}
	}()
	if c.files, err = os.ReadDir(c.dir); err != nil {
		return nil, err
	}
	if err := checkNotHalfReplaced(c.files); err != nil {
		return nil, err
	}
	if err := checkLogPresent(c.files); err != nil {
		return nil, err
	}
	if c.keys, err = readKeys(c.dir, opts.Key); err != nil {
		return nil, err
	}
	if opts.Key != nil {
		if c.indexes, err = newIndexCache(); err != nil {
			return nil, err
		}
	}
	if c.logs, err = readLogs(c.dir, c.files, c.keys); err != nil || c.isNew() {
		return c, err
	}
	if err := c.findTables(); err != nil {
		return nil, err
	}
	c.logs, err = chooseLogs(c.logs, c.newestInTables())
	return c, err
}

// isNew reports that Badger has yet to make its manifest, which is its first file.
func (c *contents) isNew() bool {
	return !slices.ContainsFunc(c.files, func(file fs.DirEntry) bool {
		_, isTable := table.ParseFileID(file.Name())
		return isTable || file.Name() == badger.ManifestFilename
	}) && !slices.ContainsFunc(c.logs, func(l *foundLog) bool { return l.newest > 0 })
}

func (c *contents) findTables() error {
	file, err := os.Open(filepath.Join(c.dir, badger.ManifestFilename))
	if err == nil {
		defer file.Close()
		c.manifest, err = readManifest(file)
	}
	if err != nil {
		return damaged(badger.ManifestFilename, err)
	}
	recorded, summarized := c.manifest.history()
	for id := range recorded {
		c.highestID = max(c.highestID, id)
	}
	listed := maps.Clone(c.manifest.Tables)
	if err := c.undoLastCompaction(listed, recorded); err != nil {
		return err
	}
	// The newest flush comes last, since only the other tables can tell whether it is needed.
	lastFlush := newestInLevelZero(listed)
	for id, entry := range listed {
		if id != lastFlush {
			if err := c.add(id, entry); err != nil {
				return err
			}
		}
	}
	if lastFlush != 0 {
		if err := c.add(lastFlush, listed[lastFlush]); err != nil && (!errors.Is(err, sqlerr.ErrCorrupt) || !c.logsHoldLastFlush()) {
			return err
		}
	}
	return c.checkUnlisted(func(id uint64) bool { _, ok := recorded[id]; return ok || id < summarized })
}

// undoLastCompaction goes back to a compaction's old tables if they are all there. They are
// deleted only once the new ones are checked and synced, so otherwise the new ones are sound.
func (c *contents) undoLastCompaction(listed, recorded map[uint64]badger.TableManifest) error {
	old, made := c.manifest.lastCompaction()
	for _, id := range old {
		// Badger empties a table before it removes it.
		if info, err := os.Stat(table.NewFilename(id, c.dir)); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
			return nil
		}
	}
	for _, id := range old {
		if err := c.add(id, recorded[id]); err != nil {
			return err
		}
	}
	for _, id := range made {
		delete(listed, id)
	}
	return nil
}

// logsHoldLastFlush reports whether the logs carry on from the tables found so far. Badger records a
// flush before the table's name is durable, or on some systems its bytes. Its log stays until they are.
func (c *contents) logsHoldLastFlush() bool {
	return len(c.logs) > 1 && c.logs[0].linked && c.logs[0].after <= max(c.newestInTables(), Origin)
}

// checkUnlisted looks at the tables that the manifest never listed, which repair would delete. That
// is right for what a crash leaves: the new tables of a compaction, which hold nothing newer than
// the listed ones, and a flush's, whose log is still there. Any other shows that the manifest is cut.
func (c *contents) checkUnlisted(wasListed func(id uint64) bool) error {
	// The logs start after this. If they were not synced, a power cut may have left the first one empty.
	unlogged := ^uint64(0)
	for _, l := range c.logs {
		if l.length > 0 || l.synced == 0 {
			unlogged = min(unlogged, l.after)
		}
	}
	newest := c.newestInTables()
	for _, file := range c.files {
		id, isTable := table.ParseFileID(file.Name())
		if c.highestID = max(c.highestID, id); !isTable || wasListed(id) {
			continue
		}
		// Only the manifest says which key a table has. They are numbered from 1, and 0 is none.
		for keyID := uint64(0); hasKey(c.keys, keyID); keyID++ {
			t, err := c.openTable(id, keyID)
			if err != nil {
				continue
			}
			ts := t.MaxVersion()
			if unmapTable(t); newest < ts && ts <= unlogged {
				return damaged(badger.ManifestFilename, fmt.Errorf("it ends before the record of table %s", file.Name()))
			}
		}
	}
	return nil
}

func (c *contents) add(id uint64, entry badger.TableManifest) error {
	t, err := c.openTable(id, entry.KeyID)
	if err == nil && entry.Level >= levelCount {
		unmapTable(t)
		err = errors.New("it lies in no level")
	}
	if err != nil {
		return damaged(table.IDToFilename(id), err)
	}
	c.tables[id] = foundTable{t, entry}
	return nil
}

// openTable maps a table and verifies its checksums. The reference that it comes with is never dropped, as that would delete it.
func (c *contents) openTable(id, keyID uint64) (t *table.Table, err error) {
	key, err := dataKey(c.keys, keyID)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(table.NewFilename(id, c.dir))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	mapped, err := z.OpenMmapFileUsing(file, 0, false)
	if err != nil {
		return nil, err
	}
	// A page that cannot be read is a fault, and so on a full tmpfs is a hole in a table that was never finished.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if recover() != nil { // which is also how Badger meets a table that is cut short
			err = errors.New("it cannot be read")
		}
		if err != nil {
			_ = z.Munmap(mapped.Data) // the first error says more
		}
	}()
	if t, err = table.OpenTable(mapped, table.Options{DataKey: key, IndexCache: c.indexes}); err != nil {
		return nil, err
	}
	return t, t.VerifyChecksum()
}

func unmapTable(t *table.Table) { _ = z.Munmap(t.Data) } // it fails only for what is not mapped

func (c *contents) close() {
	for _, t := range c.tables {
		unmapTable(t.Table)
	}
	c.indexes.Close()
}

func (c *contents) newestInTables() (ts uint64) {
	for _, t := range c.tables {
		ts = max(ts, t.MaxVersion())
	}
	return ts
}

func (c *contents) newest() uint64 {
	ts := c.newestInTables()
	for _, l := range c.logs {
		ts = max(ts, l.newest)
	}
	return ts
}

func (c *contents) logBytes() (size int64) {
	for _, l := range c.logs {
		size += int64(l.length)
	}
	return size
}

// fileSet reads the contents without Badger, and closes them when it is released.
func (c *contents) fileSet(tree *Tree) *FileSet {
	f := &FileSet{tree: tree, afterwards: c.close}
	for _, l := range slices.Backward(c.logs) {
		f.memtables = append(f.memtables, l.entries)
	}
	for _, t := range c.tables {
		t.IncrRef()
		f.levels[t.entry.Level] = append(f.levels[t.entry.Level], t.Table)
	}
	slices.SortFunc(f.levels[0], byID)
	for _, tables := range f.levels[1:] {
		slices.SortFunc(tables, func(a, b *table.Table) int { return y.CompareKeys(a.Smallest(), b.Smallest()) })
	}
	return f
}

func byID(a, b *table.Table) int { return cmp.Compare(a.ID(), b.ID()) }

// damaged blames a file, unless the cause lies with the system.
func damaged(name string, cause error) error {
	if errors.Is(cause, fs.ErrPermission) || isShortage(cause) {
		return cause
	}
	return fmt.Errorf("%w: file %s: %w", sqlerr.ErrCorrupt, name, cause)
}
