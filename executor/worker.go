package executor

import (
	"context"
	"slices"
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
	m       machine
	scan    scan
	keyer   keyer // nil unless the rows are to be grouped
	key     []byte
	fork    kv.Snapshot
	running sync.WaitGroup

	// The buffer has the wanted columns of each row in turn.
	rows    int
	values  []value.Value
	text    []byte  // which values borrow
	groups  []int32 // the group's number for each of the first rows
	numbers keyTable

	rest kv.Range // what it has left of the part
	err  error    // if there is one, it has left the whole part
}

func newWorker(ctx context.Context, of *scan) *worker {
	w, outer := &worker{}, of.m
	w.m.init(len(outer.values))
	copy(w.m.values, outer.values) // the condition may read an outer query's row
	session := &Session{LastInsertID: outer.Session.LastInsertID, Changes: outer.Session.Changes, TotalChanges: outer.Session.TotalChanges}
	w.m.reset(ctx, Env{Session: session, Args: outer.Args, MemoryLimit: outer.MemoryLimit, Closing: outer.Closing, Cores: outer.Cores})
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
		w.keyer = c.keyer(of.groupBy)
	}
	return w
}

// start begins to fill the buffer with about so many bytes at most. reader reads fork, which the worker takes over.
func (w *worker) start(fork kv.Snapshot, reader layout.Reader, part kv.Range, size int) {
	w.fork, w.rest, w.rows = fork, part, 0
	w.values, w.text, w.groups = w.values[:0], w.text[:0], w.groups[:0]
	w.numbers.clear()
	w.m.Cores.workers.Add(1)
	w.running.Go(func() {
		defer w.m.Cores.workers.Add(-1)
		if w.err = w.fill(reader, size); w.err != nil {
			w.rest, w.rows = part, 0
		}
	})
}

// wait returns once the buffer is filled, and adds the keys that were read to the statement's.
func (w *worker) wait() {
	w.running.Wait()
	w.fork.Close()
}

func (w *worker) fill(reader layout.Reader, size int) (err error) {
	defer sqlerr.Catch(&err)
	s := &w.scan
	s.cursor = reader.Scan(w.rest, s.plan.Reverse)
	defer s.close()
	rowSize, used := len(s.columns)*value.Null.Size(), 0
	for w.m.tick() {
		switch {
		case len(s.unread) > 0:
			if s.nextInBatch() {
				used += rowSize + w.addRow()
			}
		case used >= size:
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

// addRow copies the row in the slots to the buffer, and returns the bytes that it took besides its values.
func (w *worker) addRow() (size int) {
	// With more groups than this in a part, few rows would share a number.
	const mostGroups = 1024
	s := &w.scan
	if w.keyer != nil && w.numbers.len() < mostGroups {
		w.key = w.keyer(w.key[:0])
		number := w.numbers.find(w.key)
		if number == none {
			number = w.numbers.len()
			size += len(w.numbers.add(w.key)) + entryOverhead
		}
		w.groups, size = append(w.groups, int32(number)), size+4
	}
	for _, position := range s.columns {
		v := s.row[position]
		if v.Len() > cap(w.text)-len(w.text) {
			// Earlier values go on borrowing the old bytes, so those need no copy.
			w.text = slices.Grow([]byte(nil), max(v.Len(), 2*cap(w.text)))
		}
		w.text = v.CopyTo(w.text)
		w.values, size = append(w.values, v), size+v.Len()
	}
	w.rows++
	return size
}
