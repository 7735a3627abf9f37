package engine

import (
	"sync"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/kv"
)

// leftovers are the temporary objects of sessions that have ended, and the spaces of index
// builds that were given up. Nobody can see them, so they may wait for the writers' turn or for
// room on the disk. Those that are still there when the process ends, the next Open finds.
type leftovers struct {
	mu     sync.Mutex
	due    bool              // there may be something to clean up
	owners []catalog.Session // whose temporary objects are to be dropped
}

func (l *leftovers) add(owners ...catalog.Session) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.due, l.owners = true, append(l.owners, owners...)
}

func (l *leftovers) take() (owners []catalog.Session, due bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	owners, due = l.owners, l.due
	l.owners, l.due = nil, false
	return owners, due
}

// cleanUpLater asks for a clean-up that also drops these owners' temporary objects.
func (w *workers) cleanUpLater(owners ...catalog.Session) {
	w.leftovers.add(owners...)
	signal(w.newLeftovers)
}

// cleanUp removes all leftovers in one transaction. If there are none, it does not ask for the turn.
func (w *workers) cleanUp() error {
	owners, due := w.leftovers.take()
	if !due {
		return nil
	}
	err := w.update(w.closing, func(tx kv.Tx) error { return w.catalog.CleanUp(tx, owners) })
	if err != nil {
		w.leftovers.add(owners...)
	}
	return err
}
