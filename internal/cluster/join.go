package cluster

import (
	"context"
	"crypto/hmac"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
)

// join leaves the node with an open store that holds a prefix of the cluster's log. A node that does not
// fit an existing cluster is refused before it writes anything, in its folder or in the coordinator.
func (n *Node) join(ctx context.Context) (err error) {
	if err := n.folder.open(); err != nil {
		return err
	}
	if n.coordinator, err = within(ctx, n, n.opts.Dial); err != nil {
		return err
	}
	identity, err := within(ctx, n, n.coordinator.Identity)
	if errors.Is(err, coord.ErrNoCluster) {
		identity, err = n.found(ctx)
	}
	if err != nil {
		return err
	}
	agreed, err := n.checkIdentity(identity)
	if err != nil {
		return err
	}
	if n.folder.store != nil {
		if err := n.checkLogHas(ctx, "this folder", n.folder.store.Log().Span().End); err != nil {
			return err
		}
	}
	if err := n.awaitFounding(ctx, identity, agreed); err != nil {
		return err
	}
	if err := n.checkArchive(ctx); err != nil {
		return err
	}
	if n.folder.store == nil {
		return n.startFromArchive(ctx)
	}
	return n.folder.enrol(membership{Cluster: identity.ID, Archive: n.opts.Archive.String()})
}

// checkIdentity holds the node's folder, secret and key against the cluster's.
func (n *Node) checkIdentity(identity coord.Identity) (agreed details, err error) {
	f := &n.folder
	if f.member.Cluster != identity.ID && f.member.Proposed {
		if err := f.withdraw(); err != nil {
			return agreed, err
		}
	}
	switch {
	case f.member.Cluster == "" && !f.isVacant():
		return agreed, fmt.Errorf("the folder %q holds other data: %w, and a new node needs an empty one", f.opts.Dir, ErrForeign)
	case f.member.Cluster != identity.ID && !f.isVacant():
		return agreed, fmt.Errorf("the folder %q is a node of another cluster, %q: %w, which is %q", f.opts.Dir, f.member.Cluster, ErrForeign, identity.ID)
	}
	if err := json.Unmarshal(identity.Details, &agreed); err != nil || agreed.Version != detailsVersion {
		return agreed, errors.New("the cluster's record in etcd is damaged, or a later release of Sett wrote it")
	}
	if !hmac.Equal(identity.Verifier, secretVerifier(n.opts.Secret, identity.ID)) {
		return agreed, ErrSecret
	}
	n.keys = newKeys(identity.ID, n.opts.Store.Key)
	return agreed, agreed.checkKey(n.opts.Store.Key, identity.ID)
}

// checkLogHas asks whether the coordinator still knows of a commit that somebody holds. No commit
// is anywhere else before it is there, so if it does not, it has been rolled back.
func (n *Node) checkLogHas(ctx context.Context, holder string, held commitlog.Position) error {
	end, err := within(ctx, n, n.coordinator.End)
	if err != nil {
		return err
	}
	return n.compare(end, holder, held)
}

// compare needs an end that was asked for after the commit was seen.
func (n *Node) compare(end coord.Mark, holder string, held commitlog.Position) error {
	switch {
	case held.Number > end.Number:
		return fmt.Errorf("%w: its log ends at commit %d, and %s has commit %d", ErrForgotten, end.Number, holder, held.Number)
	case held.Number == end.Number && n.keys.mark(held) != end:
		return fmt.Errorf("%w: its commit %d is not the one that %s has", ErrForgotten, end.Number, holder)
	}
	return nil
}

// checkArchive goes by what the archive holds, since nodes may reach one archive by different paths, and two by the same.
// An archive that is away does not keep out a sound node which has seen the cluster's history there before.
func (n *Node) checkArchive(ctx context.Context) error {
	a := n.opts.Archive
	known, patience := n.folder.store != nil && n.folder.member.Archive == a.String(), 2*n.opts.Timeout
	if known {
		patience = n.opts.Timeout / 2
	}
	head, err := n.newestInArchive(ctx, n.keys.cluster, patience)
	switch {
	case err == nil:
		return n.checkLogHas(ctx, "the archive", head.End)
	case errors.Is(err, archive.ErrEmpty) || errors.Is(err, archive.ErrForeign) || errors.Is(err, sqlerr.ErrKey):
		return fmt.Errorf("the archive %s has none of the cluster's history: %w", a, ErrForeign)
	case !known || errors.Is(err, bucket.ErrRefused) || ctx.Err() != nil:
		return err
	}
	n.logger.Warn("the node starts without having reached the archive", "error", err)
	return nil
}

func (n *Node) newestInArchive(ctx context.Context, cluster string, patience time.Duration) (archive.Head, error) {
	bounded, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	head, err := n.opts.Archive.Newest(bounded, cluster)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		err = fmt.Errorf("%w: the archive gave no answer in %v: %s", sqlerr.ErrUnavailable, patience, err.Error())
	}
	return head, err
}

// startFromArchive replaces what the folder holds, unless the cluster that has its commits is gone.
func (n *Node) startFromArchive(ctx context.Context) error {
	identity, err := within(ctx, n, n.coordinator.Identity)
	if err != nil {
		return err
	}
	if identity.ID != n.keys.cluster {
		return fmt.Errorf("%w: another cluster has been founded under the name", ErrForgotten)
	}
	if !n.folder.isVacant() {
		n.logger.Warn("the node starts again from the archive", "reason", n.folder.damage)
	}
	return n.folder.restore(ctx, n.opts.Archive, n.keys.cluster, func(restored kv.Store) error {
		return n.checkLogHas(ctx, "the archive", restored.Log().Span().End)
	})
}

// catchUp waits, for as long as the node makes progress, until it is up to date.
func (n *Node) catchUp(ctx context.Context) error {
	for {
		asked := time.Now()
		err := n.Barrier(ctx)
		switch trouble := n.trouble.Load(); {
		case err == nil:
			n.freshness.confirm(asked)
			if time.Since(asked) > n.opts.MaxLag/2 { // much may have been committed meanwhile
				n.refresh(ctx)
			}
			return nil
		case !errors.Is(err, errMending):
			return err
		case trouble != nil:
			return *trouble
		}
		sleep(ctx, n.tick()/10)
	}
}
