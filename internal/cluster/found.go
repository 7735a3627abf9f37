package cluster

// Founding has two steps, and a crash may come between them.
//
// The first creates the cluster's identity in the coordinator, which settles any race: one proposal wins, and the
// other nodes join it. The second puts a checkpoint of the starting state in the archive, and then publishes
// that it is there. Until then nobody follows or commits.
//
// Whoever has the starting state can take the second step, and does so as the elected primary. If the cluster is
// founded on an existing database, that is only its folder. A new database is prepared in memory, and its starting
// position holds a checksum of its content. So any empty node can finish what another began, and all of
// them, the founder too, then get their folders from the archive.

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local"
)

// found proposes a cluster, and returns the identity that holds, which may be another node's.
func (n *Node) found(ctx context.Context) (identity coord.Identity, err error) {
	f := &n.folder
	if !f.isVacant() && f.member.Cluster != "" && !f.member.Proposed {
		return identity, fmt.Errorf("the folder %q is a node of the cluster %q, and etcd has no cluster of this name: the name is wrong, or %w",
			f.opts.Dir, f.member.Cluster, ErrForgotten)
	}
	if refusal := n.checkArchiveIsFree(ctx); refusal != nil {
		// What is in the archive may be the work of a node that has founded the cluster just now.
		if identity, err = within(ctx, n, n.coordinator.Identity); errors.Is(err, coord.ErrNoCluster) {
			err = refusal
		}
		return identity, err
	}
	id, start := rand.Text(), commitlog.Position{Time: time.Now().UnixNano()}
	if f.isVacant() {
		var scratch kv.Store
		if scratch, start.Sum, err = n.newDatabase(ctx); err == nil {
			err = scratch.Close()
		}
	} else {
		start, err = n.propose(ctx, id)
		id = f.member.Cluster
	}
	if err != nil {
		return identity, err
	}
	key := n.opts.Store.Key
	proposal := coord.Identity{ID: id, Verifier: secretVerifier(n.opts.Secret, id), Start: newKeys(id, key).mark(start)}
	proposal.Details, _ = json.Marshal(details{detailsVersion, keyVerifier(key, id), start.Time}) // numbers and bytes always encode
	identity, err = within(ctx, n, func(ctx context.Context) (coord.Identity, error) { return n.coordinator.Found(ctx, proposal) })
	if err == nil && identity.ID == id {
		n.logger.Info("the node has founded a cluster", "cluster", id)
	}
	return identity, err
}

// checkArchiveIsFree refuses to found a cluster on less than the archive has. That is how
// an empty node, or an old copy, would find a cluster whose coordinator has lost its keys.
func (n *Node) checkArchiveIsFree(ctx context.Context) error {
	a, store := n.opts.Archive, n.folder.store
	head, err := n.newestInArchive(ctx, "", 2*n.opts.Timeout)
	switch {
	case errors.Is(err, archive.ErrEmpty) || errors.Is(err, bucket.ErrNoFolder):
	case err != nil:
		return err
	case head.Cluster != "" && (store == nil || !reaches(store.Log().Span().End, head.End)):
		return fmt.Errorf("the archive %s has later commits, of the cluster %q, and etcd has no cluster of this name: the name is wrong, or %w. "+
			"To found the cluster again, restore the archive into this node's folder", a, head.Cluster, ErrForgotten)
	case store == nil:
		return fmt.Errorf("%w: to found a cluster on what %s holds, restore it into this node's folder", archive.ErrForeign, a)
	}
	if store == nil {
		return nil
	}
	return a.Check(ctx, store.Log())
}

func reaches(end, other commitlog.Position) bool { return end == other || end.Number > other.Number }

// newDatabase returns the starting state of a cluster that is founded on nothing, and its checksum.
func (n *Node) newDatabase(ctx context.Context) (_ kv.Store, sum uint64, err error) {
	scratch, err := local.Open(kv.Options{})
	if err != nil {
		return nil, 0, err
	}
	if err = n.prepare(ctx, scratch); err == nil {
		sum, err = contentSum(scratch, math.MaxInt)
	}
	if err != nil {
		return nil, 0, errors.Join(err, scratch.Close())
	}
	return scratch, sum, nil
}

func (n *Node) prepare(ctx context.Context, store kv.Store) error {
	if n.opts.Prepare == nil {
		return nil
	}
	return n.opts.Prepare(ctx, store)
}

var emptySum = xxhash.Sum64(nil)

// contentSum is a checksum of a store's first keys, and their values.
func contentSum(store kv.Store, keys int) (uint64, error) {
	snapshot, err := store.Snapshot()
	if err != nil {
		return 0, err
	}
	defer snapshot.Close()
	sum, cursor := xxhash.New(), snapshot.Scan(kv.Range{Start: []byte{kv.MinKeyByte}, End: bytes.Repeat([]byte{0xff}, kv.MaxKeySize+1)}, false)
	for ; keys > 0 && cursor.Next(); keys-- {
		value, err := cursor.Value()
		if err != nil {
			return 0, err
		}
		fmt.Fprintf(sum, "%q%q", cursor.Key(), value)
	}
	return sum.Sum64(), cursor.Err()
}

// propose freezes an existing database as a cluster's starting state, unless an earlier opening has. The note comes
// before the identity, so that a folder whose proposal has won can never be taken for a lone database.
func (n *Node) propose(ctx context.Context, id string) (start commitlog.Position, err error) {
	f, log := &n.folder, n.folder.store.Log()
	if !f.member.Proposed {
		if err = n.prepare(ctx, f.store); err == nil && !log.Span().Started {
			var random [8]byte
			rand.Read(random[:])
			err = log.Start(ctx, commitlog.Position{Sum: binary.BigEndian.Uint64(random[:]), Time: time.Now().UnixNano()})
		}
		if f.member = (membership{Cluster: id, Proposed: true}); err == nil {
			err = f.member.save(f.store)
		}
	}
	return log.Span().End, err
}

// withdraw makes a folder whose proposal has lost a lone database again.
func (f *folder) withdraw() error {
	log := f.store.Log()
	if !archive.Keeps(log) {
		if err := log.Stop(context.Background()); err != nil {
			return err
		}
	}
	f.member = membership{}
	return log.SetNote(NoteName, nil)
}

// awaitFounding returns once the archive has the cluster's first checkpoint, and sees to that if it can.
func (n *Node) awaitFounding(ctx context.Context, identity coord.Identity, agreed details) error {
	state, err := n.readState(ctx)
	if err != nil || isFounded(state) {
		return err
	}
	source := n.folder.store
	if source != nil {
		if err := n.folder.enrol(membership{Cluster: identity.ID}); err != nil {
			return err
		}
	} else {
		scratch, sum, err := n.newDatabase(ctx)
		if err != nil {
			return err
		}
		defer scratch.Close()
		if start := (commitlog.Position{Sum: sum, Time: agreed.StartTime}); n.keys.mark(start) == identity.Start {
			if source, err = scratch, scratch.Log().Start(ctx, start); err != nil {
				return err
			}
		}
	}
	ctx, stop := context.WithCancelCause(ctx)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		if source != nil {
			if err := n.finishFounding(ctx, source.Log()); err != nil {
				stop(err)
			}
		}
	}()
	err = n.watchFounding(ctx)
	stop(nil)
	<-finished
	return err
}

// watchFounding waits for as long as somebody works on the founding, which holds a term meanwhile.
func (n *Node) watchFounding(ctx context.Context) error {
	for worked := time.Now(); ; sleep(ctx, n.tick()/5) {
		state, err := n.readState(ctx)
		switch {
		case err != nil || isFounded(state):
			return err
		case state.Term != 0:
			worked = time.Now()
		case time.Since(worked) > 2*n.opts.Timeout:
			return fmt.Errorf("%w: the node that founded it has yet to archive its data, and must be started again", sqlerr.ErrUnavailable)
		}
	}
}

func (n *Node) finishFounding(ctx context.Context, log kv.Log) error {
	held, err := n.coordinator.Campaign(ctx, n.self)
	if err != nil {
		return err
	}
	defer n.resign(held)
	if state, err := n.readState(ctx); err != nil || isFounded(state) {
		return err
	}
	keeper, err := n.keep(ctx, log)
	if err != nil {
		return err
	}
	defer abandon(keeper)
	if err := n.awaitCheckpoint(ctx, keeper); err != nil {
		return fmt.Errorf("archiving the cluster's first checkpoint: %w", err)
	}
	err = n.publish(ctx, held, keeper.Status().Confirmed.Number)
	if errors.Is(err, coord.ErrDeposed) {
		n.resign(held)
		return n.finishFounding(ctx, log)
	}
	return err
}

// awaitCheckpoint waits for as long as an upload takes, but not through an outage.
func (n *Node) awaitCheckpoint(ctx context.Context, keeper *archive.Keeper) error {
	for {
		bounded, cancel := context.WithTimeout(ctx, 2*n.opts.Timeout)
		err := keeper.Await(bounded, 0)
		waiting := bounded.Err() != nil && ctx.Err() == nil
		cancel()
		if err == nil || !waiting {
			return err
		}
		if trouble := keeper.Status().Err; trouble != nil {
			return trouble
		}
	}
}
