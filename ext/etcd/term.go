package etcd

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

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

// write does nothing if a key's value has reached a given one, so that a copy that arrives late
// cannot undo a later call. It returns etcd's revision.
func (t *term) write(ctx context.Context, key, value string, writes ...clientv3.Op) (int64, error) {
	if t.lease.held.Err() != nil {
		return 0, coord.ErrDeposed
	}
	found, err := t.conn.transact(ctx, clientv3.OpTxn(
		[]clientv3.Cmp{t.fence(), clientv3.Compare(clientv3.Value(key), "<", value)},
		writes,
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
	value := encode(stamp{Term: t.number, Count: t.notes.Add(1)}) + string(note)
	_, err := t.write(ctx, t.keys.note, value, clientv3.OpPut(t.keys.note, value))
	return err
}
