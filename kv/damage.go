package kv

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"
	"google.golang.org/protobuf/proto"

	"github.com/settdb/sett/internal/sqlerr"
)

// checkTables verifies the checksums of every table in the manifest, before Badger
// opens any. Left to itself Badger reads a damaged table as wrong values, deletes
// all tables if the manifest is missing, and meets a truncated one with a panic on
// a goroutine of its own.
//
// Badger also deletes the tables that the manifest does not list. That is right for
// what a kill leaves: a compaction's old tables, which the manifest once recorded; its
// new ones, which hold nothing newer than the listed ones; and a flush's, whose log,
// at the timestamp logged or later, is still there. Any other shows a cut manifest.
func checkTables(dir string, files []fs.DirEntry, keys *badger.KeyRegistry, logged uint64) error {
	listed, recorded, err := readManifest(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return damaged(badger.ManifestFilename, err)
	}
	var newest uint64
	for id, entry := range listed {
		ts, err := checkTable(table.NewFilename(id, dir), keys, entry.KeyID)
		if err != nil {
			return damaged(table.IDToFilename(id), err)
		}
		newest = max(newest, ts)
	}
	for _, file := range files {
		if id, isTable := table.ParseFileID(file.Name()); !isTable || recorded(id) {
			continue
		}
		// Only the manifest says which key a table has. They are numbered from 1, and 0 is none.
		for keyID := uint64(0); hasKey(keys, keyID); keyID++ {
			if ts, err := checkTable(filepath.Join(dir, file.Name()), keys, keyID); err == nil && newest < ts && ts < logged {
				return damaged(badger.ManifestFilename, fmt.Errorf("it ends before the record of table %s", file.Name()))
			}
		}
	}
	return nil
}

// readManifest returns the present tables, and a test for those that it has ever listed.
func readManifest(path string) (listed map[uint64]badger.TableManifest, recorded func(id uint64) bool, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	manifest, end, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if err != nil {
		return nil, nil, err
	}
	data := make([]byte, end)
	if _, err := file.ReadAt(data, 0); err != nil {
		return nil, nil, err
	}
	const magicSize, headerSize = 8, 8 // a header is a length and a checksum
	ids := map[uint64]bool{}
	var summarized uint64 // the first record replaces an earlier manifest, with its lower ids
	for at := magicSize; at < len(data); {
		next := at + headerSize + int(binary.BigEndian.Uint32(data[at:]))
		var record pb.ManifestChangeSet
		if err := proto.Unmarshal(data[at+headerSize:next], &record); err != nil {
			return nil, nil, err
		}
		for _, change := range record.GetChanges() {
			if ids[change.GetId()] = true; at == magicSize {
				summarized = max(summarized, change.GetId())
			}
		}
		at = next
	}
	return manifest.Tables, func(id uint64) bool { return ids[id] || id < summarized }, nil
}

// describesTables holds for a table and for the manifest. Only a new store has neither.
func describesTables(file fs.DirEntry) bool {
	return file.Name() == badger.ManifestFilename || filepath.Ext(file.Name()) == ".sst"
}

// checkTable returns the timestamp of the table's newest entry.
func checkTable(path string, keys *badger.KeyRegistry, keyID uint64) (newest uint64, err error) {
	key, err := dataKey(keys, keyID)
	if err != nil {
		return 0, err
	}
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close(-1)
	defer func() {
		if recover() != nil {
			err = errors.New("its index cannot be read")
		}
	}()
	options := table.Options{DataKey: key}
	if key != nil {
		if options.IndexCache, err = newIndexCache(); err != nil {
			return 0, err
		}
		defer options.IndexCache.Close()
	}
	opened, err := table.OpenTable(file, options)
	if err != nil {
		return 0, err
	}
	return opened.MaxVersion(), opened.VerifyChecksum()
}

func damaged(name string, cause error) error {
	if errors.Is(cause, fs.ErrPermission) {
		return cause
	}
	return fmt.Errorf("%w: file %s: %w", sqlerr.ErrCorrupt, name, cause)
}
