package engine

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
)

// A folder that is archived keeps a log of its commits, whoever opens it. A Keeper sends that log to the archive, and
// trims what has arrived. The first DB that names an archive starts the engine's Keeper, which then runs until the engine
// closes, and so serves the other DBs and attached processes too. An engine has one archive, so a DB that names another is refused.
// If no DB names one, as when the shell has the folder, the log just grows, up to its bound, and the next Keeper sends it.

// archiveCloseTimeout is how long Close goes on sending. It is well below the time for which
// an attached process waits to take over, so an archive that is away does not fail a deploy.
const archiveCloseTimeout = 5 * time.Second

var errNoKeeper = errors.New("the database's owner was opened without the option archive, so commits wait in the folder")

// An Archiver sends a store's log to an archive. *archive.Keeper is one, and documents the methods.
type Archiver interface {
	Status() archive.Status
	Await(ctx context.Context, number uint64) error
}

// archiving is an engine's part in an archive.
type archiving struct {
	// sender is nil if the folder is not archived. It is replaced under mu, and read without it.
	sender atomic.Pointer[sender]

	mu      sync.Mutex
	archive *archive.Archive // nil unless a DB of this engine has named one
	keeper  *archive.Keeper  // nil until it has started
}

// A sender says who sends the log, or else why nobody does.
type sender struct {
	Archiver
	absence error
	// options are zero unless a DB of this engine has named the archive.
	options dsn.Archive
	// borrowed says that someone else runs the Archiver.
	borrowed bool
}

// UseArchive has Stats and the wait for the archive ask an Archiver that the caller runs, as a cluster's node does.
func (db *DB) UseArchive(a Archiver) {
	db.engine.archiving.sender.Store(&sender{Archiver: a, borrowed: true})
}

// applyArchiveOptions does what one more DB asks of the folder's archiving.
func (e *engine) applyArchiveOptions(config dsn.Config) error {
	a := &e.archiving
	a.mu.Lock()
	defer a.mu.Unlock()
	switch wanted := config.Archive; {
	case a.archive != nil:
		if running := a.sender.Load().options; wanted.Off || config.Archives() && !sameArchiving(running, wanted) {
			return fmt.Errorf("this process has it open already, with archive=%s and perhaps another archive_keep or archive_backlog", a.archive)
		}
	case config.Archives():
		return e.startArchiving(config)
	case wanted.Off:
		if err := e.store.Log().Stop(context.Background()); err != nil {
			return err
		}
		a.sender.Store(nil)
	case a.sender.Load() == nil && archive.Keeps(e.store.Log()):
		a.sender.Store(&sender{absence: errNoKeeper})
		if logger := config.Store.Logger; logger != nil && !config.ReadOnly {
			logger.Warn("the folder is archived, but was opened without the option archive, so commits wait in it")
		}
	}
	return nil
}

// checkArchiveIsOutside refuses an archive that would be lost with the database's folder, whose path is absolute.
func checkArchiveIsOutside(url, dir string) error {
	folder, isFolder := archive.FolderOf(url)
	if !isFolder {
		return nil
	}
	if below, err := filepath.Rel(resolveLinks(dir), resolveLinks(folder)); err == nil && filepath.IsLocal(below) {
		return fmt.Errorf("its archive %s is inside its own folder, and would be lost with that: put it elsewhere, best on another disk", folder)
	}
	return nil
}

func sameArchiving(a, b dsn.Archive) bool {
	return sameURL(a.URL, b.URL) && a.Keep == b.Keep && a.Backlog == b.Backlog
}

func sameURL(a, b string) bool { return strings.TrimRight(a, "/") == strings.TrimRight(b, "/") }

// startArchiving changes nothing in the folder if the archive refuses it. The caller holds the lock.
func (e *engine) startArchiving(config dsn.Config) error {
	a, log, ctx := &e.archiving, e.store.Log(), e.workers.closing
	opened, err := archive.Open(config.Archive.URL, e.key)
	if err != nil {
		return err
	}
	start := func() error {
		// Release 1 would write to the folder without logging, so it must refuse the folder before there is a log.
		if err := e.workers.update(ctx, catalog.RaiseFormat); err != nil {
			return err
		}
		keeper, err := opened.Keep(ctx, log, archive.KeeperOptions{Keep: config.Archive.Keep, LogLimit: config.Archive.Backlog, Logger: config.Store.Logger})
		if err == nil {
			a.keeper = keeper
			a.sender.Store(&sender{Archiver: keeper, options: config.Archive})
		}
		return err
	}
	err = opened.Check(ctx, log)
	if errors.Is(err, archive.ErrForeign) && config.Archive.Restore && !log.Span().Started {
		// The folder before this one may have been lost between claiming the archive and putting anything in it.
		err = opened.Adopt(ctx, log)
	}
	if err == nil {
		err = start()
	}
	if isRefusal(err) { // a database must open on a full disk, or nobody could delete from it
		a.sender.Store(&sender{absence: fmt.Errorf("archiving cannot start yet: %w", err), options: config.Archive})
		e.workers.inBackground(func() { e.workers.repeat("starting to archive", start, nil) })
	} else if err != nil {
		return errors.Join(err, opened.Close())
	}
	a.archive = opened
	return nil
}

// checkGuest refuses an attaching process that asks for other archiving than the owner does.
func (a *archiving) checkGuest(wanted dsn.Archive) error {
	switch s := a.sender.Load(); {
	case s != nil && wanted.Off:
		return errors.New("it is open in another process, which must close it before archive=off can end its archiving")
	case wanted.URL == "" || s != nil && s.borrowed:
		return nil
	case s == nil || s.options.URL == "":
		return errors.New("it is open in another process without the option archive, so it cannot be archived")
	case !sameURL(s.options.URL, wanted.URL):
		return fmt.Errorf("it is open in another process with another archive, %s", s.options.URL)
	}
	return nil
}

// flushArchive is for a DB that closes while others keep the engine open. Its program may well end without closing those.
func (e *engine) flushArchive() error {
	ctx, cancel := context.WithTimeout(context.Background(), archiveCloseTimeout)
	defer cancel()
	return leftBehind(e.awaitArchive(ctx))
}

// close sends what is left. The engine's workers have stopped by then.
func (a *archiving) close() (err error) {
	if a.archive == nil {
		return nil
	}
	if a.keeper == nil {
		err = a.sender.Load().absence
	} else {
		ctx, cancel := context.WithTimeout(context.Background(), archiveCloseTimeout)
		defer cancel()
		err = a.keeper.Close(ctx)
	}
	return errors.Join(leftBehind(err), a.archive.Close())
}

func leftBehind(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", sqlerr.ErrArchiveBehind, cause)
}
