package engine

import (
	"context"
	"errors"

	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/value"
)

// Indexing a large table takes long, and other writers should not have to wait for it. So a CREATE INDEX
// outside a transaction builds online, in three steps, of which only the first and the last hold the writers' turn:
//
//  1. A short transaction plans the statement and reserves a space for the index. From its commit on,
//     every writer logs the keys of the rows that it changes in that table.
//  2. The builder stores the entries of a snapshot, and then corrects those of the logged rows.
//  3. A short transaction makes the last corrections and adds the index to the schema.
//
// No statement uses the index before step 3 commits, and from then on it is complete. If the build fails or
// the process dies before that, the schema is unchanged and the space is reclaimed in the background.

// buildOnline runs a CREATE INDEX outside a transaction.
func (c *Conn) buildOnline(ctx context.Context, s *statement, args []value.Value) (_ *result, err error) {
	defer func() {
		if c.tx != nil {
			err = errors.Join(err, c.rollback())
		}
	}()
	env, planned, err := c.beginAndPlan(ctx, s, nil)
	if err != nil {
		return nil, err
	}
	builder, err := executor.StartBuild(ctx, env, planned.plan)
	if err != nil {
		return nil, err
	}
	if builder == nil { // the table is small, or the index exists
		return c.writeAndCommit(ctx, s, args)
	}
	defer c.db.engine.workers.cleanUpLater()
	defer builder.Close()
	if err := c.end(true); err != nil {
		return nil, err
	}

	if err := builder.Run(c.db.engine.store); err != nil {
		return nil, err
	}

	if env, planned, err = c.beginAndPlan(ctx, s, planned); err != nil {
		return nil, err
	}
	if !builder.Fits(planned.plan) { // the table's columns have changed meanwhile, or the index now exists
		return c.writeAndCommit(ctx, s, args)
	}
	if err := builder.Publish(ctx, env, planned.plan); err != nil {
		return nil, err
	}
	if err := c.commitOrRollback(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	return c.newResult(), nil
}

// beginAndPlan takes the writers' turn for one step of a build. It returns the
// earlier step's plan, if there is one and the schema has not changed since.
func (c *Conn) beginAndPlan(ctx context.Context, s *statement, earlier *compiled) (env executor.Env, _ *compiled, err error) {
	if err := c.begin(ctx, false); err != nil {
		return env, nil, err
	}
	c.tx.lone = true
	env = executor.Env{Reader: c.tx.writer, Tx: c.tx.writer}
	if err = c.complete(&env); err != nil {
		return env, nil, err
	}
	if earlier != nil && earlier.key.schemaVersion == env.Schema.Version {
		return env, earlier, nil
	}
	planned, err := c.compile(ctx, s, env.Schema)
	return env, planned, err
}
