package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/executor"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
	"github.com/settdb/sett/planner/plan"
)

// A sweep removes what has expired, a batch at a time. The removal of a row can fail, since it fires triggers and follows
// foreign keys. The batch is then undone and halved until that row is alone, and the sweep goes on beyond it. Such a row
// stays hidden, and the sweeper (sweeper.go) comes back to it later.

// A perishable is some data that expires, with keys that list it in the order in which it does.
type perishable struct {
	name  string
	space catalog.Space // of those keys
	table *catalog.Table
	// nextDue returns the time at which the first thing beyond the key after expires.
	nextDue func(r kv.Reader, after []byte) (due int64, found bool, err error)
	// plan removes as much as the session's executor.Batch allows.
	plan func(planner.Input) (*plan.Plan, error)
}

func perishablesOf(schema *catalog.Schema) (all []perishable) {
	for index := range schema.ExpiringIndexes() {
		all = append(all, perishable{
			name: index.Table.Name, space: index.Space, table: index.Table, nextDue: index.NextDue,
			plan: func(in planner.Input) (*plan.Plan, error) { return planner.BuildSweep(in, index.Table) },
		})
	}
	if sets := schema.TableByID(layout.Sets); schema.SetStates {
		all = append(all, perishable{
			name: sets.Name, space: layout.SetsDue, table: sets, nextDue: keyspace.NextDue,
			plan: func(in planner.Input) (*plan.Plan, error) { return planner.BuildSweep(in, sets) },
		})
	}
	return all
}

// A sweep is the state of one pass over a perishable, within one version of the schema.
type sweep struct {
	perishable
	program *executor.Program // once it is planned
	// after is the key that the pass has come to. It matters only while stuck, and is nil otherwise.
	after []byte
	stuck bool // it has passed over something
	more  bool // its last batch left rows that were due
	most  int  // rows in the next batch, or zero for the largest
}

const largestBatch = 1 << 16

// A stuckError says why a sweep has passed over an expired row.
type stuckError struct{ error }

func (e stuckError) Unwrap() error { return e.error }

// isFatal reports whether the outcome of a step ends its sweep.
func isFatal(err error) bool {
	_, stuck := errors.AsType[stuckError](err)
	return err != nil && !stuck
}

var errKept = errors.New("a DELETE trigger has kept it")

// step removes a batch in the connection's transaction, or leaves that as it was. After a stuckError, the sweep can go on.
func (s *sweep) step(ctx context.Context, c *Conn, until time.Time) error {
	if s.most == 0 {
		s.most = largestBatch
	}
	batch := executor.Batch{After: s.after, Most: s.most, Until: until}
	before := c.mark()
	defer c.tx.writer.Release(before.writes)
	err := s.run(ctx, c, &batch)
	if s.more = err != nil || batch.IsFull(); err == nil {
		s.most = min(2*s.most, largestBatch)
		if batch.Kept > 0 {
			return s.passOver(batch.After, errKept)
		} else if s.stuck {
			s.after = batch.After
		}
		return nil
	}
	if undoErr := c.undoTo(before); undoErr != nil || batch.Taken == 0 || isRefusal(err) || ctx.Err() != nil || errors.Is(err, sqlerr.ErrClosed) {
		return errors.Join(err, undoErr)
	}
	if s.most = max(1, batch.Taken/2); batch.Taken == 1 {
		return s.passOver(batch.After, err)
	}
	return nil
}

func (s *sweep) passOver(key []byte, why error) error {
	s.after, s.stuck = key, true
	return stuckError{fmt.Errorf("an expired row of %s cannot be removed: %w", s.name, why)}
}

func (s *sweep) run(ctx context.Context, c *Conn, batch *executor.Batch) (err error) {
	defer sqlerr.Catch(&err)
	view := c.tx.writer.View()
	defer view.Close()
	env := executor.Env{Reader: view, Tx: c.tx.writer}
	if err := c.complete(&env); err != nil {
		return err
	}
	if s.program == nil {
		in := c.plannerInput(env.Schema)
		in.Schema, in.NoForeignKeys = env.Schema.For(s.table.Owner), false
		planned, err := s.plan(in)
		if err != nil {
			return err
		}
		s.program = executor.NewProgram(planned)
	}
	c.state.Batch = batch
	defer func() { c.state.Batch = nil }()
	run := s.program.Start(ctx, env)
	defer run.Close()
	if err := run.Err(); err != nil || !c.tx.lone {
		return err
	}
	return c.verifyDeferred(ctx) // now, while the batch can still be told from others
}

// PlanExpiry implements executor.ExpiryPlanner.
func (c *Conn) PlanExpiry(schema *catalog.Schema, table *catalog.Table) (*plan.Expiry, error) {
	return planner.BuildExpiry(c.plannerInput(schema), table)
}
