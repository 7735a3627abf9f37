package etcd

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

func (t *term) Trim(ctx context.Context, through uint64) error {
	t.trimming.Lock()
	defer t.trimming.Unlock()
	point, err := t.trimPoint(ctx, through)
	if err != nil {
		return err
	}
	value, forget := encode(point), clientv3.OpDelete(t.keys.log, clientv3.WithRange(t.keys.before(point.Number+1, 0)))
	revision, err := t.write(ctx, t.keys.trimmed, value, forget, clientv3.OpPut(t.keys.trimmed, value))
	if errors.Is(err, errQuota) {
		// A full etcd takes deletes and no puts. If the log is what fills it, only this lets an operator make room.
		// The trimmed key then lags until the next call.
		revision, err = t.write(ctx, t.keys.trimmed, value, forget)
	}
	if err != nil {
		return err
	}
	t.trimmedOffset.Store(max(point.Offset, t.trimmedOffset.Load()))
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
	switch next := found.first(2); {
	case through > h.End.Number:
		return trimPoint{}, fmt.Errorf("the cluster's log cannot be trimmed through commit %d, since it ends at %d", through, h.End.Number)
	case through < h.End.Number && next == nil: // it has been trimmed further
		return decode[trimPoint](found.first(1))
	default:
		offset, err := t.keys.offset(next, h.EndOffset)
		return trimPoint{Number: through, Offset: offset}, err
	}
}
