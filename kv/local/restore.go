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

// restoreBeside makes a folder appear at one stroke.
func restoreBeside(target string, build func(dir string) error) error {
	parent := filepath.Dir(target)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(parent, "."+filepath.Base(target)+".restoring-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := build(dir); err != nil {
		return err
	}
	return moveFolder(dir, target)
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
