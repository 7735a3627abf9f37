package memcoord

import (
	"context"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/kv"
)

// A client is one connection. What changes in it is guarded by the service's mu.
type client struct {
	link    *Link
	service *Service
	lease   time.Duration
	budget  int64

	terms  []*term
	closed bool
}

// read is call for a cluster that must exist.
func (c *client) read(ctx context.Context, name string, do func(*Data)) error {
	return c.call(ctx, name, func() error {
		if c.service.data.Identity == nil {
			return coord.ErrNoCluster
		}
		do(&c.service.data)
		return nil
	})
}

func (c *client) Identity(ctx context.Context) (identity coord.Identity, err error) {
	err = c.read(ctx, "Identity", func(d *Data) { identity = *d.Identity })
	return identity, err
}

func (c *client) Found(ctx context.Context, proposed coord.Identity) (identity coord.Identity, err error) {
	err = c.call(ctx, "Found", func() error {
		s := c.service
		if s.data.Identity == nil {
			s.data = Data{Identity: &proposed, End: proposed.Start, Trimmed: proposed.Start.Number}
			s.notify()
		}
		identity = *s.data.Identity
		return nil
	})
	return identity, err
}

func (c *client) End(ctx context.Context) (end coord.Mark, err error) {
	err = c.read(ctx, "End", func(d *Data) { end = d.End })
	return end, err
}

func (c *client) Campaign(ctx context.Context, self coord.Node) (coord.Term, error) {
	s := c.service
	for {
		t := &term{client: c, node: self, done: make(chan struct{})}
		err := c.read(ctx, "Campaign", func(*Data) {
			s.terms++
			t.number, c.terms, s.candidates = s.terms, append(c.terms, t), append(s.candidates, t)
			s.notify()
		})
		won := false
		if err == nil {
			err = c.await(ctx, func() bool {
				won, t.start = s.leads(t), s.data.End
				return won || !slices.Contains(s.candidates, t)
			})
		}
		if won {
			return t, nil
		}
		if s.change(t.end); err != nil {
			return nil, err
		}
	}
}

func (c *client) Observe(ctx context.Context) iter.Seq2[coord.State, error] {
	return func(yield func(coord.State, error) bool) {
		var state coord.State
		err := c.read(ctx, "Observe", func(*Data) { state = c.service.state() })
		for yield(state, err) && err == nil {
			last := state
			err = c.await(ctx, func() bool {
				state = c.service.state()
				return !c.link.stalled && !reflect.DeepEqual(state, last)
			})
		}
	}
}

func (c *client) Follow(ctx context.Context, after uint64) iter.Seq2[[]coord.Record, error] {
	return func(yield func([]coord.Record, error) bool) {
		f := follower{end: after}
		for {
			var batch []coord.Record
			var refusal error
			err := c.await(ctx, func() bool {
				if !c.link.stalled {
					batch, refusal = f.next(&c.service.data)
				}
				return batch != nil || refusal != nil
			})
			if err == nil {
				err = refusal
			}
			if !yield(batch, err) || err != nil {
				return
			}
		}
	}
}

// A follower has been given the commits up to end, and some parts of the next.
type follower struct {
	end   uint64
	parts []coord.Record
}

func (f *follower) next(d *Data) (batch []coord.Record, _ error) {
	switch {
	case d.Identity == nil:
		return nil, coord.ErrNoCluster
	case f.end < d.Trimmed:
		return nil, kv.ErrTrimmed
	case f.end > d.End.Number:
		return nil, kv.ErrDiverged
	}
	records := d.after(f.end)
	if given := len(f.parts); given > len(records) || given > 0 && f.parts[given-1].Sum != records[given-1].Sum {
		f.parts = nil // they have been replaced
	}
	const batchSize = 2 << 20
	for size, rest := 0, records[len(f.parts):]; len(rest) > 0 && size < batchSize; rest = rest[1:] {
		r := rest[0]
		if f.parts = append(f.parts, r); r.Last {
			f.end, f.parts = r.Number, nil
		}
		r.Data = slices.Clone(r.Data)
		batch, size = append(batch, r), size+len(r.Data)
	}
	return batch, nil
}

func (c *client) Announce(self coord.Member) {
	c.service.mu.Lock()
	defer c.service.mu.Unlock()
	if !c.closed && !c.link.isCut() {
		c.service.members[c] = self
	}
}

func (c *client) Members(ctx context.Context) (members []coord.Member, err error) {
	err = c.read(ctx, "Members", func(*Data) {
		members = slices.SortedFunc(maps.Values(c.service.members), func(a, b coord.Member) int { return strings.Compare(a.ID, b.ID) })
	})
	return members, err
}

// Close leaves the rest to the lease if the link is cut, so that Cut and Close together are a node's death.
func (c *client) Close() error {
	s := c.service
	s.change(func() {
		if c.closed = true; c.link.isCut() {
			time.AfterFunc(c.lease, func() { s.change(func() { s.expire(c) }) })
		} else {
			s.expire(c)
		}
		c.link.clients = slices.DeleteFunc(c.link.clients, func(other *client) bool { return other == c })
	})
	return nil
}
