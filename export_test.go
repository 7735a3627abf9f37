package sett

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

// KeysRead lets tests count what a handle's calls read.
func (tx *Tx) KeysRead() int64 { return tx.conn.tx.reader.KeysRead() }

// StrayKeys counts the keys in users' spaces that belong to no table, index or outbox.
func StrayKeys(db *DB) (stray int, err error) {
	count := func(r kv.Reader, keys kv.Range) (n int) {
		cursor := r.Scan(keys, false)
		defer cursor.Close()
		for cursor.Next() {
			n++
		}
		return n
	}
	err = db.engine.inspect(func(r kv.Reader, schema *catalog.Schema) error {
		stray = count(r, kv.Range{Start: []byte{0x40}, End: []byte{0xff}})
		for _, table := range schema.Tables() {
			for _, index := range table.AllIndexes() {
				if !table.IsBuiltin() {
					stray -= count(r, index.Extent())
				}
				if index.Async {
					stray -= count(r, index.Outbox.Rows.Extent())
				}
			}
		}
		return nil
	})
	return stray, err
}

// OpenSpilling is Open with a write buffer of this many bytes, so that small transactions spill. Zero is the usual size.
func OpenSpilling(dsn string, spillBytes int, options ...Option) (*DB, error) {
	config, err := configure(dsn, options)
	if err != nil {
		return nil, err
	}
	config.store.SpillBytes = spillBytes
	return open(config)
}

// OpenOver is Open on a store of the test's own.
func OpenOver(store kv.Store) (*DB, error) {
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
