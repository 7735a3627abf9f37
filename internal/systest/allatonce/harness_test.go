//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"time"
)

// A harness plays rounds on one database, which it replaces by a new one now and then.
type harness struct {
	// scratch holds the backups, the mounts, and after a failure the evidence.
	scratch string
	// disk is nil where none can be mounted. The database then lies in scratch.
	disk     *disk
	database database
	promised promises
	timeline timeline
	// turnover is the round that gets a database with a key if the one before had none, and else without, so that every run has both.
	turnover int
	patience time.Duration
	summary  summary
	// settle, unless it is nil, waits until the archive has all requests that a dead victim left on their way.
	settle func()
}

// roundsPerFolder is how long a database lasts on average.
const roundsPerFolder = 12

func (h *harness) renew(ctx context.Context, encrypted bool) (err error) {
	h.database.Encrypted, h.promised, h.timeline = encrypted, promisesAt(position{}), nil
	h.database.Archive, err = h.newArchive()
	if err := errors.Join(err, os.RemoveAll(h.database.Dir)); err != nil {
		return err
	}
	return h.database.create(ctx)
}

func (h *harness) play(ctx context.Context, r *round, random *rand.Rand) error {
	// Victims have their own watchdogs, which bark sooner. This one is for the parent's calls.
	watchdog := time.AfterFunc(3*h.patience, func() {
		debug.SetTraceback("all")
		panic(fmt.Sprintf("seed %d, %v: the parent hung; see %s", *seed, r, h.scratch))
	})
	defer watchdog.Stop()

	var err error
	if r.number == h.turnover {
		err = h.renew(ctx, !h.database.Encrypted)
	} else if r.number == 1 || oneIn(random, roundsPerFolder) {
		err = h.renew(ctx, oneIn(random, 4))
	}
	r.Database, r.Backups = h.database, filepath.Join(h.scratch, "backups")
	if err := errors.Join(err, os.Mkdir(r.Backups, 0o700)); err != nil {
		return err
	}
	if r.Moment == inOpen {
		if err := h.strike(r.prelude(), random); err != nil {
			return fmt.Errorf("the victim before the strike: %w", err)
		}
	}
	if err := h.strike(*r, random); err != nil {
		return err
	}
	// Opening changes the folder, so whoever studies a failure needs a copy from before.
	if err := h.keepFolder("struck"); err != nil {
		return err
	}
	if h.settle != nil {
		h.settle()
	}
	var latest position
	if r.Database.Archive != "" {
		if latest, err = h.inspectArchive(ctx, *r, random); err != nil {
			return err
		}
	}
	// After every other kill the folder is lost. It is inspected all the same, but tells the archive nothing more.
	struck, lost := r.Database, latest != nil && r.strike == kill && h.summary.kills()%2 == 0
	if lost {
		struck.Archive = ""
	}
	found, left, err := inspect(ctx, struck, h.promised, r.Backups, random)
	if err == nil && lost {
		left, err = latest, h.loseFolder(ctx, latest)
	}
	if err != nil {
		return err
	}
	if lost || r.strike == powerCut || r.strike == noSpace {
		h.timeline = nil
	}
	h.summary.addRound(*r, found.commits() < h.promised.told.commits())
	h.promised = promisesAt(left)
	return os.RemoveAll(filepath.Join(h.scratch, "struck"))
}

// strike runs one victim to its end, and notes what it was promised.
func (h *harness) strike(r round, random *rand.Rand) error {
	p, err := startVictim(r.orders, h.patience)
	if err != nil {
		return err
	}
	guest := attach(p, r)
	p.await(r.aim, r.delay)
	if r.strike != kill {
		guest.leave()
	}
	if r.strike == powerCut {
		err = h.disk.cutPower(p, r.Database.Dir, random)
	}
	guest.ownerDies()
	p.kill()
	guest.takeOver()
	p.events = append(p.events, guest.events...)
	if r.Shortage.takesReserve() && p.diedOfFullDisk() {
		h.summary.busErrors++
		err = removeBallast(r.Database.Dir)
	} else {
		err = errors.Join(err, p.fault(r.orders))
	}
	if err := errors.Join(err, guest.err, h.promised.hear(p.events)); err != nil {
		return err
	}
	if r.strike == powerCut {
		h.promised.forgiveUnsynced(r.Database.Sync)
	}
	h.summary.addEvents(p.events)
	h.timeline = append(h.timeline, slices.DeleteFunc(p.events, func(e event) bool { return e.Kind != acknowledged })...)
	return nil
}

// keepFolder copies the database to a folder in scratch, which outlasts the mounts.
func (h *harness) keepFolder(name string) error {
	return os.CopyFS(filepath.Join(h.scratch, name), withoutSockets{os.DirFS(h.database.Dir)})
}

// withoutSockets hides the one that a killed owner leaves, which os.CopyFS would refuse.
type withoutSockets struct{ fs.FS }

func (w withoutSockets) ReadDir(name string) ([]fs.DirEntry, error) {
	entries, err := fs.ReadDir(w.FS, name)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return entry.Type() == fs.ModeSocket }), err
}
