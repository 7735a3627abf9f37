package engine

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

var ownProcess = os.Getpid()

// process is the id of the process that the DB's sessions work for.
func (db *DB) process() int {
	if db.guest != nil {
		return db.guest.Process
	}
	return ownProcess
}

// Report implements executor.Reports.
func (c *Conn) Report(ctx context.Context, view *plan.EngineView) ([][]value.Value, error) {
	switch view {
	case plan.Activity:
		return c.reportActivity(), nil
	case plan.Nodes:
		return c.db.engine.reportNodes(ctx)
	}
	return c.db.engine.reportStatements(), nil
}

// reportNodes has no rows outside a cluster.
func (e *engine) reportNodes(ctx context.Context) (rows [][]value.Value, _ error) {
	if e.cluster == nil {
		return nil, nil
	}
	members, err := e.cluster.node.Members(ctx)
	slices.SortStableFunc(members, func(a, b Member) int { return strings.Compare(a.Address, b.Address) })
	for _, m := range members {
		role := "replica"
		if m.Primary {
			role = "primary"
		}
		rows = append(rows, []value.Value{value.Text(m.Address), value.Text(role), value.Int(int64(m.Position)), value.Int(int64(m.Lag)), value.Bool(m.Self)})
	}
	return rows, err
}

func (c *Conn) reportActivity() (rows [][]value.Value) {
	sessions, engines := c.db.engine.sessions(), c.db.engine.together()
	holder := engines[len(engines)-1].holder.Load()
	for _, other := range sessions {
		if row := other.describe(holder, c); row != nil {
			rows = append(rows, row)
		}
	}
	return rows
}

// describe returns the connection's row of sett_activity, or nil if it is of no interest. Any goroutine may call it.
func (c *Conn) describe(holder, asker *Conn) []value.Value {
	a := &c.activity
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.calls == 0 && a.tx == nil && (c.isBackground || c.db.closed.Load()) {
		return nil
	}
	now := clock.Elapsed()
	statement, age, txAge, turn, turnAge := value.Null, value.Null, value.Null, value.Null, value.Null
	if a.text != "" {
		statement, age = value.Text(excerpt(a.text)), seconds(now-a.began)
	}
	if a.tx != nil {
		txAge = seconds(now - a.txBegan)
	}
	if a.waitsFor == theTurn {
		turn, turnAge = value.Text("waits"), seconds(now-a.waitBegan)
	} else if c == holder {
		turn, turnAge = value.Text("holds"), seconds(now-a.turnTaken)
	}
	return []value.Value{
		value.Int(int64(c.owner)), value.Int(int64(c.db.process())), value.Text(a.state()), statement, age, txAge, turn, turnAge, value.Bool(c == asker),
	}
}

func (a *activity) state() string {
	switch {
	case a.waitsFor == theTurn:
		return "waiting"
	case a.waitsFor == aCommit:
		return "blocked"
	case a.calls > 0, a.tx == nil && a.hasRows.Load() && !a.cancelled.Load():
		return "running"
	case a.tx == nil && !a.hasRows.Load():
		return "idle"
	case a.cancelled.Load() || a.tx != nil && a.tx.cancelled.Load():
		return "cancelled"
	}
	return "idle in transaction"
}

func seconds(d time.Duration) value.Value { return value.Real(d.Seconds()) }

// reportStatements has one row for a text, though several scripts and caches may hold it.
func (e *engine) reportStatements() (rows [][]value.Value) {
	costs := map[string]cost{}
	count := func(text string, u *usage) bool {
		if total := u.total(); total.calls > 0 {
			text = strings.TrimSpace(text)
			costs[text] = costs[text].plus(total)
		}
		return true
	}
	for _, e := range e.together() {
		e.named.each(count)
		e.statements.each(count)
	}
	for _, c := range e.sessions() {
		if own := c.ownStatements.Load(); own != nil {
			own.each(count)
		}
	}
	for _, text := range slices.Sorted(maps.Keys(costs)) {
		total := costs[text]
		rows = append(rows, []value.Value{value.Text(text), value.Int(total.calls), seconds(total.time), seconds(total.waiting), value.Int(total.keysRead)})
	}
	return rows
}
