package local

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local/lsm"
)

// Restore makes a store of a backup. It builds it elsewhere, and moves it to opts.Dir only when the whole backup has been
// read and accept, which may write to it, has returned nil. Of two at once, one fails with fs.ErrExist or ErrLocked.
func Restore(ctx context.Context, opts kv.Options, from io.Reader, accept func(kv.Store) error) error {
	if opts.Dir == "" {
		return errors.New("a backup is restored to a folder, not to memory")
	}
	target, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	if !Vacant(target) {
		return inTheWay(opts.Dir)
	}
	reader, err := backup.NewReader(from, opts.Key)
	if err != nil {
		return err
	}
	build := func(dir string) error {
		opts.Dir, opts.NoSync = dir, true // closing syncs
		s, err := open(opts)
		if err != nil {
			return err
		}
		defer s.Close() // if the caller's reader panics
		if err = reader.CopyTo(ctx, s); err == nil {
			err = accept(s)
		}
		return errors.Join(err, s.Close())
	}
	if _, err := os.Stat(target); err == nil {
		return restoreInPlace(target, build)
	}
	return restoreBeside(target, build)
}

func inTheWay(dir string) error {
	return fmt.Errorf("%w: %s is in the way, and a restore overwrites nothing", fs.ErrExist, dir)
}

// restoreBeside makes a folder appear at one stroke. It always works in the same hidden folder, so a
// program that is killed during each try to restore leaves one unfinished copy, and does not fill the disk.
func restoreBeside(target string, build func(dir string) error) error {
	work := filepath.Join(filepath.Dir(target), "."+filepath.Base(target)+".restoring")
	lock, err := lockWorkFolder(work, target)
	if err != nil {
		return err
	}
	defer clearWorkFolder(work, lock)
	if !Vacant(target) { // the restore that had the lock may have just finished
		return inTheWay(target)
	}
	building := filepath.Join(work, buildingFolder)
	if err := os.RemoveAll(building); err != nil {
		return err
	}
	if err := build(building); err != nil {
		return err
	}
	return moveFolder(building, target)
}

// moveFolder replaces nothing but an empty folder.
func moveFolder(from, to string) error {
	if info, err := os.Lstat(to); err == nil && info.IsDir() {
		if err := os.Remove(to); err != nil {
			return err
		}
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return lsm.SyncFolder(filepath.Dir(to))
}
