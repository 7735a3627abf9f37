package etcd

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// announceEvery bounds how often a node writes its record. An idle node writes nothing.
const announceEvery = time.Second

// An announcement is what this node wants the others to know of it.
type announcement struct {
	newest  atomic.Pointer[coord.Member]
	started sync.Once
}

func (c *coordinator) Announce(self coord.Member) {
	c.announcement.newest.Store(&self)
	c.announcement.started.Do(func() { c.tasks.start(c.keepAnnouncing) })
}

// keepAnnouncing reports no error: the record is only for display, and the node's other calls meet the same faults.
func (c *coordinator) keepAnnouncing() {
	for ctx := c.tasks.ctx; ctx.Err() == nil; pause(ctx, announceEvery) {
		if lease, err := c.grant(ctx); err == nil {
			c.announceUnder(lease)
		}
	}
}

func (c *coordinator) announceUnder(lease *lease) {
	var sent *coord.Member
	for ctx := lease.held; ctx.Err() == nil; pause(ctx, announceEvery) {
		self := c.announcement.newest.Load()
		if sent != nil && *sent == *self {
			continue
		}
		encoded, err := json.Marshal(self)
		if err == nil {
			err = c.conn.call(ctx, func(ctx context.Context, l *link) error {
				_, err := l.client.Put(ctx, c.keys.members+self.ID, string(encoded), clientv3.WithLease(lease.id))
				return err
			})
		}
		if err == nil {
			sent = self
		}
	}
}

func (c *coordinator) Members(ctx context.Context) ([]coord.Member, error) {
	found, err := c.conn.read(ctx, clientv3.OpGet(c.keys.members, clientv3.WithPrefix()))
	if err != nil {
		return nil, err
	}
	members := make([]coord.Member, len(found.all(0)))
	for i, pair := range found.all(0) {
		if json.Unmarshal(pair.Value, &members[i]) != nil {
			return nil, malformed(pair)
		}
	}
	return members, nil
}
