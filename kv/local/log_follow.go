package local

import (
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
)

// To start following ends the era (see failure.go), just as a full disk does: the commits that wait in the queue
// fail, and so does the open transaction. That one is also deposed, which takes the turn from it, since its user
// may never come back. Any spills of it are undone by whoever has the turn next, which will be a replay.

func (l *commitLog) Follow() {
	s := l.store
	s.mu.Lock()
	l.startFollowing()
	for s.group.writing {
		s.group.done.Wait()
	}
	s.mu.Unlock()
	s.depose()
	l.order.Lock() // a load may be on its way
	defer l.order.Unlock()
}

// startFollowing needs the store's mu.
func (l *commitLog) startFollowing() {
	if !l.following.Swap(true) {
		l.replicator = nil
		_ = l.store.fail(kv.ErrFollowing) // the writers get that
	}
}

func (l *commitLog) Lead(r kv.Replicator) {
	l.Follow() // so that r gets no commit without its first part
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.replicator = r
	l.following.Store(false)
}

// depose ends a user's open transaction, and passes its turn on.
func (s *store) depose() {
	t := s.holder.Load()
	if t == nil || t.inner {
		return
	}
	t.handle.mu.Lock()
	defer t.handle.mu.Unlock()
	if !t.done {
		t.handle.end(kv.ErrFollowing)
		t.passTurn(false)
	}
}

// replicate appends an entry elsewhere, and then writes it here. The caller holds order and storing.
func (l *commitLog) replicate(r kv.Replicator, c change, e commitlog.Entry) error {
	err := func() error {
		l.storing.Unlock()
		defer l.storing.Lock()
		return r.Append(e)
	}()
	if errors.Is(err, sqlerr.ErrFull) {
		return err
	}
	mayBeLogged, failure := !errors.Is(err, kv.ErrFollowing), kv.ErrFollowing
	if err == nil {
		c.durability = lsm.Waived
		if err = l.persistWith(c, e); err == nil {
			return nil
		}
		if !errors.Is(err, sqlerr.ErrFull) {
			failure = err
		}
	}
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.fail(failure) // apply returns it
	l.startFollowing()
	if !mayBeLogged || !e.Last {
		return fmt.Errorf("%w: %s", failure, err.Error())
	}
	// The cause stays text, or a caller could take this for a refusal, and send the write again.
	doubt := fmt.Errorf("%w: %s", sqlerr.ErrCommitUnknown, err.Error())
	if !c.backdated {
		s.era.doubt, s.era.doubtful = doubt, c.ts
	}
	return doubt
}
