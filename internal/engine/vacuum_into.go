package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local"
	"github.com/settdb/sett/parser"
)

// VACUUM INTO is a backup that is restored while it is written. So it reads one snapshot and holds up no writer, and its
// folder appears whole or not at all. Before the copy is moved into place, it is opened and vacuumed. That
// drops the sessions' temporary objects, and whatever dropped tables and columns have left in the snapshot.

// vacuumInto runs a statement whose target is the given expression.
func (c *Conn) vacuumInto(ctx context.Context, s *statement, target parser.Expr, args []value.Value) error {
	switch {
	case c.settings.QueryOnly:
		return errQueryOnly
	case c.tx != nil:
		return errVacuumInTransaction
	case c.db.guest != nil && c.db.guest.Afar:
		return errors.New("VACUUM INTO cannot be a part of a script here, since that runs on the cluster's primary, which has other files")
	}
	name, err := c.evaluate(ctx, s, target, args)
	if err != nil {
		return err
	}
	dir, err := c.folderForCopy(name)
	if err == nil {
		err = c.db.copyTo(ctx, dir)
	}
	if err != nil {
		return fmt.Errorf("VACUUM INTO: %w", err)
	}
	return nil
}

// evaluate computes an expression that is a part of s.
func (c *Conn) evaluate(ctx context.Context, s *statement, e parser.Expr, args []value.Value) (value.Value, error) {
	query := *s.Parsed
	query.Statement = &parser.Select{Core: &parser.Core{Columns: []parser.ResultColumn{{Expr: e}}}}
	rows, err := c.read(ctx, &statement{Parsed: &query, text: s.text}, args)
	if err != nil {
		return value.Null, err
	}
	defer rows.Recycle()
	if !rows.Next() {
		return value.Null, rows.err
	}
	return rows.Value(0), nil
}

// folderForCopy reads a path or, as SQLite does, a URI that starts with "file:".
func (c *Conn) folderForCopy(name value.Value) (string, error) {
	dir := name.Text()
	if strings.HasPrefix(dir, "file:") {
		config, err := dsn.ParseFor(c.conventions().Driver, dir)
		if err != nil {
			return "", err
		}
		if dir = config.Store.Dir; config.Store.Key != nil {
			return "", errors.New("the copy has the key of its original: for another, restore a backup")
		}
	}
	if name.Kind() != value.KindText || dir == "" || dir == ":memory:" {
		return "", errors.New("it takes the name of a folder, as text")
	}
	if start := c.db.config.WorkingDir; start != "" && !filepath.IsAbs(dir) {
		dir = filepath.Join(start, dir)
	}
	path, err := filepath.Abs(dir)
	if own := c.db.engine.facts.Path; err == nil && own != "" && strings.HasPrefix(resolveLinks(path), resolveLinks(own)+string(filepath.Separator)) {
		err = fmt.Errorf("%s is inside the database's own folder", dir)
	}
	return dir, err
}

// copyTo makes a database of the latest snapshot, with the same key.
func (db *DB) copyTo(ctx context.Context, dir string) (err error) {
	if err := db.CatchUp(ctx); err != nil {
		return err
	}
	snapshot, err := db.engine.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	if info, statErr := os.Lstat(dir); statErr == nil && removeIfEmpty(dir) {
		defer func() {
			if err != nil {
				_ = os.WriteFile(dir, nil, info.Mode()) // the caller may count on finding it, to remove it
			}
		}()
	}
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		_ = to.CloseWithError(guard(func() error { return backup.Write(ctx, snapshot, nil, to) }))
	}()
	defer func() {
		_ = from.CloseWithError(sqlerr.ErrClosed)
		<-written
	}()
	return local.Restore(ctx, kv.Options{Dir: dir, Key: db.engine.key}, from, func(store kv.Store) error {
		e, err := newEngine(store, dsn.Config{})
		if err != nil {
			return err
		}
		defer e.workers.close()
		if err := e.workers.eraseDropped(ctx); err != nil {
			return err
		}
		return e.workers.vacuumStore(ctx)
	})
}
