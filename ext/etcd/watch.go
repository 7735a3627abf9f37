package etcd

import (
	"context"
	"iter"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// watch yields the changes under a prefix after a revision. It ends when its stream does, for whatever reason:
// a lost member, a compacted revision, the end of ctx. The caller then reads the keys afresh, and that reports any error.
//
// A member that is cut off sends nothing, just like one with nothing to send. So after a silence watch yields
// no events, and the caller must make a linearizable read. If the member cannot answer that, its link is retired.
//
// This uses etcd's stream and not the client's Watcher, which queues without bound what its caller has yet to take.
func (c *conn) watch(ctx context.Context, prefix string, after int64, filters ...pb.WatchCreateRequest_FilterType) iter.Seq[[]*mvccpb.Event] {
	request := &pb.WatchCreateRequest{
		Key: []byte(prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(prefix)), StartRevision: after + 1, Filters: filters,
		Fragment: true, // or one message may hold a thousand revisions
	}
	return func(yield func([]*mvccpb.Event) bool) {
		l, err := c.acquire()
		if err != nil {
			return
		}
		l.users.Done() // a watch does not keep a retired link open
		watching, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.inUse, cancel)()
		batches := make(chan []*mvccpb.Event)
		go func() {
			defer close(batches)
			l.receive(watching, request, batches)
		}()
		silence := time.NewTimer(c.patience)
		defer silence.Stop()
		for ; ; silence.Reset(c.patience) {
			select {
			case events, open := <-batches:
				if !open {
					pause(watching, longestPause/4) // so that a watch which etcd keeps refusing does not spin
					return
				}
				if !yield(events) {
					return
				}
			case <-silence.C:
				if !yield(nil) {
					return
				}
			}
		}
	}
}

func (l *link) receive(ctx context.Context, request *pb.WatchCreateRequest, batches chan<- []*mvccpb.Event) {
	if l.await(ctx) != nil {
		return
	}
	stream, err := pb.NewWatchClient(l.client.ActiveConnection()).Watch(clientv3.WithRequireLeader(ctx))
	if err != nil || stream.Send(&pb.WatchRequest{RequestUnion: &pb.WatchRequest_CreateRequest{CreateRequest: request}}) != nil {
		return
	}
	for {
		response, err := stream.Recv()
		if err != nil || response.Canceled || response.CompactRevision != 0 {
			return
		}
		if len(response.Events) > 0 {
			select {
			case batches <- response.Events:
			case <-ctx.Done():
				return
			}
		}
	}
}
