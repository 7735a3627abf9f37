package cluster

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// A leadership is one of this node's own terms. It is the store's kv.Replicator meanwhile.
type leadership struct {
	node   *Node
	store  kv.Store
	held   coord.Term
	keeper *archive.Keeper

	// ctx ends with the term, and its cause says why.
	ctx context.Context
	end context.CancelCauseFunc
	// loading is held for reading during a load, so that none lasts into the node's next term.
	loading sync.RWMutex

	trimming sync.Mutex
	trimmed  uint64

	mu sync.Mutex
	// These number the term's appends: the last that has begun, and the last that has landed.
	begun, landed uint64
	// These are the last commit that was sent whole, and the last that is known to be in the log.
	sent, logged coord.Mark
}

var errLeaseLost = errors.New("its lease has run out")

// lead is the primary's life. It returns nil after a term, however that ended.
func (n *Node) lead(ctx context.Context, store kv.Store, held coord.Term) error {
	log := store.Log()
	l := &leadership{node: n, store: store, held: held, sent: held.Start(), logged: held.Start()}
	err := n.compare(held.Start(), "this node", log.Span().End)
	if errors.Is(err, ErrForgotten) {
		// A node that was slow to learn of its election may have applied a later primary's commits.
		err = n.checkLogHas(ctx, "this node", log.Span().End)
		n.resign(held)
		return err
	}
	if l.keeper, err = n.keep(ctx, log); err != nil {
		n.resign(held)
		return blameFolder(err)
	}
	l.ctx, l.end = context.WithCancelCause(ctx)
	log.Lead(l)
	n.terms.lead(l)
	var trimmer sync.WaitGroup
	trimmer.Go(l.trimAsArchived)

	select {
	case <-held.Done():
		l.end(errLeaseLost)
	case <-l.ctx.Done():
	}
	n.terms.stepDown(l)
	log.Follow()
	l.loading.Lock()
	defer l.loading.Unlock()
	n.resign(held)
	trimmer.Wait()
	l.closeKeeper()
	return nil
}

// closeKeeper leaves the rest to the next primary. A node that closes may be the last, so it sends what it can.
func (l *leadership) closeKeeper() {
	n := l.node
	if !errors.Is(context.Cause(n.life), sqlerr.ErrClosed) {
		abandon(l.keeper)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), n.opts.Timeout/2)
	defer cancel()
	if err := l.keeper.Close(ctx); err != nil {
		n.logger.Warn("the last commits are in etcd, for the next primary to archive", "error", err)
	}
}

func (n *Node) keep(ctx context.Context, log kv.Log) (*archive.Keeper, error) {
	opts := n.opts.Keeper
	opts.Cluster, opts.Logger = n.keys.cluster, n.logger
	return n.opts.Archive.Keep(ctx, log, opts)
}

// abandon stops a Keeper at once.
func abandon(keeper *archive.Keeper) {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = keeper.Close(ended) // it only says that some commits remain
}

func (n *Node) resign(held coord.Term) {
	ctx, cancel := context.WithTimeout(context.Background(), n.opts.Timeout/2)
	defer cancel()
	_ = held.Resign(ctx) // or else the term ends with its lease
}

// Append implements kv.Replicator.
func (l *leadership) Append(e commitlog.Entry) error {
	record := l.node.keys.seal(e)
	err := l.send(record)
	if errors.Is(err, sqlerr.ErrFull) && l.makeRoom() {
		err = l.send(record)
	}
	if err == nil || errors.Is(err, sqlerr.ErrFull) {
		return err
	}
	if l.end(err); errors.Is(err, coord.ErrDeposed) {
		return kv.ErrFollowing
	}
	return err
}

func (l *leadership) send(record coord.Record) error {
	if l.ctx.Err() != nil {
		return coord.ErrDeposed
	}
	l.mu.Lock()
	if l.begun++; record.Last {
		l.sent = coord.Mark{Number: record.Number, Sum: record.Sum}
	}
	l.mu.Unlock()
	// The term's end does not cut this short, since the writer is owed its commit's fate.
	ctx, cancel := context.WithTimeout(context.Background(), 2*l.node.opts.Timeout)
	defer cancel()
	if err := l.held.Append(ctx, record); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.landed = l.begun; record.Last {
		l.logged = l.sent
	}
	return nil
}

// makeRoom has the archive take the whole commits now, and reports whether those are then out of the budget.
// So writers that outrun a sound archive are slowed to its pace, and only a transaction that cannot fit is refused.
func (l *leadership) makeRoom() bool {
	ctx, cancel := context.WithTimeout(l.ctx, l.node.opts.Timeout)
	defer cancel()
	if l.keeper.Status().Err == nil {
		_ = l.keeper.Await(ctx, l.store.Log().Span().End.Number) // a part of them may make room enough
	}
	return l.trim() == nil
}

func (l *leadership) trimAsArchived() {
	for n := l.node; sleep(l.ctx, n.tick()); {
		switch err := l.trim(); {
		case errors.Is(err, coord.ErrDeposed):
			l.end(err)
		case err != nil && l.ctx.Err() == nil:
			n.logger.Warn("the cluster's log could not be trimmed", "error", err)
			sleep(l.ctx, n.opts.Timeout)
		}
	}
}

// trim lets the coordinator, and the other nodes, forget what the archive has confirmed.
func (l *leadership) trim() error {
	l.trimming.Lock()
	defer l.trimming.Unlock()
	status := l.keeper.Status()
	confirmed := status.Confirmed.Number
	if status.History == 0 || confirmed <= l.trimmed {
		return nil
	}
	// Trimming comes first, because it works in a coordinator that is too full for anything else.
	_, err := within(l.ctx, l.node, func(ctx context.Context) (struct{}, error) { return struct{}{}, l.held.Trim(ctx, confirmed) })
	if err == nil {
		err = l.node.publish(l.ctx, l.held, confirmed)
	}
	if err == nil {
		l.trimmed = confirmed
	}
	return err
}

// publish says which commit the archive has confirmed. The first time, that ends the founding.
func (n *Node) publish(ctx context.Context, held coord.Term, confirmed uint64) error {
	_, err := within(ctx, n, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, held.Publish(ctx, binary.AppendUvarint(nil, confirmed))
	})
	if err != nil {
		return fmt.Errorf("publishing how far the archive has come: %w", err)
	}
	return nil
}

func isFounded(state coord.State) bool { return len(state.Note) > 0 }

func confirmedIn(state coord.State) uint64 {
	confirmed, _ := binary.Uvarint(state.Note) // zero if there is none
	return confirmed
}
