package lsm

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
)

// repair leaves the folder with the contents' tables, a table for each of their logs, and no log.
// A crash after any step leaves a folder whose contents are the same.
func (c *contents) repair(folder *os.File) error {
	if slices.ContainsFunc(c.files, isLog) && !c.isNew() {
		if err := c.syncFlushes(folder); err != nil {
			return err
		}
	}
	// The logs that are not to be replayed go first, from the newest: once those before them were tables,
	// they would seem to follow. The value logs hold nothing, and Badger fails on an empty one.
	var unwanted, replayed []string
	for _, l := range c.logs {
		replayed = append(replayed, l.name)
	}
	for _, file := range slices.Backward(c.files) {
		id, isTable := table.ParseFileID(file.Name())
		_, kept := c.tables[id]
		if isTable && !kept || isLog(file) && !slices.Contains(replayed, file.Name()) || filepath.Ext(file.Name()) == valueLogSuffix {
			unwanted = append(unwanted, file.Name())
		}
	}
	if len(replayed) == 0 {
		if err := unmarkLogPresent(c.dir, folder); err != nil {
			return err
		}
	}
	if err := c.remove(folder, unwanted...); err != nil {
		return err
	}
	if !c.isNew() {
		if err := c.recordTables(folder); err != nil {
			return err
		}
	}
	if err := unmarkLogPresent(c.dir, folder); err != nil {
		return err
	}
	if err := c.remove(folder, replayed...); err != nil || c.isNew() {
		return err
	}
	return summarizeManifest(c.dir, folder)
}

// syncFlushes comes before any log is deleted. A killed process may have left a flush in the system's cache alone.
func (c *contents) syncFlushes(folder *os.File) error {
	paths := []string{filepath.Join(c.dir, badger.ManifestFilename)}
	for id, t := range c.tables {
		if t.entry.Level == 0 {
			paths = append(paths, table.NewFilename(id, c.dir))
		}
	}
	for _, path := range paths {
		file, err := os.OpenFile(path, os.O_RDWR, 0)
		if err != nil {
			return err
		}
		if err := errors.Join(file.Sync(), file.Close()); err != nil {
			return err
		}
	}
	return syncFolder(folder)
}

func (c *contents) remove(folder *os.File, names ...string) error {
	for _, name := range names {
		err := os.Remove(filepath.Join(c.dir, name))
		if err == nil && filepath.Ext(name) == logSuffix { // for the others the order does not matter
			err = syncFolder(folder)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// recordTables makes the manifest list the contents' tables, and then new ones for their logs.
func (c *contents) recordTables(folder *os.File) (err error) {
	file, err := os.OpenFile(filepath.Join(c.dir, badger.ManifestFilename), os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	var undoing, flushes changes
	for _, id := range slices.Sorted(maps.Keys(c.tables)) {
		if _, listed := c.manifest.Tables[id]; !listed {
			undoing = append(undoing, adding(id, c.tables[id].entry))
		}
	}
	for id := range c.manifest.Tables {
		if _, kept := c.tables[id]; !kept {
			undoing = append(undoing, removing(id))
		}
	}
	if err := c.manifest.amend(file, undoing); err != nil {
		return err
	}
	for _, l := range c.logs {
		if l.entries.Empty() {
			continue
		}
		c.highestID++
		if err := l.writeTable(table.NewFilename(c.highestID, c.dir)); err != nil {
			return errors.Join(err, os.Remove(table.NewFilename(c.highestID, c.dir)))
		}
		flushes = append(flushes, adding(c.highestID, badger.TableManifest{KeyID: l.secret.GetKeyId()}))
	}
	if len(flushes) == 0 {
		return nil
	}
	if err := syncFolder(folder); err != nil {
		return err
	}
	return c.manifest.amend(file, flushes)
}

// writeTable is a flush by plain writes, for which a full disk is an error and not a signal.
func (l *foundLog) writeTable(path string) error {
	defaults := badger.DefaultOptions("")
	builder := table.NewTableBuilder(table.Options{
		TableSize: tableSize, BlockSize: defaults.BlockSize, BloomFalsePositive: defaults.BloomFalsePositive, DataKey: l.secret,
	})
	defer builder.Close()
	it := l.entries.NewUniIterator(false)
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		builder.Add(it.Key(), it.Value(), 0)
	}
	data := builder.Finish()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Sync(), file.Close())
}
