package etcd

import (
	"context"
	"errors"
	"fmt"
	"iter"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/kv"
)

// A page is what one request reads of the log. etcd can limit a range's keys but not its bytes, so the reader first
// probes the offsets of the commits that lie these spans ahead, and takes the longest span that fits pageSize.
// If none does, it takes recordsPerPage, which fit even at their largest.
var spans = [...]uint64{1024, 128, 16}

const (
	recordsPerPage = 4
	pageSize       = recordsPerPage * coord.MaxRecordSize
)

// errStopped says that Follow's caller wants no more.
var errStopped = errors.New("the reader has stopped")

// A follower reads pages until it has the whole log, and then watches for more. When the watch ends, it reads pages again.
type follower struct {
	*coordinator
	yield func([]coord.Record, error) bool

	// The part that comes next, unless its commit starts again.
	number uint64
	part   uint32
	// begun is the revision of that commit's first part, which tells one try at the commit from another.
	begun int64
}

func (c *coordinator) Follow(ctx context.Context, after uint64) iter.Seq2[[]coord.Record, error] {
	return func(yield func([]coord.Record, error) bool) {
		f := follower{coordinator: c, yield: yield, number: after + 1}
		for {
			revision, atEnd, err := f.readPage(ctx)
			if atEnd {
				err = f.watch(ctx, revision)
			}
			switch {
			case errors.Is(err, errStopped):
				return
			case err != nil && !errors.Is(err, rpctypes.ErrCompacted):
				yield(nil, err)
				return
			}
		}
	}
}

// readPage delivers the next page, and reports whether that was all of the log at the revision that it returns.
func (f *follower) readPage(ctx context.Context) (revision int64, atEnd bool, err error) {
	const headAt, firstPartAt, spansAt = 0, 1, 2
	gets := []clientv3.Op{clientv3.OpGet(f.keys.head), f.keys.probe(f.number, 0)}
	for _, span := range spans {
		gets = append(gets, f.keys.probe(f.number+span, 0))
	}
	found, err := f.conn.read(ctx, gets...)
	if err != nil {
		return 0, false, err
	}
	h, err := decode[head](found.first(headAt))
	if err != nil {
		return 0, false, err
	}
	switch {
	case f.number <= h.End.Number && found.first(firstPartAt) == nil:
		return 0, false, fmt.Errorf("%w: etcd no longer has commit %d", kv.ErrTrimmed, f.number)
	case f.number > h.End.Number+1:
		return 0, false, fmt.Errorf("%w: this node has commit %d, and etcd's log ends at %d", kv.ErrDiverged, f.number-1, h.End.Number)
	}
	if found.first(firstPartAt).GetModRevision() != f.begun {
		f.part = 0
	}
	revision = found.Header.Revision
	if f.hasAll(h) {
		return revision, true, nil
	}

	from, err := f.keys.offset(found.first(firstPartAt), h.Offset)
	if err != nil {
		return 0, false, err
	}
	span, limit := spans[len(spans)-1], int64(recordsPerPage)
	for i := range spans {
		to, err := f.keys.offset(found.first(spansAt+i), h.Offset)
		if err != nil {
			return 0, false, err
		}
		if to-from <= pageSize {
			span, limit = spans[i], 0
			break
		}
	}
	page, err := f.conn.read(ctx, clientv3.OpGet(f.keys.before(f.number, f.part),
		clientv3.WithRange(f.keys.before(f.number+span, 0)), clientv3.WithLimit(limit), clientv3.WithRev(revision)))
	if err != nil {
		return 0, false, err
	}
	if continued, err := f.deliver(page.all(0)); err != nil {
		return 0, false, err
	} else if !continued || len(page.all(0)) == 0 {
		return 0, false, fmt.Errorf("part %d of commit %d is missing from the cluster's log: something else has deleted keys in etcd", f.part, f.number)
	}
	return revision, f.hasAll(h), nil
}

func (f *follower) hasAll(h head) bool { return f.number == h.End.Number+1 && f.part == h.Parts }

// watch delivers what is appended after a revision. It returns nil when it can no longer be trusted to.
func (f *follower) watch(ctx context.Context, revision int64) error {
	for events := range f.conn.watch(ctx, f.keys.log, revision, pb.WatchCreateRequest_NODELETE) {
		if len(events) == 0 {
			found, err := f.conn.read(ctx, clientv3.OpGet(f.keys.head))
			if err != nil || found.first(0) == nil || found.first(0).ModRevision > revision || found.Header.Revision < revision {
				return err
			}
			continue
		}
		pairs := make([]*mvccpb.KeyValue, len(events))
		for i, event := range events {
			pairs[i], revision = event.Kv, event.Kv.ModRevision
		}
		if continued, err := f.deliver(pairs); err != nil || !continued {
			return err
		}
	}
	return nil
}

// deliver yields records up to any gap, and reports whether there was none.
func (f *follower) deliver(pairs []*mvccpb.KeyValue) (continued bool, err error) {
	records := make([]coord.Record, 0, len(pairs))
	for _, pair := range pairs {
		record, err := f.keys.decodeRecord(pair)
		if err != nil {
			return false, err
		}
		if record.Number != f.number || record.Part != 0 && record.Part != f.part {
			break
		}
		if record.Part == 0 {
			f.begun = pair.ModRevision
		}
		if f.part = record.Part + 1; record.Last {
			f.number, f.part = f.number+1, 0
		}
		records = append(records, record)
	}
	if len(records) > 0 && !f.yield(records, nil) {
		return false, errStopped
	}
	return len(records) == len(pairs), nil
}
