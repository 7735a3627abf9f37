package systest

import (
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/kv"
)

// openSpilling is Open with a write buffer of this many bytes, so that small transactions spill. Zero is the usual size.
func openSpilling(dsn string, spillBytes int, options ...sett.Option) (*sett.DB, error) {
	return sett.Open(dsn, append(options, testhook.WithSpillBytes(spillBytes).(sett.Option))...)
}

// withClock gives a database a clock of the test's own.
func withClock(own clock.Clock) sett.Option { return testhook.WithClock(own).(sett.Option) }

// heldClock shows second 1000, and lets no expired row be removed until it is told to.
func heldClock() *clock.Manual {
	c := clock.NewManual(time.Unix(1000, 0))
	c.Hold(true)
	return c
}

// openOver is Open on a store of the test's own.
func openOver(store kv.Store) (*sett.DB, error) {
	db, err := testhook.OpenOver(store)
	if err != nil {
		return nil, err
	}
	return db.(*sett.DB), nil
}

// strayKeys counts the keys in users' spaces that belong to no table, index or outbox.
func strayKeys(db *sett.DB) (stray int, err error) {
	count := func(r kv.Reader, keys kv.Range) (n int) {
		cursor := r.Scan(keys, false)
		defer cursor.Close()
		for cursor.Next() {
			n++
		}
		return n
	}
	err = testhook.Inspect(db, func(r kv.Reader, schema *catalog.Schema) error {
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
