package sett

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
)

const cachedStatements = 512

// An engine is one open store, shared by every DB of the process that names its folder.
type engine struct {
	store      kv.Store
	catalog    *catalog.Catalog
	statements *lru.Cache[string, *statement]
	facts      planner.Store

	planHits, planMisses atomic.Int64

	folder os.FileInfo // nil in memory
	name   string      // in memory, if it is shared
	key    []byte
	users  int
}

// engines holds those that can be shared. Its lock also orders a folder's closing before its next opening.
var engines struct {
	sync.Mutex
	open []*engine
}

func acquireEngine(c config) (*engine, error) {
	switch {
	case c.store.Dir != "":
		return acquireFolderEngine(c.store)
	case c.sharedName != "":
		return acquireNamedEngine(c.sharedName, c.store)
	}
	return openEngine(c.store)
}

func acquireFolderEngine(options kv.Options) (*engine, error) {
	engines.Lock()
	defer engines.Unlock()
	if folder, err := os.Stat(options.Dir); err == nil {
		for _, e := range engines.open {
			if e.folder == nil || !os.SameFile(e.folder, folder) {
				continue
			}
			if e.facts.NoSync && !options.NoSync {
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
	if e.facts.Path, err = filepath.Abs(options.Dir); err == nil {
		e.folder, err = os.Stat(options.Dir)
	}
	if err != nil {
		return nil, errors.Join(err, e.close())
	}
	engines.open = append(engines.open, e)
	return e, nil
}

// acquireNamedEngine returns the one in memory with this name, which lasts while any DB has it open.
func acquireNamedEngine(name string, options kv.Options) (*engine, error) {
	engines.Lock()
	defer engines.Unlock()
	for _, e := range engines.open {
		if e.name == name {
			e.users++
			return e, nil
		}
	}
	e, err := openEngine(options)
	if err != nil {
		return nil, err
	}
	e.name, engines.open = name, append(engines.open, e)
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
	e.facts, e.key = planner.Store{NoSync: options.NoSync, BusyTimeout: options.BusyTimeout}, options.Key
	e.catalog.SetLogger(options.Logger)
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
	if e.folder == nil && e.name == "" {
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
