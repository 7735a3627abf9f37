package sett

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/live"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
)

// The system tests are in another package, and reach below the API through these.
func init() {
	testhook.OpenOver = func(store kv.Store) (any, error) {
		config, err := dsn.Parse(":memory:")
		if err != nil {
			return nil, err
		}
		database, err := engine.OpenOver(store, config)
		if err != nil {
			return nil, err
		}
		return &DB{live.Alone(database)}, nil
	}
	testhook.Wrap = func(database session.Database) any { return &DB{database} }
	testhook.WithSpillBytes = func(bytes int) any {
		return Option(func(c *config) { c.parsed.Store.SpillBytes = bytes })
	}
	testhook.WithFreeSpace = func(free func() (int64, error)) any {
		return Option(func(c *config) { c.parsed.Store.FreeSpace = free })
	}
	testhook.WithClock = func(own clock.Clock) any {
		return Option(func(c *config) { c.parsed.Clock = own })
	}
	testhook.Inspect = func(db any, read func(kv.Reader, *catalog.Schema) error) error {
		return db.(*DB).database.(*live.Owned).Inspect(read)
	}
	testhook.KeysRead = func(tx any) int64 { return tx.(*Tx).conn.session.(*engine.Conn).KeysRead() }
}
