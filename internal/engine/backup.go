package engine

import (
	"context"
	"io"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/local"
)

// Backup implements session.Database.
func (db *DB) Backup(ctx context.Context, w io.Writer) (err error) {
	defer sqlerr.Catch(&err)
	if db.closed.Load() {
		return sqlerr.ErrClosed
	}
	if err := db.CatchUp(ctx); err != nil {
		return err
	}
	snapshot, err := db.engine.store.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return backup.Write(ctx, snapshot, db.engine.key, w)
}

// Restore makes a database of a backup, in the folder of the configuration. Before it keeps
// the result, it checks that an engine can open it.
func Restore(ctx context.Context, config dsn.Config, from io.Reader) error {
	if config.ReadOnly {
		return errOpenedReadOnly
	}
	config.Store.LeafCache = 0 // nothing is read twice
	return local.Restore(ctx, config.Store, from, func(store kv.Store) error {
		e, err := newEngine(store, dsn.Config{})
		if err == nil {
			e.workers.close()
		}
		return err
	})
}
