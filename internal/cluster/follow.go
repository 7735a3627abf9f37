package cluster

import (
	"context"
	"errors"
	"fmt"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

var errElected = errors.New("the node is elected, and has applied the whole log")

// follow applies the cluster's log until the node is elected, and has all the commits before its term.
// Closing the replay voids a transaction that the last primary left unfinished.
func (n *Node) follow(ctx context.Context, store kv.Store) (coord.Term, error) {
	log := store.Log()
	log.Follow()
	n.window.offer(store)
	// A restored folder has a small limit, which catching up may pass. If this fails, so does checkWritable.
	_ = log.Limit(n.opts.Keeper.LogLimit)

	ctx, stop := context.WithCancelCause(ctx)
	won := make(chan coord.Term, 1)
	go func() {
		held, err := n.stand(ctx, store)
		stop(err)
		won <- held
	}()
	stop(n.replayLog(ctx, store))
	held, err := <-won, context.Cause(ctx)
	if errors.Is(err, errElected) {
		return held, nil
	}
	if held != nil {
		n.resign(held)
	}
	return nil, err
}

// stand campaigns once the node could lead: it is up to date, and can write to its folder. An elected node
// that had far to catch up would keep all writers waiting. Whatever ends the following ends the campaign too.
func (n *Node) stand(ctx context.Context, store kv.Store) (held coord.Term, _ error) {
	for ; ctx.Err() == nil; sleep(ctx, n.tick()) {
		if n.Barrier(ctx) != nil {
			continue
		}
		n.trouble.Store(nil)
		if err := blameFolder(n.checkWritable(store)); errors.Is(err, errSuspect) {
			return nil, err
		} else if err != nil {
			sleep(ctx, n.opts.Timeout/5)
			continue
		}
		held, err := n.coordinator.Campaign(ctx, n.self)
		if err != nil {
			return nil, err
		}
		if n.Await(ctx, held.Start().Number) == nil {
			return held, errElected
		}
		n.resign(held)
	}
	return nil, context.Cause(ctx)
}

// checkWritable also bounds the local log as a Keeper would, since this node's may have to carry on from it.
func (n *Node) checkWritable(store kv.Store) error {
	if err := store.Log().Limit(n.opts.Keeper.LogLimit); err != nil {
		return err
	}
	return n.folder.member.save(store)
}

// replayLog takes the commits from the coordinator, and from the archive those that the coordinator has let go. It ends only with an error.
func (n *Node) replayLog(ctx context.Context, store kv.Store) (err error) {
	log := store.Log()
	replay, err := log.Replay()
	if err != nil {
		return blameFolder(err)
	}
	defer func() {
		// If this fails, so does the store's next write, which ends any term.
		if err := replay.Close(); err != nil {
			n.logger.Warn("an unfinished commit could not be undone", "error", err)
		}
	}()
	apply := func(entries []commitlog.Entry) error {
		n.applied.Add(1)
		defer n.applied.Add(1)
		before := log.Span().End
		if err := replay.Apply(n.life, entries); err != nil {
			return blameFolder(err)
		}
		if log.Span().End != before { // parts alone prove nothing, since the same later one may fail each time
			n.trouble.Store(nil)
		}
		n.window.offer(store)
		return nil
	}
	for {
		if err := n.replayCoordinator(ctx, log.Span().End, apply); !errors.Is(err, kv.ErrTrimmed) {
			return err
		}
		from := log.Span().End
		if err := n.replayArchive(ctx, from, apply); err != nil {
			return err
		}
		if log.Span().End == from {
			return fmt.Errorf("neither etcd nor the archive %s has commit %d", n.opts.Archive, from.Number+1)
		}
	}
}

func (n *Node) replayCoordinator(ctx context.Context, after commitlog.Position, apply func([]commitlog.Entry) error) error {
	for records, err := range n.coordinator.Follow(ctx, after.Number) {
		var entries []commitlog.Entry
		if err == nil {
			entries, err = n.keys.unseal(records)
		}
		if err == nil {
			err = apply(entries)
		}
		if err != nil {
			return err
		}
	}
	return coord.ErrClosed
}

func (n *Node) replayArchive(ctx context.Context, after commitlog.Position, apply func([]commitlog.Entry) error) error {
	for entries, err := range n.opts.Archive.Entries(ctx, n.keys.cluster, after) {
		// A checkpoint may lie beyond a damaged segment.
		if _, damaged := errors.AsType[*archive.DamageError](err); damaged || errors.Is(err, kv.ErrTrimmed) {
			return fmt.Errorf("%w: %s", errBehind, err.Error())
		}
		if err == nil {
			err = apply(entries)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// report tells the others how far this node has come, and trims its log as far as the archive has come.
// What is left is what its Keeper would have to send, should the node be elected.
func (n *Node) report() {
	for more := true; more; more = sleep(n.life, n.tick()) {
		position := n.window.position()
		n.coordinator.Announce(coord.Member{Node: n.self, Position: position.Number, Time: position.Time})
		store, err := n.window.store()
		if err != nil {
			continue
		}
		archived, span := confirmedIn(n.terms.latest()), store.Log().Span()
		if span.Trimmed.Number < min(archived, span.End.Number) {
			err = store.Log().Trim(archived)
		}
		if err != nil && !errors.Is(err, sqlerr.ErrClosed) {
			n.logger.Warn("the node's log could not be trimmed", "error", err)
			sleep(n.life, n.opts.Timeout)
		}
	}
}
