package etcd

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"iter"
	"reflect"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// Campaign creates the primary's key under a lease, if it is absent. Whoever's transaction etcd orders first has won.
//
// A candidate holds no lease while it waits. In the queue of the client's concurrency.Election it would, and
// then a dead candidate at the front would delay the living, and one whose lease ran out would think that it had won.
func (c *coordinator) Campaign(ctx context.Context, self coord.Node) (coord.Term, error) {
	for {
		for state, err := range c.Observe(ctx) {
			if err != nil {
				return nil, err
			}
			if state.Term == 0 {
				break
			}
		}
		lease, err := c.grant(ctx)
		if err != nil {
			return nil, err
		}
		won, err := c.stand(ctx, self, lease)
		if won != nil {
			return won, nil
		}
		lease.end()
		if err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
			return nil, err
		}
	}
}

// stand returns nil if another node leads.
func (c *coordinator) stand(ctx context.Context, self coord.Node, lease *lease) (*term, error) {
	encoded, err := json.Marshal(self)
	if err != nil {
		return nil, err
	}
	gets := []clientv3.Op{clientv3.OpGet(c.keys.primary), clientv3.OpGet(c.keys.head), clientv3.OpGet(c.keys.trimmed), clientv3.OpGet(c.keys.terms)}
	claim := clientv3.OpTxn([]clientv3.Cmp{absent(c.keys.primary)}, []clientv3.Op{clientv3.OpPut(c.keys.primary, string(encoded), clientv3.WithLease(lease.id))}, nil)
	if _, err := c.conn.transact(ctx, claim); err != nil {
		return nil, err
	}
	// The lease tells who has won, since an earlier try of the claim may have. And if it is ours, the head stands still.
	found, err := c.conn.read(ctx, gets...)
	if err != nil || found.first(0).GetLease() != int64(lease.id) {
		return nil, err
	}
	h, headErr := decode[head](found.first(1))
	trimmed, trimErr := decode[trimPoint](found.first(2))
	earlier, termsErr := decodeStamps(found.first(3))
	if err := errors.Join(headErr, trimErr, termsErr); err != nil {
		return nil, err
	}
	t := &term{coordinator: c, lease: lease, number: found.first(0).CreateRevision, start: h.End, head: h, earlier: earlier}
	t.trimmedOffset.Store(trimmed.Offset)
	c.tasks.start(t.endWithKey)
	return t, nil
}

// endWithKey ends the term if the primary's key goes while its lease lives on, as when an operator deletes it.
func (t *term) endWithKey() {
	defer t.lease.end()
	for state, err := range t.Observe(t.lease.held) {
		if err != nil || state.Term != t.number {
			return
		}
	}
}

func (c *coordinator) Observe(ctx context.Context) iter.Seq2[coord.State, error] {
	return func(yield func(coord.State, error) bool) {
		var last *coord.State
		var revision int64
		report := func() (more bool) {
			var state coord.State
			var err error
			if state, revision, err = c.state(ctx); err != nil {
				yield(coord.State{}, err)
				return false
			}
			same := reflect.DeepEqual(last, &state)
			last = &state
			return same || yield(state, nil)
		}
		for report() {
			for range c.conn.watch(ctx, c.keys.state, revision) {
				if !report() {
					return
				}
			}
		}
	}
}

func (c *coordinator) state(ctx context.Context) (state coord.State, revision int64, err error) {
	found, err := c.conn.read(ctx, clientv3.OpGet(c.keys.primary), clientv3.OpGet(c.keys.trimmed), clientv3.OpGet(c.keys.note))
	if err != nil {
		return state, 0, err
	}
	if primary := found.first(0); primary != nil {
		if state.Term = primary.CreateRevision; json.Unmarshal(primary.Value, &state.Primary) != nil {
			return state, 0, malformed(primary)
		}
	}
	trimmed, err := decode[trimPoint](found.first(1))
	if err != nil {
		return state, 0, err
	}
	published, err := decode[stamp](found.first(2))
	if err != nil {
		return state, 0, err
	}
	state.Trimmed, state.Note = trimmed.Number, append([]byte(nil), found.first(2).Value[binary.Size(published):]...)
	return state, found.Header.Revision, nil
}
