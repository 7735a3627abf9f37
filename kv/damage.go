package kv

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/table"
	"github.com/dgraph-io/ristretto/v2/z"

	"github.com/settdb/sett/internal/sqlerr"
)

// checkTables verifies the checksums of every table in the manifest, before Badger
// opens any. Left to itself Badger reads a damaged table as wrong values, deletes
// all tables if the manifest is missing, and meets a truncated one with a panic on
// a goroutine of its own.
func checkTables(dir string) error {
	file, err := os.Open(filepath.Join(dir, badger.ManifestFilename))
	if err != nil {
		return damaged(badger.ManifestFilename, err)
	}
	defer file.Close()
	manifest, _, err := badger.ReplayManifestFile(file, 0, badger.Options{})
	if err != nil {
		return damaged(badger.ManifestFilename, err)
	}
	for id := range manifest.Tables {
		if err := checkTable(table.NewFilename(id, dir)); err != nil {
			return damaged(table.IDToFilename(id), err)
		}
	}
	return nil
}

// describesTables holds for a table and for the manifest. Only a new store has neither.
func describesTables(file fs.DirEntry) bool {
	return file.Name() == badger.ManifestFilename || filepath.Ext(file.Name()) == ".sst"
}

func checkTable(path string) (err error) {
	file, err := z.OpenMmapFile(path, os.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close(-1)
	defer func() {
		if recover() != nil {
			err = errors.New("its index cannot be read")
		}
	}()
	opened, err := table.OpenTable(file, table.Options{})
	if err != nil {
		return err
	}
	return opened.VerifyChecksum()
}

func damaged(name string, cause error) error {
	if errors.Is(cause, fs.ErrPermission) {
		return cause
	}
	return fmt.Errorf("%w: file %s: %w", sqlerr.ErrCorrupt, name, cause)
}
