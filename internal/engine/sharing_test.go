package engine

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/kv"
)

func openNamed(name string) (*DB, error) {
	config, err := dsn.Parse(name)
	if err != nil {
		return nil, err
	}
	return Open(config)
}

func mustOpen(t *testing.T, name string) *DB {
	t.Helper()
	db, err := openNamed(name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { mustClose(t, db) })
	return db
}

func mustClose(t *testing.T, db *DB) {
	t.Helper()
	if err := db.Close(); err != nil {
		t.Error(err)
	}
}

// A slowClosingStore does not close until it is let.
type slowClosingStore struct {
	kv.Store
	closing, let chan struct{}
}

func (s slowClosingStore) Close() error {
	close(s.closing)
	<-s.let
	return s.Store.Close()
}

// useOtherDatabases never returns if they have to wait for the one that the test holds up.
func useOtherDatabases(t *testing.T) {
	t.Helper()
	mustClose(t, mustOpen(t, t.TempDir()))
	mustClose(t, mustOpen(t, "file:other?mode=memory&cache=shared"))
}

func TestClosingAFolderHoldsUpOnlyItsNextOpening(t *testing.T) {
	dir := t.TempDir()
	db := mustOpen(t, dir)
	slow := slowClosingStore{db.engine.store, make(chan struct{}), make(chan struct{})}
	db.engine.store = slow
	var running sync.WaitGroup
	running.Go(func() { mustClose(t, db) })
	<-slow.closing
	running.Go(func() {
		if again, err := openNamed(dir); err != nil {
			t.Errorf("opening a folder that was being closed: %v", err)
		} else if mustClose(t, again); again.engine == db.engine {
			t.Error("the engine that was being closed was shared")
		}
	})
	useOtherDatabases(t)
	close(slow.let)
	running.Wait()
}

func TestOpeningADatabaseHoldsUpNoOther(t *testing.T) {
	e, err := acquireShared(func() identity { return identity{name: "slow"} }, func() (*engine, error) {
		useOtherDatabases(t)
		return openEngine(dsn.Config{})
	})
	if err == nil {
		err = e.release()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestThoseWhoMakeOneFolderAtOnceShareIt(t *testing.T) {
	parent, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(parent, link); err != nil {
		t.Skip(err)
	}
	dbs := make([]*DB, 8)
	var opening sync.WaitGroup
	for i := range dbs {
		opening.Go(func() {
			var err error
			if dbs[i], err = openNamed(filepath.Join([]string{parent, link}[i%2], "new", "db")); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	for _, db := range dbs {
		if db == nil {
			continue
		}
		if mustClose(t, db); dbs[0] != nil && db.engine != dbs[0].engine {
			t.Error("one folder has two engines")
		}
	}
}
