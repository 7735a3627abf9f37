package etcd

import (
	"context"
	"errors"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// A lease keeps keys alive in etcd. It is renewed until it ends, and is then revoked, which deletes them.
type lease struct {
	id   clientv3.LeaseID
	conn *conn

	held context.Context // ends when the lease is lost or given up
	end  context.CancelFunc

	revoked   chan struct{} // closed when revokeErr is set
	revokeErr error

	// The stream of renewals is kept, because opening one makes the client log in again, and etcd hash the password.
	stream      pb.Lease_LeaseKeepAliveClient
	streamLink  *link
	closeStream context.CancelFunc
}

// renewalsPerLease leaves most of a lease for a renewal that has to try several members.
const renewalsPerLease = 6

func (c *coordinator) grant(ctx context.Context) (*lease, error) {
	var granted *clientv3.LeaseGrantResponse
	var asked time.Time
	err := c.conn.call(ctx, func(ctx context.Context, l *link) (err error) {
		asked = time.Now()
		granted, err = l.client.Grant(ctx, int64((c.options.Lease-1)/time.Second)+1)
		return err
	})
	if err != nil {
		return nil, err
	}
	s := &lease{id: granted.ID, conn: c.conn, revoked: make(chan struct{}), closeStream: func() {}}
	s.held, s.end = context.WithCancel(c.tasks.ctx)
	if !c.tasks.start(func() { s.maintain(asked, time.Duration(granted.TTL)*time.Second) }) {
		return nil, coord.ErrClosed
	}
	return s, nil
}

func (s *lease) maintain(renewed time.Time, length time.Duration) {
	for alive := true; alive; {
		pause(s.held, length/renewalsPerLease)
		ctx, cancel := context.WithDeadline(s.held, renewed.Add(length))
		err := s.conn.call(ctx, func(ctx context.Context, l *link) (err error) {
			renewed = time.Now()
			alive, err = s.renew(ctx, l)
			return err
		})
		cancel()
		alive = alive && err == nil
	}
	s.end()
	s.closeStream()
	// There is time to try a second member. If that fails too, the lease runs out by itself.
	ctx, cancel := context.WithTimeout(context.Background(), 2*s.conn.patience)
	defer cancel()
	s.revokeErr = s.revoke(ctx)
	close(s.revoked)
}

// renew reports whether etcd still knows the lease.
func (s *lease) renew(ctx context.Context, l *link) (alive bool, err error) {
	var opening context.Context
	if s.streamLink != l {
		s.closeStream()
		opening, s.closeStream = context.WithCancel(clientv3.WithRequireLeader(s.held))
	}
	s.streamLink = nil
	inTime := context.AfterFunc(ctx, s.closeStream)
	defer func() {
		if inTime() && err == nil {
			s.streamLink = l
		}
	}()
	if opening != nil {
		if s.stream, err = pb.NewLeaseClient(l.client.ActiveConnection()).LeaseKeepAlive(opening); err != nil {
			return false, err
		}
	}
	if err := s.stream.Send(&pb.LeaseKeepAliveRequest{ID: int64(s.id)}); err != nil {
		return false, err
	}
	response, err := s.stream.Recv()
	return response.GetTTL() > 0, err
}

// revoke returns nil only once the lease's keys are gone. It works while etcd is full.
func (s *lease) revoke(ctx context.Context) error {
	err := s.conn.call(ctx, func(ctx context.Context, l *link) error {
		_, err := l.client.Revoke(ctx, s.id)
		return err
	})
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return nil
	}
	return err
}
