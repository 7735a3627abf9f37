package resp

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
)

// A write waits for a sync, which takes far longer than the write. So the writes that a client has sent
// together, with the reads between them, run as a group: one transaction, whose replies are sent after its commit.
// A command that fails undoes only itself, so each has the effect and the reply that it would have had alone.

func (c *client) runBatch(ctx context.Context) {
	for rest := c.batch; len(rest) > 0 && !c.leaving && ctx.Err() == nil; {
		if group := c.groupAt(rest); len(group) > 1 {
			rest = rest[c.runGroup(ctx, group):]
		} else {
			c.dispatch(ctx, rest[0])
			rest = rest[1:]
		}
		if len(c.out) >= min(usualOutput, c.in.allowed.backlog) {
			c.flush()
		}
	}
}

// groupAt returns the longest start of requests that begins and ends with a write, and has only reads and writes.
func (c *client) groupAt(requests []request) (group []request) {
	if !c.authenticated || c.multi.open {
		return nil
	}
	for i, r := range requests {
		if r.command == nil || r.shape == nil || r.Effect == redis.Blocks || !r.takes(r.words) || i == 0 && r.Effect == redis.Reads {
			break
		} else if r.Effect == redis.Writes {
			group = requests[:i+1]
		}
	}
	return group
}

// runGroup returns how many of the requests it has answered. It stops early if their replies grow large.
func (c *client) runGroup(ctx context.Context, group []request) (answered int) {
	db, before := c.db(), len(c.out)
	if err := db.Begin(ctx, session.ReadWrite); err != nil {
		c.replyFailure(ctx, group[0].Name, err)
		return 1
	}
	var fatal error // of a command that has taken the transaction with it, as by a trigger or a cancellation
	for ; answered < len(group) && len(c.out)-before < usualOutput; answered++ {
		if err := c.try(ctx, group[answered]); err != nil && db.Status().Err != nil {
			fatal = err
			break
		} else if err != nil {
			c.replyFailure(ctx, group[answered].Name, err)
		}
	}
	err := db.End(ctx, session.Commit)
	if err == nil {
		return answered
	}
	c.out = c.out[:before]
	for _, r := range group[:answered] {
		if fatal != nil || isUndone(err) { // by the fault of one command, perhaps, for which the others must not fail
			c.query(ctx, r)
		} else {
			c.replyFailure(ctx, r.Name, err)
		}
	}
	if fatal != nil {
		c.replyFailure(ctx, group[answered].Name, fatal)
		answered++
	}
	return answered
}

// isUndone reports whether a commit that has failed with this error surely had no effect.
func isUndone(err error) bool {
	_, refused := errors.AsType[*sqlerr.ConstraintError](err)
	return refused || errors.Is(err, sqlerr.ErrFull) || errors.Is(err, sqlerr.ErrSessionLost)
}

// dispatch makes its checks in Redis's order.
func (c *client) dispatch(ctx context.Context, r request) {
	switch {
	case r.command == nil:
		c.reject(r, "ERR "+unknownCommand(r.words))
	case !r.takes(r.words):
		c.reject(r, "ERR "+wrongArity(r.Name))
	case r.subcommandMistake(r.words) != "":
		c.reject(r, "ERR "+r.subcommandMistake(r.words))
	case !c.authenticated && !r.forStrangers:
		c.reject(r, "NOAUTH Authentication required.")
	case c.multi.open && !r.immediate:
		c.enqueue(r)
	case r.Effect == redis.Blocks:
		c.pop(ctx, r)
	case r.shape != nil:
		c.query(ctx, r)
	default:
		r.handle(c, ctx, r.words[1:])
	}
}

// query has the database run a command, and appends its reply or its error.
func (c *client) query(ctx context.Context, r request) {
	if err := c.try(ctx, r); err != nil {
		c.replyFailure(ctx, r.Name, err)
	}
}

// try appends nothing if it fails.
func (c *client) try(ctx context.Context, r request) error {
	before := len(c.out)
	rows, err := c.db().Command(ctx, r.words)
	if err == nil {
		reply := reply{out: c.out, rows: rows, args: len(r.words) - 1}
		if r.Effect == redis.Reads { // what a write has removed must be told, however much it is
			reply.start, reply.most = before, c.server.config.MemoryLimit
		}
		r.shape(&reply)
		c.out, err = reply.out, reply.err()
		rows.Recycle()
	}
	if err != nil {
		c.out = c.out[:before]
	}
	return err
}

// pop runs a blocking pop. It reads on meanwhile, since only a read can tell that the client
// has gone, and a member must not be taken for nobody.
func (c *client) pop(ctx context.Context, r request) {
	if c.flush(); c.leaving {
		return
	}
	popping, cancel := context.WithCancel(ctx)
	ended := make(chan error)
	go func() {
		var err error
		for err == nil {
			err = c.in.fill(c.conn)
		}
		cancel()
		ended <- err
	}()
	c.server.blocked.Add(1)
	c.query(popping, r)
	c.server.blocked.Add(-1)
	_ = c.conn.SetReadDeadline(time.Now()) // if that fails, so does the read
	err := <-ended
	if c.setReadDeadline(ctx, time.Time{}); c.leaving && !errors.Is(err, os.ErrDeadlineExceeded) {
		c.end(err)
	}
}
