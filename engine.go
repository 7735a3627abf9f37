package sett

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

const cachedStatements = 512

// An engine is one open store, shared by every DB of the process that names its folder.
type engine struct {
	store      kv.Store
	catalog    *catalog.Catalog
	statements *lru.Cache[string, *statement]
	sessions   atomic.Uint64

	folder os.FileInfo // nil in memory
	noSync bool
	key    []byte
	users  int
}

// engines holds those on disk. Its lock also orders a folder's closing before its next opening.
var engines struct {
	sync.Mutex
	open []*engine
}

func acquireEngine(options kv.Options) (*engine, error) {
	if options.Dir == "" {
		return openEngine(options)
	}
	engines.Lock()
	defer engines.Unlock()
	if folder, err := os.Stat(options.Dir); err == nil {
		for _, e := range engines.open {
			if !os.SameFile(e.folder, folder) {
				continue
			}
			if e.noSync && !options.NoSync {
				return nil, fmt.Errorf("%s is already open in this process with sync=off, so it cannot give sync=full", options.Dir)
			}
			if subtle.ConstantTimeCompare(e.key, options.Key) == 0 {
				return nil, fmt.Errorf("%w: %s is open in this process with another", ErrKey, options.Dir)
			}
			e.users++
			return e, nil
		}
	}
	e, err := openEngine(options)
	if err != nil {
		return nil, err
	}
	if e.folder, err = os.Stat(options.Dir); err != nil {
		return nil, errors.Join(err, e.close())
	}
	engines.open = append(engines.open, e)
	return e, nil
}

func openEngine(options kv.Options) (*engine, error) {
	store, err := kv.Open(options)
	if err != nil {
		return nil, err
	}
	e, err := newEngine(store)
	if err != nil {
		return nil, errors.Join(err, store.Close())
	}
	e.noSync, e.key = options.NoSync, options.Key
	return e, nil
}

func newEngine(store kv.Store) (_ *engine, err error) {
	e := &engine{store: store, users: 1}
	if e.statements, err = lru.New[string, *statement](cachedStatements); err != nil {
		return nil, err
	}
	e.catalog, err = catalog.Open(store)
	return e, err
}

func (e *engine) release() error {
	if e.folder == nil {
		return e.close()
	}
	engines.Lock()
	defer engines.Unlock()
	if e.users--; e.users > 0 {
		return nil
	}
	engines.open = slices.DeleteFunc(engines.open, func(other *engine) bool { return other == e })
	return e.close()
}

func (e *engine) close() error {
	e.catalog.Close()
	return e.store.Close()
}

// inspect calls read with the latest snapshot and its schema.
func (e *engine) inspect(read func(kv.Reader, *catalog.Schema) error) (err error) {
	defer sqlerr.Catch(&err)
	snapshot, err := e.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	schema, err := e.catalog.Schema(snapshot)
	if err != nil {
		return err
	}
	return read(snapshot, schema)
}
