//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/settdb/sett"
)

type syncMode string

const (
	syncFull syncMode = "full"
	syncOff  syncMode = "off"
)

// A database is a folder and the way to open it.
type database struct {
	Dir       string
	Sync      syncMode
	LeafCache string
	Encrypted bool
	// Archive is a URL, or empty for an opening that sends nothing. Keep is the option archive_keep.
	Archive string
	Keep    time.Duration
	// Options are more of the DSN's, such as "memory=1MiB&optimizer=off".
	Options string
}

const encryptionKey = "sixteen byte key"

// dsn puts ErrBusy out of reach, since on a loaded machine any transaction may seem idle.
func (d database) dsn() string {
	if d.Archive != "" {
		d.Options = fmt.Sprintf("archive=%s&archive_keep=%s&%s", url.QueryEscape(d.Archive), url.QueryEscape(d.Keep.String()), d.Options)
	}
	return strings.TrimSuffix(fmt.Sprintf("%s?sync=%s&leaf_cache=%s&busy_timeout=1h&%s", d.Dir, d.Sync, d.LeafCache, d.Options), "&")
}

func (d database) options() []sett.Option {
	options := []sett.Option{sett.WithPureFunction("filler", filler), withNumberOrder, withLatest}
	if d.Encrypted {
		options = append(options, sett.WithKey([]byte(encryptionKey)))
	}
	return options
}

func (d database) open() (*sett.DB, error) { return sett.Open(d.dsn(), d.options()...) }

// copyIn returns another database with the same options, but no archive.
func (d database) copyIn(dir string) database {
	d.Dir, d.Archive = dir, ""
	return d
}

// use opens the database for the length of one call. It waits for the archive, which Close would do only for a while.
func (d database) use(ctx context.Context, work func(*sett.DB) error) error {
	db, err := d.open()
	if err != nil {
		return err
	}
	if err = work(db); err == nil && d.Archive != "" {
		err = db.WaitForArchive(ctx)
	}
	return errors.Join(err, closeWithin(db))
}

// closeWithin lets Close run out of time for the archive, as it may on a loaded machine or behind a faulty proxy.
func closeWithin(db *sett.DB) error {
	if err := db.Close(); !errors.Is(err, sett.ErrArchiveBehind) {
		return err
	}
	return nil
}

// verify opens the database, and holds it against the model.
func (d database) verify(ctx context.Context) (at position, err error) {
	err = d.use(ctx, func(db *sett.DB) (err error) {
		at, err = verifyAtRest(ctx, db)
		return err
	})
	return at, err
}

// create makes the database, with every feature at step 0.
func (d database) create(ctx context.Context) error {
	return d.use(ctx, func(db *sett.DB) error {
		if _, err := db.Exec(ctx, progressSchema); err != nil {
			return err
		}
		for _, f := range features {
			if _, err := db.Exec(ctx, "INSERT INTO progress VALUES (?, 0);"+f.schema, f.name); err != nil {
				return fmt.Errorf("the schema of %s: %w", f.name, err)
			}
		}
		return nil
	})
}
