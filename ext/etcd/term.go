package etcd

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// A term lasts as long as the primary's key that it created.
type term struct {
	*coordinator
	lease  *lease
	number int64
	start  coord.Mark

	// Only Append uses these two.
	head    head    // as it is in etcd
	earlier []stamp // the terms key, as it was when this term began

	trimming      sync.Mutex
	trimmedOffset atomic.Uint64
	notes         atomic.Uint64 // how many have been published
}

func (t *term) Number() int64         { return t.number }
func (t *term) Start() coord.Mark     { return t.start }
func (t *term) Done() <-chan struct{} { return t.lease.held.Done() }

// fence is the condition of every write of a term. Once it is false it stays so, since etcd never uses a revision twice.
func (t *term) fence() clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(t.keys.primary), "=", t.number)
}

func (t *term) Resign(ctx context.Context) error {
	t.lease.end()
	select {
	case <-t.lease.revoked:
		return t.lease.revokeErr
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", coord.ErrUnreachable, ctx.Err())
	}
}

// advance raises a key's value, and does more in the same transaction. It does nothing if the value is
// that high already, so a copy that arrives late cannot undo a later call. It returns etcd's revision.
func (t *term) advance(ctx context.Context, key, value string, more ...clientv3.Op) (int64, error) {
	if t.lease.held.Err() != nil {
		return 0, coord.ErrDeposed
	}
	found, err := t.conn.transact(ctx, clientv3.OpTxn(
		[]clientv3.Cmp{t.fence(), clientv3.Compare(clientv3.Value(key), "<", value)},
		append(more, clientv3.OpPut(key, value)),
		[]clientv3.Op{clientv3.OpGet(t.keys.primary), clientv3.OpGet(key)},
	))
	if err != nil {
		return 0, err
	}
	if !found.Succeeded && (found.first(0).GetCreateRevision() != t.number || found.first(1) == nil) {
		t.lease.end()
		return 0, coord.ErrDeposed
	}
	return found.Header.Revision, nil
}

func (t *term) Publish(ctx context.Context, note []byte) error {
	_, err := t.advance(ctx, t.keys.note, encode(stamp{Term: t.number, Count: t.notes.Add(1)})+string(note))
	return err
}

func (t *term) Trim(ctx context.Context, through uint64) error {
	t.trimming.Lock()
	defer t.trimming.Unlock()
	point, err := t.trimPoint(ctx, through)
	if err != nil {
		return err
	}
	revision, err := t.advance(ctx, t.keys.trimmed, encode(point), clientv3.OpDelete(t.keys.log, clientv3.WithRange(t.keys.before(point.Number+1, 0))))
	if err != nil {
		return err
	}
	t.trimmedOffset.Store(point.Offset)
	if !t.options.Compact {
		return nil
	}
	err = t.conn.call(ctx, func(ctx context.Context, l *link) error {
		_, err := l.client.Compact(ctx, revision)
		return err
	})
	if errors.Is(err, rpctypes.ErrCompacted) {
		return nil
	}
	return err
}

// trimPoint returns what the trimmed key is to hold.
func (t *term) trimPoint(ctx context.Context, through uint64) (trimPoint, error) {
	found, err := t.conn.read(ctx, clientv3.OpGet(t.keys.head), clientv3.OpGet(t.keys.trimmed), t.keys.probe(through+1, 0))
	if err != nil {
		return trimPoint{}, err
	}
	h, err := decode[head](found.first(0))
	if err != nil {
		return trimPoint{}, err
	}
	if through > h.End.Number {
		return trimPoint{}, fmt.Errorf("the cluster's log cannot be trimmed through commit %d, since it ends at %d", through, h.End.Number)
	}
	if trimmed, err := decode[trimPoint](found.first(1)); err != nil || through <= trimmed.Number {
		return trimmed, err
	}
	offset, err := t.keys.offset(found.first(2), h.EndOffset)
	return trimPoint{Number: through, Offset: offset}, err
}
