package lsm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/fb"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/ristretto/v2"

	"github.com/settdb/sett/internal/sqlerr"
)

// Badger decrypts into these caches, and panics without them.
const blockCacheSize, indexCacheSize = 64 << 20, 64 << 20

// readKeys returns the keys of the folder's files, which Badger keeps under the user's key.
// A registry that is missing, or cut between two keys, just lacks some, and the check of each file finds that.
func readKeys(dir string, key []byte) (*badger.KeyRegistry, error) {
	open := func(key []byte) (*badger.KeyRegistry, error) {
		return badger.OpenKeyRegistry(badger.KeyRegistryOptions{Dir: dir, ReadOnly: true, EncryptionKey: key})
	}
	keys, err := open(key)
	if err == nil {
		return keys, nil
	}
	if !errors.Is(err, badger.ErrEncryptionKeyMismatch) {
		// Badger's error has lost its cause, which may be no damage at all.
		if _, err := os.ReadFile(filepath.Join(dir, badger.KeyRegistryFileName)); err != nil {
			return nil, err
		}
		return nil, damaged(badger.KeyRegistryFileName, err)
	}
	if _, err := open(nil); err == nil {
		return nil, fmt.Errorf("%w: one was given, and the database is not encrypted", sqlerr.ErrKey)
	}
	// Only an encrypted store has keys after the header.
	info, err := os.Stat(filepath.Join(dir, badger.KeyRegistryFileName))
	switch {
	case err != nil:
		return nil, err
	case key == nil && info.Size() <= registryHeaderSize:
		return nil, damaged(badger.KeyRegistryFileName, errors.New("its header is changed"))
	case key == nil:
		return nil, fmt.Errorf("%w: the database is encrypted, and none was given", sqlerr.ErrKey)
	}
	return nil, fmt.Errorf("%w: it is not the database's, or else file %s is damaged", sqlerr.ErrKey, badger.KeyRegistryFileName)
}

// dataKey returns nil for id 0, which marks a file in the clear.
func dataKey(keys *badger.KeyRegistry, id uint64) (*pb.DataKey, error) {
	key, err := keys.DataKey(id)
	if err != nil {
		return nil, fmt.Errorf("it names key %d, which file %s lacks", id, badger.KeyRegistryFileName)
	}
	return key, nil
}

func hasKey(keys *badger.KeyRegistry, id uint64) bool {
	_, err := keys.DataKey(id)
	return err == nil
}

// newIndexCache holds the decrypted indexes of tables.
func newIndexCache() (*ristretto.Cache[uint64, *fb.TableIndex], error) {
	return ristretto.NewCache(&ristretto.Config[uint64, *fb.TableIndex]{NumCounters: 1 << 14, MaxCost: indexCacheSize, BufferItems: 64})
}
