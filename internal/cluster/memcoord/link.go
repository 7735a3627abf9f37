package memcoord

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
)

// A Link is one node's way to the service. It lasts from one of the node's connections to the next.
type Link struct {
	service *Service
	// These are guarded by the service's mu.
	clients   []*client
	cuts      int // odd while the link is cut
	stalled   bool
	intercept func(Step)
}

// A Step is a request on its way to the service, or its answer on the way back.
type Step struct {
	// Call is the name of a method of coord.Coordinator or coord.Term. Follow has no steps.
	Call     string
	Answered bool
}

// Link returns a new link, with no fault.
func (s *Service) Link() *Link { return &Link{service: s} }

// Dial is a coord.Dialer.
func (l *Link) Dial(_ context.Context, options coord.Options) (coord.Coordinator, error) {
	c := &client{link: l, service: l.service, lease: cmp.Or(options.Lease, coord.DefaultLease), budget: cmp.Or(options.Budget, coord.DefaultBudget)}
	l.service.change(func() { l.clients = append(l.clients, c) })
	return c, nil
}

// Cut holds up all requests and answers until Heal. If that takes as long as a connection's lease, the lease runs out.
func (l *Link) Cut() {
	s := l.service
	s.change(func() {
		l.cuts |= 1
		cut := l.cuts
		for _, c := range l.clients {
			time.AfterFunc(c.lease, func() {
				s.change(func() {
					if l.cuts == cut {
						s.expire(c)
					}
				})
			})
		}
	})
}

// Stall keeps Follow and Observe from yielding anything new until Heal. Calls go on working.
func (l *Link) Stall() { l.service.change(func() { l.stalled = true }) }

// Heal ends a cut and a stall.
func (l *Link) Heal() { l.service.change(func() { l.cuts, l.stalled = l.cuts+l.cuts%2, false }) }

// Intercept has each step wait for a call of f, which may use the link and the service. Nil ends that.
func (l *Link) Intercept(f func(Step)) { l.service.change(func() { l.intercept = f }) }

func (l *Link) isCut() bool { return l.cuts%2 == 1 }

// await calls ready under the service's lock, whenever something has changed and the link is not cut, until it returns true.
func (c *client) await(ctx context.Context, ready func() bool) error {
	for s := c.service; ; {
		s.mu.Lock()
		closed, changed := c.closed, s.changed
		done := !closed && ctx.Err() == nil && !c.link.isCut() && ready()
		s.mu.Unlock()
		switch {
		case done:
			return nil
		case closed:
			return coord.ErrClosed
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", coord.ErrUnreachable, ctx.Err())
		}
	}
}

// call has the service run do, and returns its error if the answer gets back.
func (c *client) call(ctx context.Context, name string, do func() error) (err error) {
	if lost := c.pass(ctx, Step{Call: name}, func() { err = do() }); lost != nil {
		return lost
	}
	return cmp.Or(c.pass(ctx, Step{Call: name, Answered: true}, func() {}), err)
}

func (c *client) pass(ctx context.Context, step Step, arrive func()) error {
	c.service.mu.Lock()
	intercept := c.link.intercept
	c.service.mu.Unlock()
	if intercept != nil {
		intercept(step)
	}
	return c.await(ctx, func() bool { arrive(); return true })
}
