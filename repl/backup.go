package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/settdb/sett"
)

func (s *shell) backup(ctx context.Context, args []string) error {
	path := args[0]
	if err := s.checkTarget(ctx, path); err != nil {
		return err
	}
	err := replaceFile(ctx, path, func(ctx context.Context, file io.Writer) error {
		if isTerminal(file) {
			return errors.New("a backup is not text: give a file or a pipe, not a terminal")
		}
		bar := s.startProgress("Writing "+filepath.Base(path), 0)
		defer bar.Close()
		return s.db.Backup(ctx, io.MultiWriter(file, bar))
	})
	if err == nil && s.conn.InTransaction() {
		fmt.Fprintln(s.stderr, "Note: the backup holds what is committed, and nothing of the open transaction")
	}
	return err
}

func (s *shell) restore(ctx context.Context, args []string) error {
	path, database := args[0], args[1]
	switch {
	case database == "" || strings.HasPrefix(database, "-"):
		return errUsage
	case isURL(path):
		return s.restoreArchive(ctx, args)
	case len(args) > 2:
		return errors.New("a backup holds one moment: only an archive, such as file:///backups/shop, is restored to a time")
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s: this is a folder, not a file: name an archive by its URL, such as file:///backups/shop", path)
	}
	ctx, stop := untilSignal(ctx)
	defer stop()
	err = s.watch(ctx, "Restoring "+filepath.Base(path), file, func(backup io.Reader) error {
		return sett.Restore(ctx, dataSourceName(database, false), backup)
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, withKeyHint(err, database))
	}
	return nil
}
