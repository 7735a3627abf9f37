package sett

import (
	"context"
	"math"
	"time"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// surveyOf returns the query by which a blocking pop looks at its sets, and nil for any other statement.
func surveyOf(parsed *parser.Parsed) *statement {
	query := planner.Survey(parsed.Statement)
	if query == nil {
		return nil
	}
	return &statement{Parsed: &parser.Parsed{Statement: query, Params: parsed.Params}}
}

// A sighting is what a blocking pop learns from a snapshot.
type sighting struct {
	sets    []string
	ready   bool // one of them has members
	seconds float64
}

func (c *Conn) survey(ctx context.Context, pop *statement, args []value.Value) (seen sighting, err error) {
	rows, err := c.read(ctx, pop.survey, args)
	if err != nil {
		return seen, err
	}
	for rows.next() {
		seen.sets = append(seen.sets, rows.run.Column(0).Text())
		seen.ready = seen.ready || rows.run.Column(1).Truth()
		seen.seconds = rows.run.Column(2).Real()
	}
	return seen, rows.err
}

// deadline is zero for a pop that waits for ever, or for longer than a Duration can say.
func (s sighting) deadline() time.Time {
	nanoseconds := s.seconds * float64(time.Second)
	if nanoseconds == 0 || nanoseconds >= math.MaxInt64 {
		return time.Time{}
	}
	return time.Now().Add(time.Duration(nanoseconds))
}

// popOrWait runs a blocking pop outside a transaction. It asks for the writers' turn only once it has seen a member.
func (c *Conn) popOrWait(ctx context.Context, pop *statement, args []value.Value) (*Rows, error) {
	first, err := c.survey(ctx, pop, args)
	if err != nil {
		return nil, err
	}
	deadline := first.deadline()
	reply := &Rows{conn: c, columns: []Column{{"key", "TEXT"}, {"member", "TEXT"}, {"score", "REAL"}}}
	err = c.db.await(ctx, first.sets, func() (done bool, again time.Time, err error) {
		seen, err := c.survey(ctx, pop, args)
		if err == nil && seen.ready {
			if reply, err = c.writeAlone(ctx, pop, args); err != nil || reply.affected > 0 {
				return true, again, err
			}
			reply.abandon(nil) // another was quicker
		}
		return !deadline.IsZero() && !time.Now().Before(deadline), deadline, err
	})
	if err != nil {
		return nil, err
	}
	return reply, nil
}
