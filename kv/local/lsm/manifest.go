package lsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/badger/v4/y"
	"google.golang.org/protobuf/proto"
)

// A manifest is Badger's list of tables. Its file is a run of records, each of which adds
// and removes tables at one stroke. A flush adds one to level 0. A compaction removes its old
// tables, and adds new ones with higher ids. The first record stands for an earlier file.
type manifest struct {
	badger.Manifest
	records []*pb.ManifestChangeSet
	end     int64 // of the last whole record
}

type changes = []*pb.ManifestChange

func adding(id uint64, entry badger.TableManifest) *pb.ManifestChange {
	return &pb.ManifestChange{Op: pb.ManifestChange_CREATE, Id: id, Level: uint32(entry.Level), KeyId: entry.KeyID}
}

func removing(id uint64) *pb.ManifestChange {
	return &pb.ManifestChange{Op: pb.ManifestChange_DELETE, Id: id}
}

// readManifest leaves the file's position anywhere.
func readManifest(file *os.File) (m manifest, err error) {
	if _, err := file.Seek(0, io.SeekStart); err != nil {
		return m, err
	}
	if m.Manifest, m.end, err = badger.ReplayManifestFile(file, 0, badger.Options{}); err != nil {
		return m, err
	}
	data := make([]byte, m.end)
	if _, err := file.ReadAt(data, 0); err != nil {
		return m, err
	}
	for data = data[manifestMagicSize:]; len(data) > 0; {
		end := manifestHeaderSize + int(binary.BigEndian.Uint32(data))
		record := new(pb.ManifestChangeSet)
		if err := proto.Unmarshal(data[manifestHeaderSize:end], record); err != nil {
			return m, err
		}
		m.records, data = append(m.records, record), data[end:]
	}
	return m, nil
}

// amend writes a record, unless it is empty, in place of any torn one at the file's end. It leaves the file's position there.
func (m *manifest) amend(file *os.File, record changes) error {
	if _, err := file.Seek(m.end, io.SeekStart); err != nil {
		return err
	}
	if err := file.Truncate(m.end); err != nil || len(record) == 0 {
		return err
	}
	data, err := proto.Marshal(&pb.ManifestChangeSet{Changes: record})
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32(nil, uint32(len(data)))
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(data, y.CastagnoliCrcTable))
	if _, err := file.Write(append(header, data...)); err != nil {
		return err
	}
	m.end += int64(len(header) + len(data))
	return file.Sync()
}

// summarizeManifest replaces a manifest that has grown long by one with a single record.
func summarizeManifest(dir string, folder *os.File) error {
	const longest = 1000 // records
	path := filepath.Join(dir, badger.ManifestFilename)
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	m, err := readManifest(file)
	magic := make([]byte, manifestMagicSize)
	if _, readErr := file.ReadAt(magic, 0); errors.Join(err, readErr, file.Close()) != nil || len(m.records) <= longest {
		return errors.Join(err, readErr)
	}
	var record changes
	for id, entry := range m.Tables {
		record = append(record, adding(id, entry))
	}
	if file, err = os.OpenFile(path+"-REWRITE", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
		return err
	}
	summary := manifest{end: manifestMagicSize}
	_, err = file.Write(magic)
	if err := errors.Join(err, summary.amend(file, record), file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return syncFolder(folder)
}

// history returns every table that the manifest has ever listed, and the highest id of its first record.
// Any lower id may have been listed by an earlier file.
func (m *manifest) history() (recorded map[uint64]badger.TableManifest, summarized uint64) {
	recorded = map[uint64]badger.TableManifest{}
	for i, record := range m.records {
		for _, change := range record.GetChanges() {
			if change.GetOp() == pb.ManifestChange_CREATE {
				recorded[change.GetId()] = badger.TableManifest{Level: uint8(change.GetLevel()), KeyID: change.GetKeyId()}
			}
			if i == 0 {
				summarized = max(summarized, change.GetId())
			}
		}
	}
	return recorded, summarized
}

// lastCompaction returns the old and the new tables of the last compaction, unless a later record has undone it.
func (m *manifest) lastCompaction() (old, made []uint64) {
	for i := len(m.records) - 1; i >= 0 && len(old) == 0; i-- {
		made = nil
		for _, change := range m.records[i].GetChanges() {
			if change.GetOp() == pb.ManifestChange_CREATE {
				made = append(made, change.GetId())
			} else {
				old = append(old, change.GetId())
			}
		}
	}
	// An undoing is no compaction: it removes the higher ids.
	if len(old) == 0 || slices.ContainsFunc(old, func(id uint64) bool {
		_, listed := m.Tables[id]
		return listed || len(made) > 0 && made[0] < id
	}) {
		return nil, nil
	}
	return old, made
}

// mendManifest adds the record that mend returns, and makes Badger's copy of the manifest agree with the file again.
// If it fails, it closes the file, so that Badger adds nothing to what may be a torn record.
func (t *Tree) mendManifest(mend func(listed map[uint64]badger.TableManifest) changes) error {
	if t.inMemory() {
		return nil
	}
	in := t.inside
	in.manifestLock.Lock()
	defer in.manifestLock.Unlock()
	file := *in.manifestFile
	m, err := readManifest(file)
	if err == nil {
		err = m.amend(file, mend(m.Tables))
	}
	if err == nil {
		m, err = readManifest(file)
	}
	if err != nil {
		_ = file.Close() // the first error says more
		return fmt.Errorf("mending %s: %w", badger.ManifestFilename, err)
	}
	*in.manifestState = m.Manifest
	return m.amend(file, nil)
}

// relist returns the record that brings the manifest back to the set's tables, and leaves it those flushed since.
func (f *FileSet) relist(listed map[uint64]badger.TableManifest) (record changes) {
	has := map[uint64]bool{}
	for level, tables := range f.levels {
		for _, t := range tables {
			has[t.ID()] = true
			if _, isListed := listed[t.ID()]; !isListed {
				record = append(record, adding(t.ID(), badger.TableManifest{Level: uint8(level), KeyID: t.KeyID()}))
			}
		}
	}
	for id, entry := range listed {
		if entry.Level > 0 && !has[id] {
			record = append(record, removing(id))
		}
	}
	return record
}

// unlistMissing returns the record that removes the newest table of level 0, if a failed flush has deleted its file.
func (t *Tree) unlistMissing(listed map[uint64]badger.TableManifest) changes {
	id := newestInLevelZero(listed)
	_, err := os.Stat(table.NewFilename(id, t.opts.Dir))
	if id == 0 || !errors.Is(err, fs.ErrNotExist) || t.inside.levels[0].has(id) {
		return nil
	}
	return changes{removing(id)}
}

// newestInLevelZero returns zero if there is none.
func newestInLevelZero(listed map[uint64]badger.TableManifest) (newest uint64) {
	for id, entry := range listed {
		if entry.Level == 0 {
			newest = max(newest, id)
		}
	}
	return newest
}
