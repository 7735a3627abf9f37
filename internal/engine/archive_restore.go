package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// restorePoll is how often Open looks whether another process has finished restoring its folder.
const restorePoll = 200 * time.Millisecond

// RestoreArchive makes a database of an archive, in the folder of the configuration.
func RestoreArchive(ctx context.Context, config dsn.Config, url string, options archive.RestoreOptions) (_ archive.Restored, err error) {
	from, err := archive.Open(url, config.Store.Key)
	if err != nil {
		return archive.Restored{}, err
	}
	defer func() { err = errors.Join(err, from.Close()) }()
	config.Store.LeafCache, options.Accept = 0, checkReadable // nothing is read twice
	return from.Restore(ctx, config.Store, options)
}

// checkReadable refuses a store that an engine could not open, such as one of a later format. It writes nothing,
// so the folder stays exactly at a commit of the archive.
func checkReadable(store kv.Store) error {
	w := &workers{store: store, catalog: catalog.New()}
	return w.view(w.catalog.Load)
}

// prepareVacantFolder keeps Open from making an empty database in place of one that its archive holds.
// With archive_restore=on it restores that one, and without it refuses.
func prepareVacantFolder(config dsn.Config) error {
	if config.Archive.URL == "" || config.Cluster.Scheme != "" { // a node fills its own folder
		return nil
	}
	for dir := config.Store.Dir; local.Vacant(dir); time.Sleep(restorePoll) {
		prepare := checkUnused
		if config.Archive.Restore {
			prepare = restoreLatest
		}
		switch err := prepare(config); {
		case err == nil, local.Exists(dir): // then another process was quicker
			return nil
		case !errors.Is(err, sqlerr.ErrLocked):
			return fmt.Errorf("cannot open %q: %w", dir, err)
		}
		// Another process is restoring, which takes no longer than it would here.
	}
	return nil
}

// restoreLatest leaves the folder vacant if the archive is empty.
func restoreLatest(config dsn.Config) error {
	config.Store.BeforeLock = nil // the folder that a restore locks is not yet the database's
	restored, err := RestoreArchive(context.Background(), config, config.Archive.URL, archive.RestoreOptions{})
	switch logger := config.Store.Logger; {
	case errors.Is(err, archive.ErrEmpty) && !config.ReadOnly && !config.MustExist:
	case err != nil:
		return fmt.Errorf("archive_restore=on: %w", err)
	case logger != nil:
		logger.Info("restored the database from its archive", "history", restored.History, "until", time.Unix(0, restored.Position.Time).UTC())
	}
	return nil
}

// checkUnused asks whether a new database may use the archive. One in memory stands in for it, so that a refusal leaves no folder.
func checkUnused(config dsn.Config) error {
	to, err := archive.Open(config.Archive.URL, config.Store.Key)
	if err != nil {
		return err
	}
	blank, err := local.Open(kv.Options{})
	if err == nil {
		err = errors.Join(to.Check(context.Background(), blank.Log()), blank.Close())
	}
	if errors.Is(err, archive.ErrForeign) {
		err = fmt.Errorf("%w; archive_restore=on would restore that one", err)
	}
	return errors.Join(err, to.Close())
}
