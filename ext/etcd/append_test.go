package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"

	"github.com/settdb/sett/internal/cluster/coord"
	ct "github.com/settdb/sett/internal/cluster/coord/coordtest"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A mishap stands in for the network on one try of an append. It may call send, or keep the request for later.
type mishap func(request *pb.TxnRequest, send func() error) error

// A shakyNode is a primary whose next try of an append meets a mishap.
type shakyNode struct {
	coord.Term
	next atomic.Pointer[mishap]
}

func leadShakily(t *testing.T, cluster ct.Cluster) *shakyNode {
	cluster.Found()
	node, c := &shakyNode{}, cluster.Connect().(*coordinator)
	intercept := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		send := func() error { return invoke(ctx, method, request, reply, conn, options...) }
		if txn, ok := request.(*pb.TxnRequest); ok && len(txn.Success) > 0 && txn.Success[len(txn.Success)-1].GetRequestPut() != nil {
			if happen := node.next.Swap(nil); happen != nil {
				return (*happen)(txn, send)
			}
		}
		return send()
	}
	c.conn.config.DialOptions = append(c.conn.config.DialOptions, grpc.WithChainUnaryInterceptor(intercept))
	node.Term = ct.Lead(t, c, "shaky")
	return node
}

func (n *shakyNode) meets(m mishap) { n.next.Store(&m) }

// depose does what etcd does when the primary's lease runs out.
func depose(t *testing.T, admin *clientv3.Client, name string) {
	t.Helper()
	primary, err := admin.Get(ct.Context(t), keysOf(name).primary)
	ct.Must(t, err)
	_, err = admin.Revoke(ct.Context(t), clientv3.LeaseID(primary.Kvs[0].Lease))
	ct.Must(t, err)
}

// arrivesInVain delivers a request that was held up, which must do nothing.
func arrivesInVain(t *testing.T, admin *clientv3.Client, late *pb.TxnRequest) {
	t.Helper()
	response, err := pb.NewKVClient(admin.ActiveConnection()).Txn(ct.Context(t), late)
	ct.Must(t, err)
	if response.Succeeded {
		t.Fatal("the late request took effect")
	}
}

func TestAnAppendWhoseAnswerIsLostLandsOnce(t *testing.T) {
	t.Parallel()
	direct := etcdtest.Start(t, 1).Endpoints()[0]
	proxy := etcdtest.NewProxy(t, direct)
	other := clusterAt(t, longLease, direct).Found()
	term := ct.Lead(t, clusterAt(t, longLease, proxy.Address(), direct).Connect(), "a")
	reader := ct.NewReader(t, other, ct.Start.Number)
	ct.Append(t, term, ct.Commit(11))
	reader.Expect(ct.Commit(11))
	proxy.CutReplies()
	ct.Append(t, term, ct.Commit(12), ct.Commit(13))
	reader.Expect(ct.Commit(12), ct.Commit(13))
}

func TestADeposedPrimaryLearnsTheFateOfItsAppend(t *testing.T) {
	t.Parallel()
	servers := etcdtest.Start(t, 1)
	admin := servers.Client(0)
	type story struct {
		earlierAppends, laterTerms int
		lands                      bool
		want                       error
	}
	stories := []story{{1, termsKept, true, nil}, {1, termsKept + 1, true, coord.ErrUnsettled}}
	for earlier := range 2 {
		for later := range 3 {
			stories = append(stories, story{earlier, later, true, nil}, story{earlier, later, false, coord.ErrDeposed})
		}
	}
	for _, s := range stories {
		t.Run(fmt.Sprintf("%d appends before, lands %t, %d terms after", s.earlierAppends, s.lands, s.laterTerms), func(t *testing.T) {
			ctx, cluster := ct.Context(t), clusterAt(t, longLease, servers.Endpoints()...)
			cluster.Options.Name = strings.ReplaceAll(t.Name(), "/", "")
			node, other, number := leadShakily(t, cluster), cluster.Connect(), ct.Start.Number+1
			for range s.earlierAppends {
				ct.Append(t, node, ct.Commit(number))
				number++
			}
			node.meets(func(request *pb.TxnRequest, send func() error) error {
				if s.lands {
					ct.Must(t, send())
				}
				depose(t, admin, cluster.Options.Name)
				for i := range s.laterTerms {
					term := ct.Lead(t, other, "b")
					if i == 0 {
						arrivesInVain(t, admin, request)
					}
					// Where the append did not land, this is the very same record.
					ct.Append(t, term, ct.Commit(term.Start().Number+1))
					if i < 2 {
						ct.Must(t, term.Trim(ctx, term.Start().Number+1))
					}
					ct.Must(t, term.Resign(ctx))
				}
				return rpctypes.ErrGRPCTimeout
			})
			ct.Is(t, node.Append(ctx, ct.Commit(number)), s.want)
			ct.AwaitEnd(t, node)
			if !s.lands {
				number--
			}
			ct.Equal(t, ct.End(t, other), number+uint64(s.laterTerms))
		})
	}
}

func TestLateCopiesChangeNothingWithinATerm(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	ctx, node := ct.Context(t), leadShakily(t, clusterAt(t, longLease, servers.Endpoints()...))
	var held []*pb.TxnRequest
	for _, write := range []func() error{
		func() error { return node.Append(ctx, ct.Commit(11)) },
		func() error { return node.Append(ctx, ct.Part(12, 0, false, "void")) },
		func() error { return node.Append(ctx, ct.Part(12, 0, false, "void")) },
		func() error { return node.Append(ctx, ct.Commit(12)) },
		func() error { return node.Trim(ctx, 11) },
		func() error { return node.Trim(ctx, 12) },
		func() error { return node.Publish(ctx, []byte("z")) },
		func() error { return node.Publish(ctx, []byte("a")) },
	} {
		node.meets(func(request *pb.TxnRequest, _ func() error) error {
			held = append(held, request)
			return rpctypes.ErrGRPCTimeoutDueToLeaderFail
		})
		ct.Must(t, write())
		for _, request := range held {
			arrivesInVain(t, servers.Client(0), request)
		}
	}
	ct.Equal(t, len(held), 8)
}

func TestAnAppendThatIsGivenUpIsUnsettled(t *testing.T) {
	proxy := etcdtest.NewProxy(t, etcdtest.Start(t, 1).Endpoints()[0])
	term := ct.Lead(t, clusterAt(t, longLease, proxy.Address()).Found(), "a")
	proxy.Cut()
	defer proxy.Heal()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	ct.Is(t, term.Append(ctx, ct.Commit(11)), coord.ErrUnsettled)
	ct.AwaitEnd(t, term)
}

// fill uses up etcd's quota, as another of its users might.
func fill(t *testing.T, admin *clientv3.Client) {
	t.Helper()
	for ctx := ct.Context(t); ; {
		if _, err := admin.Put(ctx, "filler", strings.Repeat("x", 500_000)); err != nil {
			ct.Is(t, err, rpctypes.ErrNoSpace)
			break
		}
	}
	for ctx := ct.Context(t); ; time.Sleep(10 * time.Millisecond) {
		alarms, err := admin.AlarmList(ctx)
		if ct.Must(t, err); len(alarms.Alarms) > 0 {
			return
		}
	}
}

// makeRoom does what etcd's manual tells an operator to.
func makeRoom(t *testing.T, admin *clientv3.Client) {
	t.Helper()
	ctx := ct.Context(t)
	deleted, err := admin.Delete(ctx, "filler")
	ct.Must(t, err)
	_, err = admin.Compact(ctx, deleted.Header.Revision, clientv3.WithCompactPhysical())
	ct.Must(t, err)
	_, err = admin.Defragment(ctx, admin.Endpoints()[0])
	ct.Must(t, err)
	_, err = admin.AlarmDisarm(ctx, &clientv3.AlarmMember{})
	ct.Must(t, err)
}

func TestAFullQuota(t *testing.T) {
	servers := etcdtest.Start(t, 1, "--quota-backend-bytes=2000000")
	ctx, admin, cluster := ct.Context(t), servers.Client(0), clusterAt(t, longLease, servers.Endpoints()...)
	node, other := leadShakily(t, cluster), cluster.Connect()

	// An append is refused, the term goes on, and so do reads and joining.
	fill(t, admin)
	ct.Is(t, node.Append(ctx, ct.Commit(11)), sqlerr.ErrFull)
	ct.Equal(t, ct.End(t, cluster.Found()), 10)
	makeRoom(t, admin)
	ct.Append(t, node, ct.Commit(11))

	// etcd checks its quota again as it applies a request. If that fails, it applies the request and answers with the error.
	node.meets(func(_ *pb.TxnRequest, send func() error) error { ct.Must(t, send()); return rpctypes.ErrGRPCNoSpace })
	ct.Append(t, node, ct.Commit(12))

	// The first try lands with no answer, and the second is refused.
	node.meets(func(_ *pb.TxnRequest, send func() error) error {
		ct.Must(t, send())
		fill(t, admin)
		return rpctypes.ErrGRPCTimeout
	})
	ct.Append(t, node, ct.Commit(13))
	makeRoom(t, admin)

	// The first try is held up, and the second is refused. The first must not land once there is room.
	var late *pb.TxnRequest
	node.meets(func(request *pb.TxnRequest, _ func() error) error {
		late = request
		fill(t, admin)
		return rpctypes.ErrGRPCTimeout
	})
	err := node.Append(ctx, ct.Commit(14))
	ct.Is(t, err, coord.ErrDeposed)
	ct.Equal(t, errors.Is(err, sqlerr.ErrFull), false)
	_, err = other.Campaign(ctx, coord.Node{ID: "b"})
	ct.Is(t, err, sqlerr.ErrFull)
	makeRoom(t, admin)
	arrivesInVain(t, admin, late)
	ct.Equal(t, ct.Lead(t, other, "b").Start().Number, 13)
}

func TestALogThatFillsEtcdCanBeTrimmed(t *testing.T) {
	servers := etcdtest.Start(t, 1, "--quota-backend-bytes=2000000")
	ctx, c := ct.Context(t), clusterAt(t, longLease, servers.Endpoints()...).Found()
	term, end := ct.Lead(t, c, "a"), ct.Start.Number
	for {
		if err := term.Append(ctx, ct.Part(end+1, 0, true, strings.Repeat("x", 200_000))); err != nil {
			ct.Is(t, err, sqlerr.ErrFull)
			break
		}
		end++
	}
	ct.Equal(t, ct.End(t, c), end)
	fill(t, servers.Client(0))
	ct.Must(t, term.Trim(ctx, end-1))
	ct.Is(t, ct.NewReader(t, c, end-2).Step(), kv.ErrTrimmed)
	makeRoom(t, servers.Client(0))
	ct.Append(t, term, ct.Commit(end+1))
	ct.Must(t, term.Trim(ctx, end-2))
	ct.Must(t, term.Trim(ctx, end))
	ct.NewReader(t, c, end).Expect(ct.Commit(end + 1))
}

func TestARequestThatEtcdFindsTooLargeEndsTheTerm(t *testing.T) {
	c := clusterAt(t, longLease, etcdtest.Start(t, 1, "--max-request-bytes=100000").Endpoints()...).Found()
	// The larger passes even the limit of gRPC, which etcd sets half a megabyte higher.
	for _, size := range []int{200_000, coord.MaxRecordSize} {
		ct.Is(t, ct.Lead(t, c, "a").Append(ct.Context(t), ct.Part(11, 0, true, strings.Repeat("x", size))), coord.ErrDeposed)
	}
	ct.Equal(t, ct.End(t, c), 10)
}
