// Package live opens a database that other processes may have open too.
//
// The process that holds a folder's lock is its owner. It runs the engine, and serves the sessions of other processes on a
// Unix socket in the folder (owner.go). A process that finds the folder locked may attach to the owner through that socket (claim.go).
//
// A program that owns its folder keeps it until it closes, so it gets the engine's own sessions, and pays nothing for
// this package. For any other opener the owner may change: an attached process takes over when the owner ends, and a shell or a
// reader yields to a program. Such an opener gets a database that follows the owner (database.go), with sessions that move from
// one owner to the next (session.go). For example, with a service and a shell on one folder:
//
//	the service opens   and owns the folder
//	the shell opens     and attaches
//	the service ends    the shell takes over
//	the service opens   and asks the shell to yield; that closes its engine, waits for the service, and attaches again
//
// This package is internal and may change.
package live

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// Open opens a database as its owner, or attaches to the owner if the configuration allows that.
func Open(config dsn.Config) (session.Database, error) {
	if config.Redis.Address != "" && ServeRedis == nil {
		return nil, errNoRedis
	}
	if config.Store.Dir == "" {
		db, err := engine.Open(config)
		if err != nil {
			return nil, err
		}
		alone := &Owned{Database: db, config: config}
		if err := alone.startRedis(); err != nil {
			return nil, errors.Join(err, alone.Close())
		}
		return alone, nil
	}
	// A goroutine that waits on a socket would keep a program's bubble of testing/synctest from ever being idle.
	config.Live.NoSocket = config.Live.NoSocket || inBubble()
	c := claimant{config: config, rank: rankOf(config), timeout: config.Live.LockTimeout, mayAttach: config.Live.Attach}
	var err error
	if c.dir, err = filepath.Abs(config.Store.Dir); err != nil { // the process may change its working folder
		return nil, worded(config, err)
	}
	held, err := c.claim(context.Background())
	switch {
	case err != nil:
		return nil, worded(config, err)
	case held.owned != nil && held.owned.gate == nil:
		return held.owned, nil
	case held.owned == nil:
		warnOfUnservedRedis(config)
	}
	return follow(c, held), nil
}

// inBubble knows a bubble of testing/synctest by its clock, which has no monotonic reading.
func inBubble() bool {
	now := time.Now()
	return now == now.Round(0) //nolint:staticcheck,revive // Equal would ignore that reading
}

func rankOf(config dsn.Config) wire.Rank {
	switch {
	case config.Live.Service:
		return wire.Program
	case config.Live.Shell:
		return wire.Shell
	case config.ReadOnly:
		return wire.Reader
	}
	return wire.Program
}

func worded(config dsn.Config, err error) error {
	if config.Settings.Compat {
		return sqlerr.CannotOpen(err)
	}
	return err
}
