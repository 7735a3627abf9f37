// Package executor runs plans, and keeps every index in step with its table.
//
// A plan is compiled (compiler.go) into a tree of operators, which pull rows from each other one at a time
// (operator.go). They share a machine (machine.go), which holds the slots and the first error. Compiled
// trees are pooled, so running a statement again compiles nothing.
//
// Given the plan of UPDATE users SET name = 'bo' WHERE id = 7, it reads the row (7, 'ann') and makes three
// writes in the caller's transaction:
//
//	put     users    7         'bo'
//	delete  by_name  'ann', 7
//	put     by_name  'bo', 7
//
// A statement reads the state from before it began, so it never meets its own writes. Every change of a
// row goes through one function (writer.go). The executor does not undo a failed statement: the caller
// does, as [Run.Resolution] says.
//
// This package is internal to Sett and may change.
package executor

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// Env is what one run of a plan works on.
type Env struct {
	// Reader does not change while the statement runs, so the statement never
	// meets its own writes. Tx takes those, and is nil for a query.
	Reader  kv.Reader
	Tx      kv.Tx
	Catalog *catalog.Catalog
	Schema  *catalog.Schema
	Session *Session
	Args    []value.Value
	// Time is the transaction's, in Unix milliseconds, and decides which rows have expired.
	Time int64
	// Clock gives what SQL calls now.
	Clock clock.Clock
	// Functions has the program's collations.
	Functions *function.Set
	// MemoryLimit bounds, in bytes, what sorts, hash tables and queues hold at once.
	MemoryLimit int64
	// Closing stops the run when it is closed.
	Closing <-chan struct{}
	// Cancelled, unless it is nil, stops the run when it is set.
	Cancelled *atomic.Bool
	// Cores is shared by all runs on one store. If it is nil, the run uses one core.
	Cores *Cores
}

// A Program is a plan ready to run, from many goroutines at once.
type Program struct {
	plan *plan.Plan
	root plan.Node
	idle sync.Pool // of *Run, which are compiled once and used many times
	// wait runs the plan.Wait of a blocking pop, and is nil for any other plan.
	wait *Program
}

// NewProgram wraps a plan.
func NewProgram(planned *plan.Plan) *Program {
	p := newProgram(planned, planned.Root)
	if wait := waitOf(planned); wait != nil {
		p.wait = newProgram(planned, wait.Root)
	}
	return p
}

func newProgram(planned *plan.Plan, root plan.Node) *Program {
	p := &Program{plan: planned, root: root}
	p.idle.New = func() any { return newRun(p, nil) }
	return p
}

// A Run is one execution of a program. It must be closed, and not used after that.
type Run struct {
	machine
	program *Program
	root    operator
	slots   []plan.Slot // of the result
	// buffered holds the rows of a write, which has run to its end. It is nil in any other run.
	buffered *rowSorter
	// keptSorter serves as buffered in one run after another.
	keptSorter *rowSorter
	// working stays set after a panic, which leaves the operators unfit for another run.
	working bool
	// explaining says that the operators are inside traces, so the run is not used again either.
	explaining bool
}

func newRun(p *Program, tracing *trace) *Run {
	r := &Run{program: p, explaining: tracing != nil}
	r.init(p.plan.Slots)
	c := compiler{m: &r.machine, tracing: tracing, naive: p.plan.Naive, drained: true}
	r.root = c.compile(p.root)
	for _, column := range p.plan.Columns {
		r.slots = append(r.slots, column.Slot)
	}
	return r
}

// Start begins a run. A query does its work as its rows are asked for. A write
// has done all of its work when Start returns, and no longer needs env.
func (p *Program) Start(ctx context.Context, env Env) *Run {
	r := p.idle.Get().(*Run)
	r.start(ctx, &env)
	return r
}

func (r *Run) start(ctx context.Context, env *Env) {
	r.working = true
	defer func() {
		if r.working {
			r.Close() // the caller never gets the run
		}
	}()
	r.reset(ctx, *env)
	r.work(ctx)
	r.working = false
}

func (r *Run) work(ctx context.Context) {
	r.root.open()
	if r.Tx == nil {
		return
	}
	r.Cores.noteWrite()
	if len(r.slots) > 0 {
		if r.keptSorter == nil {
			r.keptSorter = r.newRowSorter(r.slots)
		}
		r.buffered = r.keptSorter
	}
	for r.root.next() {
		if r.buffered != nil {
			r.buffered.add(nil)
		}
	}
	r.root.close()
	r.finishWrites()
	if r.buffered != nil {
		r.buffered.finish()
		r.ctx, r.Closing, r.Cancelled = context.WithoutCancel(ctx), nil, nil // what a write has done is reported whole
	}
}

// Next moves to the next row. After false, check Err.
func (r *Run) Next() bool {
	r.working = true
	more := r.advance()
	r.working = false
	return more
}

func (r *Run) advance() bool {
	switch {
	case r.err != nil:
		return false
	case r.buffered != nil:
		return r.buffered.next()
	default:
		return r.Tx == nil && r.root.next() && r.err == nil
	}
}

// Column returns the i-th value of the current row.
func (r *Run) Column(i int) value.Value { return r.values[r.slots[i]] }

// Err returns what stopped the run.
func (r *Run) Err() error { return r.err }

// Resolution says what a failed write asks of its transaction: FAIL keeps the
// statement's earlier rows, ROLLBACK undoes the transaction, and anything else the statement.
func (r *Run) Resolution() catalog.ConflictAction { return r.resolution }

// RowsAffected counts the rows that a write itself inserted, updated or deleted,
// or is the count that a sorted-set command has replied with.
func (r *Run) RowsAffected() int64 { return r.affected }

// Close frees what the run holds.
func (r *Run) Close() {
	r.root.close()
	if r.buffered != nil {
		r.buffered.close()
		r.buffered = nil
	}
	r.release()
	if !r.explaining && !r.working {
		r.program.idle.Put(r)
	}
}
