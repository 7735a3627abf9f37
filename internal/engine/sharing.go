package engine

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
)

// A folder can be locked only once, but a program may well open it twice, for example from two packages.
//
// So all the DBs of a process that name one folder, or one database in memory, share an engine.
// The first opens it and the last closes it. Both take a while, so neither happens under the
// lock of the table of shares. The share is marked as busy instead, and only those who want
// that same database wait for it.
var shares struct {
	sync.Mutex
	list   []*share
	opened uint64 // how many have been opened so far
}

// A share is a database that is being opened, is open, or is being closed. The table's lock guards it.
type share struct {
	identity
	engine *engine // nil while it is being opened
	number uint64  // its place in the order of opening
	users  int
	// settled is closed when the opening or the closing that is under way has ended.
	settled chan struct{}
}

// An identity tells databases apart. One in memory has only a name.
type identity struct {
	name   string
	folder os.FileInfo // nil if it does not exist yet
	path   string      // of the folder, without symbolic links
}

func acquireEngine(c dsn.Config) (*engine, error) {
	switch {
	case c.Store.Dir != "":
		return acquireFolderEngine(c)
	case c.SharedName != "":
		return acquireShared(func() identity { return identity{name: c.SharedName} },
			func() (*engine, error) { return openEngine(c) })
	}
	return openEngine(c)
}

func acquireFolderEngine(c dsn.Config) (*engine, error) {
	options := c.Store
	path, err := filepath.Abs(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", options.Dir, err)
	}
	if err := checkArchiveIsOutside(c.Archive.URL, path); err != nil {
		return nil, fmt.Errorf("cannot open %q: %w", options.Dir, err)
	}
	identify := func() identity {
		folder, _ := os.Stat(options.Dir) // opening it will explain any error
		return identity{folder: folder, path: resolveLinks(path)}
	}
	e, err := acquireShared(identify, func() (*engine, error) {
		if err := prepareVacantFolder(c); err != nil {
			return nil, err
		}
		e, err := openEngine(c)
		if err == nil {
			e.facts.Path = path
		}
		if err == nil && e.cluster != nil {
			e.cluster.node.Start(e.cluster)
		}
		return e, err
	})
	switch {
	case err != nil:
		return nil, err
	case e.facts.NoSync && c.NeedsSync:
		err = fmt.Errorf("%s is already open in this process with sync=off, so it cannot give sync=full", options.Dir)
	case subtle.ConstantTimeCompare(e.key, options.Key) == 0:
		err = fmt.Errorf("%w: %s is open in this process with another", sqlerr.ErrKey, options.Dir)
	default:
		if err = e.checkSameNode(c); err == nil && e.replica == nil {
			err = e.applyArchiveOptions(c)
		}
		if err == nil {
			return e, nil
		}
		err = fmt.Errorf("cannot open %q: %w", options.Dir, err)
	}
	return nil, errors.Join(err, e.release())
}

// resolveLinks resolves the symbolic links in as much of an absolute path as exists.
func resolveLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolveLinks(parent), filepath.Base(path))
	}
	return path
}

// acquireShared returns the engine of a database, and calls open if there is none.
func acquireShared(identify func() identity, open func() (*engine, error)) (*engine, error) {
	for {
		shares.Lock()
		openedBefore := shares.opened
		shares.Unlock()
		wanted := identify()

		shares.Lock()
		i := slices.IndexFunc(shares.list, func(s *share) bool {
			// A folder that is being made, or was made since identify looked, is known only by its path.
			return s.is(wanted) || s.path != "" && s.path == wanted.path && (s.engine == nil || s.number > openedBefore)
		})
		if i < 0 {
			s := &share{identity: wanted, settled: make(chan struct{})}
			shares.list = append(shares.list, s)
			shares.Unlock()
			return s.start(identify, open)
		}
		s := shares.list[i]
		if s.users > 0 && s.is(wanted) {
			s.users++
			shares.Unlock()
			return s.engine, nil
		}
		settled := s.settled
		shares.Unlock()
		<-settled
	}
}

func (id identity) is(other identity) bool {
	return id.name != "" && id.name == other.name || id.folder != nil && other.folder != nil && os.SameFile(id.folder, other.folder)
}

// start opens the engine of a new share. If that fails, those who waited try for themselves.
func (s *share) start(identify func() identity, open func() (*engine, error)) (*engine, error) {
	defer s.settle()
	e, err := open()
	if err != nil {
		return nil, err
	}
	made := identify()
	shares.Lock()
	defer shares.Unlock()
	shares.opened++
	s.identity, s.engine, s.number, s.users, e.share = made, e, shares.opened, 1, s
	return e, nil
}

// settle ends an opening or a closing. A share that is left without users leaves the table.
func (s *share) settle() {
	shares.Lock()
	defer shares.Unlock()
	if s.users == 0 {
		shares.list = slices.DeleteFunc(shares.list, func(other *share) bool { return other == s })
	}
	close(s.settled)
}

// isShared reports whether several DBs use the engine.
func (e *engine) isShared() bool {
	shares.Lock()
	defer shares.Unlock()
	return e.share != nil && e.share.users > 1
}

// release closes the engine, unless another DB still uses it.
func (e *engine) release() error {
	s := e.share
	if s == nil {
		return e.close()
	}
	shares.Lock()
	if s.users--; s.users > 0 {
		shares.Unlock()
		return nil
	}
	s.settled = make(chan struct{})
	shares.Unlock()
	defer s.settle()
	return e.close()
}
