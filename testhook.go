package sett

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
)

// The system tests are in another package, and reach below the API through these.
func init() {
	testhook.OpenOver = func(store kv.Store) (any, error) {
		config, err := parseDSN(":memory:")
		if err != nil {
			return nil, err
		}
		e, err := newEngine(store)
		if err != nil {
			return nil, err
		}
		return &DB{engine: e, config: config, closing: make(chan struct{})}, nil
	}
	testhook.WithSpillBytes = func(bytes int) any {
		return Option(func(c *config) { c.store.SpillBytes = bytes })
	}
	testhook.WithFreeSpace = func(free func() (int64, error)) any {
		return Option(func(c *config) { c.store.FreeSpace = free })
	}
	testhook.Inspect = func(db any, read func(kv.Reader, *catalog.Schema) error) error {
		return db.(*DB).engine.inspect(read)
	}
	testhook.KeysRead = func(tx any) int64 { return tx.(*Tx).conn.tx.reader.KeysRead() }
}
