package etcd

import (
	"context"
	"iter"
	"strings"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
	ct "github.com/settdb/sett/internal/cluster/coord/coordtest"
	"github.com/settdb/sett/internal/etcdtest"
	"github.com/settdb/sett/kv"
)

// from returns all endpoints, starting with the one that a coordinator is to use first.
func from(member int, endpoints []string) []string {
	return append(endpoints[member:len(endpoints):len(endpoints)], endpoints[:member]...)
}

func TestWorkGoesOnWithoutOneMember(t *testing.T) {
	t.Parallel()
	servers := etcdtest.Start(t, 3)
	var proxies []*etcdtest.Proxy
	var endpoints []string
	for i, endpoint := range servers.Endpoints() {
		proxies = append(proxies, etcdtest.NewProxy(t, endpoint))
		endpoints = append(endpoints, proxies[i].Address())
	}
	isolate, rejoin := func(m int) { servers.Peers(m).Cut() }, func(m int) { servers.Peers(m).Heal() }
	for _, fault := range []struct {
		name        string
		afterLeader int // picks the member
		begin, end  func(member int)
	}{
		{"the leader is killed", 0, servers.Kill, servers.Restart},
		{"the leader is cut off from its peers", 0, isolate, rejoin},
		{"a follower is cut off from its peers", 1, isolate, rejoin},
		{"a member falls silent", 1, func(m int) { proxies[m].Cut() }, func(m int) { proxies[m].Heal() }},
	} {
		member := (servers.Leader() + fault.afterLeader) % 3
		t.Run(fault.name, func(t *testing.T) {
			// Each of these has a connection of its own to the member, so none is helped by another's discovery.
			cluster := clusterAt(t, longLease, from(member, endpoints)...)
			cluster.Options.Name = fault.name
			term, asker := ct.Lead(t, cluster.Found(), "a"), cluster.Found()
			reader := ct.NewReader(t, cluster.Connect(), ct.Start.Number)
			states, stop := iter.Pull2(cluster.Connect().Observe(ct.Context(t)))
			defer stop()
			for number := uint64(11); number <= 12; number++ { // the second comes by the watch
				ct.Append(t, term, ct.Commit(number))
				reader.Expect(ct.Commit(number))
			}
			_, err, _ := states()
			ct.Must(t, err)

			fault.begin(member)
			ct.Append(t, term, ct.Commit(13))
			ct.Must(t, term.Publish(ct.Context(t), []byte("news")))
			asked := make(chan coord.Mark, 1)
			go func() { end, _ := asker.End(ct.Context(t)); asked <- end }()
			reader.Expect(ct.Commit(13))
			state, err, _ := states()
			ct.Must(t, err)
			ct.Equal(t, string(state.Note), "news")
			ct.Equal(t, (<-asked).Number, 13)
		})
		fault.end(member)
		servers.Await(member)
	}

	t.Run("two members are killed", func(t *testing.T) {
		survivor := servers.Leader()
		c := clusterAt(t, time.Second, from(survivor, endpoints)...).Found()
		term := ct.Lead(t, c, "a")
		servers.Kill((survivor + 1) % 3)
		servers.Kill((survivor + 2) % 3)
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		_, err := c.End(ctx)
		ct.Is(t, err, coord.ErrUnreachable)
		ct.AwaitEnd(t, term)
		ct.Is(t, term.Append(ct.Context(t), ct.Commit(11)), coord.ErrDeposed)
		servers.Restart((survivor + 1) % 3)
		ct.Equal(t, ct.Lead(t, c, "a").Start(), ct.Start)
	})
}

func TestANodeWhoseLeaseRanOutStandsAgain(t *testing.T) {
	t.Parallel()
	direct := etcdtest.Start(t, 1).Endpoints()[0]
	proxy := etcdtest.NewProxy(t, direct)
	a, b := clusterAt(t, time.Second, proxy.Address()).Found(), clusterAt(t, longLease, direct).Connect()
	self := coord.Member{Node: coord.Node{ID: "a"}}
	a.Announce(self)
	first := ct.Lead(t, a, "a")
	ct.AwaitMembers(t, b, self)

	proxy.Cut()
	second := ct.Lead(t, b, "b")
	ct.AwaitEnd(t, first)
	ct.AwaitMembers(t, b)
	ct.Append(t, second, ct.Commit(11))
	ct.Must(t, second.Resign(ct.Context(t)))

	proxy.Heal()
	ct.Equal(t, ct.Lead(t, a, "a").Start().Number, 11)
	ct.AwaitMembers(t, b, self)
}

func TestALeaseIsRenewedThroughAnotherMember(t *testing.T) {
	t.Parallel()
	direct := etcdtest.Start(t, 1).Endpoints()[0]
	proxy := etcdtest.NewProxy(t, direct)
	term := ct.Lead(t, clusterAt(t, coord.DefaultLease, proxy.Address(), direct).Found(), "a")
	time.Sleep(coord.DefaultLease / 3)
	proxy.Cut()
	time.Sleep(coord.DefaultLease + time.Second)
	ct.Append(t, term, ct.Commit(11))
}

func TestATermEndsWithItsKey(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	term := ct.Lead(t, clusterAt(t, longLease, servers.Endpoints()...).Found(), "a")
	_, err := servers.Client(0).Delete(ct.Context(t), keysOf("test").primary)
	ct.Must(t, err)
	ct.AwaitEnd(t, term)
}

func revision(t *testing.T, admin *clientv3.Client) int64 {
	t.Helper()
	response, err := admin.Get(ct.Context(t), "any")
	ct.Must(t, err)
	return response.Header.Revision
}

func TestAReaderThatFallsBehind(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	ctx, admin, c := ct.Context(t), servers.Client(0), clusterAt(t, longLease, servers.Endpoints()...).Found()
	term := ct.Lead(t, c, "a")
	compact := func() {
		_, err := admin.Compact(ctx, revision(t, admin))
		ct.Must(t, err)
	}
	// Each reader stands between its page and its watch, which will then start at a revision that is gone.
	early, late := ct.NewReader(t, c, 10), ct.NewReader(t, c, 10)
	ct.Append(t, term, ct.Commit(11))
	early.Expect(ct.Commit(11))
	late.Expect(ct.Commit(11))
	ct.Append(t, term, ct.Commit(12), ct.Commit(13))
	compact()
	early.Expect(ct.Commit(12), ct.Commit(13))
	ct.Must(t, term.Trim(ctx, 12))
	compact()
	ct.Is(t, late.Step(), kv.ErrTrimmed)

	// A commit is replaced between two of its pages. The reader must not join the parts of both.
	var second []coord.Record
	for part := range uint32(recordsPerPage + 2) {
		ct.Append(t, term, ct.Part(14, part, false, strings.Repeat("1", coord.MaxRecordSize)))
		second = append(second, ct.Part(14, part, part == recordsPerPage+1, "2"))
	}
	reader := ct.NewReader(t, c, 13)
	ct.Must(t, reader.Step())
	ct.Append(t, term, second...)
	reader.Expect(second...)
}

func TestHistoryIsCompactedOnlyIfAsked(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	ctx, admin, cluster := ct.Context(t), servers.Client(0), clusterAt(t, longLease, servers.Endpoints()...)
	for _, want := range []error{nil, rpctypes.ErrCompacted} {
		cluster.Options.Compact = want != nil
		term, before := ct.Lead(t, cluster.Found(), "a"), revision(t, admin)
		number := term.Start().Number + 1
		ct.Append(t, term, ct.Commit(number))
		ct.Must(t, term.Trim(ctx, number))
		ct.Must(t, term.Trim(ctx, number))
		_, err := admin.Get(ctx, "any", clientv3.WithRev(before))
		ct.Is(t, err, want)
		left, err := admin.Get(ctx, keysOf("test").log, clientv3.WithPrefix())
		ct.Must(t, err)
		ct.Equal(t, left.Count, 0)
		ct.Must(t, term.Resign(ctx))
	}
}

func TestAnnouncementsDoNotFloodEtcd(t *testing.T) {
	t.Parallel()
	servers := etcdtest.Start(t, 1)
	admin, c := servers.Client(0), clusterAt(t, longLease, servers.Endpoints()...).Found()
	self, before, began := coord.Member{Node: coord.Node{ID: "a"}}, revision(t, admin), time.Now()
	for ; self.Position < 200; time.Sleep(time.Millisecond) {
		self.Position++
		c.Announce(self)
	}
	ct.AwaitMembers(t, c, self)
	busy := revision(t, admin)
	if most := 1 + int64(time.Since(began)/announceEvery); busy-before > most {
		t.Errorf("the node wrote %d times, want at most %d", busy-before, most)
	}
	c.Announce(self)
	time.Sleep(announceEvery * 3 / 2)
	ct.Equal(t, revision(t, admin), busy)
}

func TestKeysThatOthersHaveChangedAreReported(t *testing.T) {
	servers := etcdtest.Start(t, 1)
	ctx, admin, k, c := ct.Context(t), servers.Client(0), keysOf("test"), clusterAt(t, longLease, servers.Endpoints()...).Found()
	term := ct.Lead(t, c, "a")
	ct.Append(t, term, ct.Part(11, 0, false, "begun"), ct.Part(11, 1, true, "ended"), ct.Commit(12))
	do := func(op clientv3.Op) {
		_, err := admin.Do(ctx, op)
		ct.Must(t, err)
	}
	do(clientv3.OpDelete(k.before(11, 1), clientv3.WithPrefix()))
	reader := ct.NewReader(t, c, 10)
	ct.Must(t, reader.Step())
	mentions(t, reader.Step(), "commit 11 is missing")
	do(clientv3.OpPut(k.identity, `{"Layout": 2}`))
	_, err := c.Identity(ctx)
	mentions(t, err, "layout 2")
	do(clientv3.OpPut(k.head, "short"))
	_, err = c.End(ctx)
	mentions(t, err, "/sett/test/head")
	ct.Is(t, term.Append(ctx, ct.Commit(13)), coord.ErrDeposed)
	do(clientv3.OpDelete("/sett/", clientv3.WithPrefix()))
	_, err = c.Campaign(ctx, coord.Node{ID: "a"})
	ct.Is(t, err, coord.ErrNoCluster)
}

func mentions(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want one with %q", err, want)
	}
}
