//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"strings"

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
	// Options are more of the DSN's, such as "memory=1MiB&optimizer=off".
	Options string
}

const encryptionKey = "sixteen byte key"

// dsn puts ErrBusy out of reach, since on a loaded machine any transaction may seem idle.
func (d database) dsn() string {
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

// use opens the database for the length of one call.
func (d database) use(work func(*sett.DB) error) error {
	db, err := d.open()
	if err != nil {
		return err
	}
	return errors.Join(work(db), db.Close())
}

// create makes the database, with every feature at step 0.
func (d database) create(ctx context.Context) error {
	return d.use(func(db *sett.DB) error {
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
