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

// Restore makes a store of a backup. It builds it beside opts.Dir, and moves it
// there only when the whole backup has been read and accept has returned nil.
func Restore(ctx context.Context, opts kv.Options, from io.Reader, accept func(kv.Store) error) error {
	if opts.Dir == "" {
		return errors.New("a backup is restored to a folder, not to memory")
	}
	target, err := filepath.Abs(opts.Dir)
	if err != nil {
		return err
	}
	if linked, err := filepath.EvalSymlinks(target); err == nil {
		target = linked
	}
	if files, err := os.ReadDir(target); len(files) > 0 || isWorkingFolder(target) || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w: %s is in the way, and a restore overwrites nothing", fs.ErrExist, opts.Dir)
	}
	reader, err := backup.NewReader(from, opts.Key)
	if err != nil {
		return err
	}
	parent := filepath.Dir(target)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if opts.Dir, err = os.MkdirTemp(parent, "."+filepath.Base(target)+".restoring-"); err != nil {
		return err
	}
	defer os.RemoveAll(opts.Dir)
	opts.NoSync = true // closing syncs
	s, err := open(opts)
	if err != nil {
		return err
	}
	defer s.Close() // if the caller's reader panics
	if err = reader.CopyTo(ctx, s); err == nil {
		err = accept(s)
	}
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	return moveFolder(opts.Dir, target)
}

func isWorkingFolder(dir string) bool {
	working, _ := os.Stat(".")
	info, _ := os.Stat(dir)
	return os.SameFile(working, info)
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
