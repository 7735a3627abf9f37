package executor

import (
	"context"
	"sync"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// A worker reads one part after another for a parallelScan, each on a goroutine of its own. It has its own
// machine, with its own copy of the scan and its condition. Between start and wait, nobody else touches it.
type worker struct {
	m         machine
	scan      scan
	numbering *numbering // nil unless the rows are to be grouped
	fork      kv.Snapshot
	running   sync.WaitGroup

	// The buffer has the wanted columns of each row in turn. Where an earlier row has the same number, and so has
	// already found the group, it has only stepColumns: those that the aggregate's calls read.
	stepColumns []int
	rows        int
	values      []value.Value
	text        textArena
	groups      []int16 // the number of each row's group, or none

	rest kv.Range // the end of the part that it has not read, for the scan to read itself
	err  error    // if there is one, rest is the whole part
}

func newWorker(ctx context.Context, of *scan) *worker {
	w, outer := &worker{}, of.m
	w.m.init(len(outer.values))
	copy(w.m.values, outer.values) // the condition may read an outer query's row
	// A self-contained expression reads nothing of the session, so an empty one will do.
	w.m.reset(ctx, Env{
		Session: &Session{}, Args: outer.Args, MemoryLimit: outer.MemoryLimit,
		Closing: outer.Closing, Cancelled: outer.Cancelled, Cores: outer.Cores,
	})
	w.m.now = outer.funcs.Now()

	c, s := &compiler{m: &w.m}, &w.scan
	*s = scan{plan: of.plan, drained: true, selection: c.newSelection(of.index, of.first, of.offered)}
	s.m = &w.m
	if of.terms != nil {
		s.where(c, of.terms)
	}
	var reads []plan.Slot
	for _, position := range of.columns {
		reads = append(reads, of.first+plan.Slot(position))
	}
	s.lendOnly(reads)
	s.bind()
	if of.hint != nil {
		w.numbering = c.newNumbering(of.hint.keys)
		w.stepColumns = s.among(func(slot plan.Slot) bool { return of.hint.stepReads[slot] })
	}
	return w
}

// start begins to fill the buffer with about so many bytes at most. reader reads fork, which the worker takes over.
func (w *worker) start(fork kv.Snapshot, reader layout.Reader, part kv.Range, size int) {
	w.fork, w.rest, w.rows = fork, part, 0
	w.values, w.groups = w.values[:0], w.groups[:0]
	if w.text.reset(); w.numbering != nil {
		w.numbering.reset()
	}
	w.m.Cores.workers.Add(1)
	w.running.Go(func() {
		defer w.m.Cores.workers.Add(-1)
		if w.err = w.fill(reader, size); w.err != nil {
			w.rest, w.rows = part, 0
		}
	})
}

// wait returns once the buffer is filled. Closing the fork adds the keys that were read to the statement's count.
func (w *worker) wait() {
	w.running.Wait()
	w.fork.Close()
}

func (w *worker) fill(reader layout.Reader, size int) (err error) {
	defer sqlerr.Catch(&err)
	s := &w.scan
	s.cursor = reader.Scan(w.rest, s.plan.Reverse)
	defer s.close()
	for w.m.tick() {
		switch {
		case len(s.unread) > 0:
			if s.nextInBatch() {
				w.addRow()
			}
		case w.size() >= size:
			w.rest = s.index.Beyond(w.rest, s.newest, s.plan.Reverse)
			return nil
		default:
			if s.readBatch(); s.cursor == nil {
				w.rest = kv.Range{}
				return w.m.err
			}
		}
	}
	return w.m.err
}

// addRow copies the row in the slots to the buffer.
func (w *worker) addRow() {
	s := &w.scan
	columns := s.columns
	if w.numbering != nil {
		earlier := w.numbering.count
		number := w.numbering.number()
		if w.groups = append(w.groups, int16(number)); number != none && number < earlier {
			columns = w.stepColumns
		}
	}
	for _, position := range columns {
		v := &s.row[position]
		if v.Len() > 0 {
			w.text.keep(v)
		}
		w.values = append(w.values, *v)
	}
	w.rows++
}

// size returns roughly the bytes in the buffer.
func (w *worker) size() int {
	size := len(w.values)*value.Null.Size() + w.text.size + 2*len(w.groups)
	if w.numbering != nil {
		size += w.numbering.text.size
	}
	return size
}
