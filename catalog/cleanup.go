package catalog

import (
	"sync"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// Leftovers are the temporary objects of sessions that have ended, and the spaces of index
// builds that were given up. Nobody can see them, so they may wait for the writers' turn or for
// room on the disk. Those that are still there when the process ends, the next Open finds.
type leftovers struct {
	mu     sync.Mutex
	due    bool      // there may be something to clean up
	owners []Session // whose temporary objects are to be dropped
}

func (l *leftovers) add(owners ...Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due, l.owners = true, append(l.owners, owners...)
}

func (l *leftovers) take() (owners []Session, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owners, due = l.owners, l.due
	l.owners, l.due = nil, false
	return owners, due
}

// DropTemporary drops a session's objects in the background, or else the next Open does.
func (c *Catalog) DropTemporary(session Session) { c.cleanUpLater(session) }

func (c *Catalog) cleanUpLater(owners ...Session) {
	c.leftovers.add(owners...)
	signal(c.littered)
}

// findLeftovers looks at a store that has just been opened, where every temporary object and
// every build belongs to a process that has ended. A missing header is put in with the clean-up.
func (c *Catalog) findLeftovers(r kv.Reader, h header, schema *Schema) error {
	for _, owner := range schema.owners() {
		c.leftovers.add(owner)
		c.lastSession.Store(max(c.lastSession.Load(), uint64(owner)))
	}
	building, err := readRecords[Space](r, layout.Building)
	if len(building) > 0 || h.Format == 0 {
		c.leftovers.add()
	}
	return err
}

// cleanUp removes all leftovers in one transaction. If there are none, it does not ask for the turn.
func (c *Catalog) cleanUp() error {
	owners, due := c.leftovers.take()
	if !due {
		return nil
	}
	err := c.update(c.closing, func(tx kv.Tx) error {
		if err := c.retireAbandoned(tx); err != nil {
			return err
		}
		if h, err := readHeader(tx); err != nil || h.Format != 0 && len(owners) == 0 {
			return err
		}
		edit, err := c.Edit(tx)
		if err != nil {
			return err
		}
		for _, owner := range owners {
			if err := edit.dropOwnedBy(owner); err != nil {
				return err
			}
		}
		return edit.Finish()
	})
	if err != nil {
		c.leftovers.add(owners...)
	}
	return err
}
