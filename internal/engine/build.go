package engine

import (
	"cmp"
	"context"
	"errors"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner"
)

// buildOnline runs a CREATE INDEX outside a transaction. It holds the writers' turn for
// a moment at the start, so that every later writer logs its changes, and for one at the end.
func (c *Conn) buildOnline(ctx context.Context, s *statement, args []value.Value) (_ *result, err error) {
	var build *catalog.Build
	defer func() {
		if c.builder != nil {
			c.builder.Close()
			c.builder = nil
		}
		if build != nil {
			c.db.engine.catalog.EndBuild(build)
			c.db.engine.workers.cleanUpLater()
		}
		if c.tx != nil {
			err = errors.Join(err, c.rollback())
		}
	}()
	if err := c.begin(ctx, false); err != nil {
		return nil, err
	}
	env, err := c.complete(executor.Env{Reader: c.tx.writer})
	if err != nil {
		return nil, err
	}
	compiled, err := c.compile(ctx, s, env.Schema)
	if err != nil {
		return nil, err
	}
	if indexer := executor.NewIndexOf(compiled.plan); indexer != nil {
		if build, err = startIfLarge(env.Catalog, c.tx.writer, indexer.Index.Table); err != nil {
			return nil, err
		}
	}
	if build != nil {
		c.builder = executor.NewBuilder(ctx, env, c.db.engine.store, compiled.plan, build)
	}
	if err := c.end(true); err != nil {
		return nil, err
	}
	if c.builder != nil {
		if err := c.builder.Run(); err != nil {
			return nil, err
		}
	}
	// The statement is planned again there, in case the schema has changed meanwhile.
	return c.writeAlone(ctx, s, args)
}

// startIfLarge starts a build, if indexing the table would keep writers waiting for longer than a few commits do.
func startIfLarge(c *catalog.Catalog, tx kv.Tx, table *catalog.Table) (*catalog.Build, error) {
	const rows = 1000
	cursor := tx.Scan(table.Rows.Extent(), false)
	defer cursor.Close()
	for range rows {
		if !cursor.Next() {
			return nil, cursor.Err()
		}
	}
	return c.StartBuild(tx, table)
}

func (c *Conn) waitForIndex(ctx context.Context, name parser.TableName) error {
	if c.tx != nil && c.tx.writer != nil {
		return errors.New("WAIT FOR INDEX cannot run in a writing transaction, which holds the turn that the index needs to catch up")
	}
	var index *catalog.Index
	var lag, last int64
	err := c.db.engine.workers.view(func(r kv.Reader, schema *catalog.Schema) (err error) {
		if index, err = planner.IndexNamed(schema.For(c.owner), name); err != nil {
			return err
		}
		if lag, err = index.Lag(r); lag > 0 && err == nil {
			last, err = catalog.LastEvent(r, index.Outbox)
		}
		return err
	})
	if lag == 0 || err != nil {
		return err
	}
	return cmp.Or(c.db.engine.workers.catchUp(ctx, index, last), c.checkUsable())
}
