package engine

import (
	"context"
	"time"

	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// A queue's workers wait for session.DueMember, and then claim the member in a transaction of their own.
// They stand in the set's line (see line.go), so only the first of them looks at the set and keeps a timer
// for the next member to fall due. It looks at a snapshot, so a worker asks for the writers' turn only when
// there is something to take. With one job and a hundred workers, one wakes and claims it, and on leaving
// wakes the second, which finds nothing and sleeps again.

// awaitDueMember leaves the connection in the line when it succeeds, if it had to join.
func (c *Conn) awaitDueMember(ctx context.Context, set string) (first []session.Row, err error) {
	if c.claimant == nil || c.claimant.sets[0] != set {
		c.leaveLine()
		c.claimant = c.db.engine.claims.newWaiter(set)
	}
	w := c.claimant
	err = c.awaitInLine(ctx, w, func() (done bool, again time.Time, err error) {
		if !w.isFirst(set) {
			return false, time.Time{}, nil
		}
		var score float64
		if first, score, err = c.firstMember(ctx, set); len(first) == 0 {
			return false, time.Time{}, err
		}
		return session.IsDue(score), session.TimeAt(score).Add(time.Microsecond), nil
	})
	if err != nil {
		c.leaveLine()
		return nil, err
	}
	return first, nil
}

// firstMember returns the row of the member with the lowest score, or no row if the set is empty.
func (c *Conn) firstMember(ctx context.Context, set string) (first []session.Row, score float64, err error) {
	rows, err := c.queryOwn(ctx, session.FirstMember, value.Text(set))
	if err != nil {
		return nil, 0, err
	}
	if first, err = rows.collect(); len(first) > 0 {
		score = first[0][1].Real()
	}
	return first, score, err
}

// releaseNextClaimant runs just before a commit. If the connection heads a line and another member
// is due, it wakes the next worker now, so that their claims can share one sync of the disk.
func (c *Conn) releaseNextClaimant(ctx context.Context) error {
	if c.claimant == nil || !c.claimant.hasFollowers() {
		return nil
	}
	first, score, err := c.firstMember(ctx, c.claimant.sets[0])
	if len(first) > 0 && session.IsDue(score) {
		c.leaveLine()
	}
	return err
}

// leaveLine gives up the connection's place among those who wait for a due member, if it has one.
func (c *Conn) leaveLine() {
	if c.claimant != nil {
		c.claimant.leave(nil)
		c.claimant = nil
	}
}
