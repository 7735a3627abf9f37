package sett

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/catalog"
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

func openEngine(options kv.Options) (_ *engine, err error) {
	e := &engine{noSync: options.NoSync, users: 1}
	if e.statements, err = lru.New[string, *statement](cachedStatements); err != nil {
		return nil, err
	}
	if e.store, err = kv.Open(options); err != nil {
		return nil, err
	}
	if e.catalog, err = catalog.Open(e.store); err != nil {
		return nil, errors.Join(err, e.store.Close())
	}
	return e, nil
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
func (e *engine) inspect(read func(kv.Reader, *catalog.Schema) error) error {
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
