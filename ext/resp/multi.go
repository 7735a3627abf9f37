package resp

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/internal/session"
)

// MULTI only gathers commands, and holds nothing of the database. EXEC runs them in one transaction.
// As in Redis, a command that fails there undoes only itself.

// A multi is what lies between MULTI and EXEC.
type multi struct {
	open   bool
	queue  []request
	bytes  int
	writes bool
	// spoilt says that a command could not be queued, so that EXEC must run none.
	spoilt bool
	// unguarded says that a WATCH has failed. A client that overlooks that must not commit as if its sets were watched.
	unguarded bool
}

// wordOverhead is about what a queued word takes besides its text.
const wordOverhead = 48

func (c *client) startMulti(context.Context, []string) {
	if c.multi.open {
		c.replyError("ERR MULTI calls can not be nested")
		return
	}
	c.multi.open = true
	c.replyOK()
}

func (c *client) enqueue(r request) {
	m := &c.multi
	if !m.spoilt {
		for _, word := range r.words {
			m.bytes += len(word) + wordOverhead
		}
		if most := c.server.limits.queued; m.bytes > most {
			c.reject(r, fmt.Sprintf("ERR the transaction is too big: its commands may take %d bytes", most))
			return
		}
		m.queue, m.writes = append(m.queue, request{r.command, slices.Clone(r.words)}), m.writes || r.Effect != redis.Reads
	}
	c.replyStatus("QUEUED")
}

// reject refuses a request before it runs or is queued.
func (c *client) reject(r request, reason string) {
	if r.command != nil && r.Name == "EXEC" {
		c.endMulti()
		reason = "EXECABORT Transaction discarded because of: " + strings.TrimPrefix(reason, "ERR ")
	} else if c.multi.open {
		c.multi.spoilt, c.multi.queue = true, nil
	}
	c.replyError(reason)
}

func (c *client) endMulti() {
	if c.multi = (multi{}); c.session != nil {
		c.session.Unwatch()
	}
}

func (c *client) discard(context.Context, []string) {
	if !c.multi.open {
		c.replyError("ERR DISCARD without MULTI")
		return
	}
	c.endMulti()
	c.replyOK()
}

func (c *client) exec(ctx context.Context, _ []string) {
	if !c.multi.open {
		c.replyError("ERR EXEC without MULTI")
		return
	}
	defer c.endMulti()
	if c.multi.spoilt {
		c.replyError("EXECABORT Transaction discarded because of previous errors.")
		return
	}
	before := len(c.out)
	if err := c.transact(ctx, c.multi); err != nil {
		c.out = c.out[:before]
		c.replyFailure(ctx, "EXEC", err)
	}
}

func (c *client) transact(ctx context.Context, m multi) error {
	db, mode := c.db(), session.ReadOnly
	if m.writes {
		mode = session.ReadWrite
	}
	if err := db.Begin(ctx, mode); err != nil {
		return err
	}
	if m.unguarded || db.Disturbed() {
		c.out = append(c.out, nilArray...)
		return db.End(ctx, session.Rollback)
	}
	start := len(c.out)
	c.replyArray(len(m.queue))
	for _, r := range m.queue {
		if r.shape == nil {
			r.handle(c, ctx, r.words[1:])
		} else if err := c.try(ctx, r); err != nil && db.Status().Err != nil { // as after a trigger's RAISE(ROLLBACK)
			return c.abandon(ctx, err)
		} else if err != nil {
			c.replyFailure(ctx, r.Name, err)
		}
		if most := c.server.config.MemoryLimit; int64(len(c.out)-start) > most {
			return c.abandon(ctx, fmt.Errorf("its replies are longer than %d bytes, which the DSN option memory allows", most))
		}
	}
	return db.End(ctx, session.Commit)
}

func (c *client) abandon(ctx context.Context, cause error) error {
	if err := c.db().End(ctx, session.Rollback); err != nil {
		return err
	}
	return fmt.Errorf("the transaction was rolled back: %w", cause)
}

func (c *client) watch(ctx context.Context, sets []string) {
	if c.multi.open {
		c.replyError("ERR WATCH inside MULTI is not allowed")
	} else if err := c.db().Watch(ctx, sets); err != nil {
		c.multi.unguarded = true
		c.replyFailure(ctx, "WATCH", err)
	} else {
		c.replyOK()
	}
}

func (c *client) unwatch(context.Context, []string) {
	c.db().Unwatch()
	c.multi.unguarded = false
	c.replyOK()
}
