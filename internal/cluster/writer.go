package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A termStore is the node's store for as long as one of its terms lasts. What is built on it may remember
// things, such as the last number given out, that another primary then outdates. So it never writes in a later term.
type termStore struct {
	view
	term *leadership
}

func (s *termStore) check() error {
	switch {
	case s.closed.Load():
		return sqlerr.ErrClosed
	case s.term.ctx.Err() != nil:
		return kv.ErrFollowing
	}
	return nil
}

func (s *termStore) Begin(ctx context.Context) (kv.Tx, error) {
	if err := s.check(); err != nil {
		return nil, err
	}
	l := s.term
	l.mu.Lock()
	begun := l.begun
	l.mu.Unlock()
	tx, err := l.store.Begin(ctx)
	if err != nil {
		if ctx.Err() != nil {
			return nil, err
		}
		return nil, l.heed(err)
	}
	if err := s.check(); err != nil { // the turn may have come only in the next term
		_ = tx.Rollback() // it has read nothing
		return nil, err
	}
	return &termTx{Tx: tx, term: l, appendsBefore: begun}, nil
}

func (s *termStore) Load(at kv.Snapshot, pairs []kv.Pair) error {
	l := s.term
	l.loading.RLock()
	defer l.loading.RUnlock()
	if err := s.check(); err != nil {
		return err
	}
	err := l.store.Load(at, pairs)
	if errors.Is(err, kv.ErrFollowing) || errors.Is(err, sqlerr.ErrCommitUnknown) {
		l.end(err)
	}
	return err
}

// heed ends the term after an error which shows that the store cannot write, so that a sound node takes over.
func (l *leadership) heed(err error) error {
	if errors.Is(err, sqlerr.ErrClosed) && l.ctx.Err() != nil { // the folder is being mended, or the node has closed
		return fmt.Errorf("%w: %s", kv.ErrFollowing, context.Cause(l.ctx).Error())
	}
	for _, harmless := range []error{nil, sqlerr.ErrBusy, sqlerr.ErrFull, sqlerr.ErrTxDone} {
		if errors.Is(err, harmless) {
			return err
		}
	}
	l.end(err)
	return err
}

// A termTx makes sure, as it ends, that what it has read was the cluster's latest state.
//
// A primary may have been deposed without knowing. A transaction that writes finds out, since its append is refused.
// But one that finds nothing to change, or a key that is taken, appends nothing, and would report on a stale copy.
type termTx struct {
	kv.Tx
	term          *leadership
	appendsBefore uint64
	ended         bool
}

func (t *termTx) Commit() error { return t.settle(t.Tx.Commit()) }

func (t *termTx) Rollback() error {
	err := t.settle(t.Tx.Rollback())
	if errors.Is(err, sqlerr.ErrCommitUnknown) { // which is the fate of a commit that it has read, and not its own
		return kv.ErrFollowing
	}
	return err
}

func (t *termTx) settle(err error) error {
	if t.ended {
		return err
	}
	if t.ended = true; err != nil {
		return t.term.heed(err)
	}
	return t.term.confirm(t.appendsBefore)
}

// confirm returns nil if no other primary had committed when a transaction began. Any append that was sent after that and
// has landed is proof, so a transaction that writes needs no question. The others ask whether the log's end is this term's.
func (l *leadership) confirm(appendsBefore uint64) error {
	l.mu.Lock()
	proven := l.landed > appendsBefore
	l.mu.Unlock()
	if proven {
		return nil
	}
	end, err := l.node.askForEnd(l.ctx)
	if err != nil && l.ctx.Err() != nil {
		return kv.ErrFollowing
	} else if err != nil {
		return err
	}
	l.mu.Lock()
	own := end.Number <= l.logged.Number || end == l.sent
	l.mu.Unlock()
	if !own {
		l.end(errSuperseded)
		return kv.ErrFollowing
	}
	return nil
}
