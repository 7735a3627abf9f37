//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/settdb/sett"
)

// lastBackup is the name of the victim's newest complete backup.
const lastBackup = "last"

// backUp takes a backup, often a slow one, so that builds and flushes fall within it.
func backUp(ctx context.Context, w *worker, _ int) error {
	if oneIn(w.random, 4) {
		return backUpACopy(ctx, w)
	}
	var stall time.Duration
	if !oneIn(w.random, 3) {
		stall = upTo(w.random, 600*time.Millisecond)
	}
	return writeBackup(ctx, w.db, w.backups, stall)
}

// backUpACopy takes the backup from what VACUUM INTO has made, so that the check of backups covers that too.
func backUpACopy(ctx context.Context, w *worker) error {
	copied := w.source.copyIn(filepath.Join(w.backups, "copy"))
	if err := os.RemoveAll(copied.Dir); err != nil {
		return err
	}
	if _, err := w.db.Exec(ctx, "VACUUM INTO ?", copied.Dir); err != nil {
		return err
	}
	return copied.use(ctx, func(db *sett.DB) error { return writeBackup(ctx, db, w.backups, 0) })
}

// writeBackup starts the file with a line of its own: the number of commits that the backup must have at least.
func writeBackup(ctx context.Context, db *sett.DB, dir string, stall time.Duration) error {
	before, err := readPosition(ctx, db)
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "unfinished"))
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, before.commits())
	if err := errors.Join(err, db.Backup(ctx, &stallingWriter{to: file, stall: stall}), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, lastBackup))
}

// A stallingWriter stands for a slow network. It waits once, when a backup is past its header and into the rows.
type stallingWriter struct {
	to    io.Writer
	stall time.Duration
}

func (w *stallingWriter) Write(p []byte) (int, error) {
	if len(p) > 1000 {
		time.Sleep(w.stall)
		w.stall = 0
	}
	return w.to.Write(p)
}

func hasBackup(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, lastBackup))
	return !errors.Is(err, fs.ErrNotExist)
}

// verifyBackup restores the last backup in dir as the database target, and holds that against the model.
func verifyBackup(ctx context.Context, dir string, target database) error {
	file, err := os.Open(filepath.Join(dir, lastBackup))
	if err != nil {
		return err
	}
	defer file.Close()
	var least int
	if _, err := fmt.Fscanln(file, &least); err != nil {
		return err
	}
	if err := sett.Restore(ctx, target.dsn(), file, target.options()...); err != nil {
		return err
	}
	return target.use(ctx, func(db *sett.DB) error {
		at, err := verifyAtRest(ctx, db)
		if err == nil && at.commits() < least {
			return fmt.Errorf("%w: it has %d commits, and was begun after %d", errWrong, at.commits(), least)
		}
		return err
	})
}
