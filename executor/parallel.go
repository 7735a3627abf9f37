package executor

import (
	"context"
	"slices"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/mask"
)

// This file spreads a long scan over several cores.
//
// Most of a scan's time goes on reading entries, testing them and decoding those that pass, and any core can
// do that for any part of the range. What happens to the rows afterwards depends on their order: a sum of
// reals rounds differently in another, and a statement reports its first error. So once a range has proved
// long, the rest is cut into parts. A worker (worker.go) reads a part into a buffer, and the scan gives the rows of the
// buffers part after part. The operators above see the same rows in the same order as without workers.
//
// For SELECT status, sum(total) ... WHERE total > 500 GROUP BY status, a worker tests total, decodes the two
// columns, and numbers the statuses of its part. The statement's own goroutine is left to add each total to its group.
//
// The scan can always read a part itself, and that is the answer to every difficulty: when other statements need
// the cores, when memory is short, for the rest of a part that has filled its buffer, and for a part in which
// a worker met an error. In that last case the scan meets the error again, at the right moment. A worker
// never waits, so it ends by itself, and closing the scan waits for that.

const (
	// longRange is the number of entries after which a scan considers workers. Starting them costs as much as reading a few hundred.
	longRange = 4096
	// A worker's buffer holds between these numbers of bytes, as the memory limit allows.
	smallestBuffer, largestBuffer = 256 << 10, 4 << 20
)

// A parallelScan gives the rows of the rest of one range.
type parallelScan struct {
	scan   *scan
	writes writeWatch
	ctx    context.Context // of the workers
	cancel context.CancelFunc

	hidden mask.List // the entries that workers must leave out

	parts   []kv.Range // that nobody has begun, in reading order
	busy    []*worker  // with the parts before those, in order
	idle    []*worker
	current *worker // whose rows are being given, or nil
	given   int     // of those rows
	read    int     // of their values
}

// divide hands the rest of the cursor's range to workers, and reports true, if it has just proved long enough.
func (s *scan) divide() bool {
	if s.taken < longRange || !s.divisible || s.parallel != nil || s.m.Cores == nil || s.triedDividing {
		return false
	}
	s.triedDividing = true
	fork := s.m.Reader.Fork() // only to learn whether other goroutines can read this state
	if fork == nil {
		return false
	}
	fork.Close()
	parts := s.ranges.reader(s.m.Reader).Divide(s.index.Beyond(s.keys, s.newest, s.plan.Reverse))
	if len(parts) < 2 {
		return false
	}
	hidden, listed := s.listHidden()
	if !listed {
		return false
	}
	if s.plan.Reverse {
		slices.Reverse(parts)
	}
	s.endLoan()
	s.closeCursor()
	s.parallel = &parallelScan{scan: s, writes: s.m.Cores.watchWrites(), parts: parts, hidden: hidden}
	s.parallel.ctx, s.parallel.cancel = context.WithCancel(s.m.ctx)
	return true
}

// listHidden returns the index's hidden entries in a form that workers can share, unless they are too many.
func (s *scan) listHidden() (_ mask.List, listed bool) {
	if s.ranges.masker == nil {
		return nil, true
	}
	hidden := s.ranges.masker(s.m.Reader)
	if hidden == nil {
		return nil, true
	}
	runs, listed, err := hidden.Runs(s.index.Extent(), longRange)
	return runs, s.m.check(err) && listed
}

// nextRow puts the next row of the current buffer in the slots, if there is one.
func (p *parallelScan) nextRow() bool {
	w, s := p.current, p.scan
	if w == nil || p.given == w.rows {
		return false
	}
	columns := s.columns
	if s.hint != nil {
		if s.hint.number = int(w.groups[p.given]); s.hint.number != none && s.hint.groups[s.hint.number] != nil {
			columns = w.stepColumns
		}
	}
	values := w.values[p.read:]
	for i, position := range columns {
		s.row[position] = values[i]
	}
	if s.onLoan = s.lends; !s.lends {
		s.decoder.Own(s.row)
	}
	p.read += len(columns)
	p.given++
	return true
}

// nextPart moves on to another buffer, or gives the scan a cursor, or else ends the range.
func (p *parallelScan) nextPart() {
	s := p.scan
	s.endLoan()
	if w := p.current; w != nil {
		if !isEmpty(w.rest) {
			p.readInPlace(w.rest)
			w.rest = kv.Range{}
			return
		}
		// If the scan did not meet the worker's error, then it was a passing fault of the store, or a panic.
		if p.current, p.idle = nil, append(p.idle, w); !s.m.check(w.err) {
			return
		}
	}
	switch p.startWorkers(); {
	case len(p.busy) > 0:
		p.current, p.given, p.read = p.busy[0], 0, 0
		p.busy = slices.Delete(p.busy, 0, 1)
		if p.current.wait(); s.hint != nil {
			s.hint.groups = append(s.hint.groups[:0], make([]*group, p.current.numbering.count)...)
		}
	case len(p.parts) > 0:
		p.readInPlace(p.parts[0])
		p.parts = p.parts[1:]
	default:
		p.close()
	}
}

// readInPlace has the scan read some keys itself, with no worker.
func (p *parallelScan) readInPlace(keys kv.Range) {
	s := p.scan
	s.cursor = s.ranges.reader(s.m.Reader).Scan(keys, s.plan.Reverse)
}

// startWorkers begins as many parts as the cores and the memory allow.
//
// The buffers together take about an eighth of the memory limit, and are filled only while the statement has
// used less than half. They are in no account, since they must not make a statement fail that would succeed without them.
func (p *parallelScan) startWorkers() {
	m := p.scan.m
	most, budget := int64(p.writes.mostWorkers()), m.MemoryLimit/8
	workers := min(most, budget/smallestBuffer)
	if workers < 2 || m.memory > m.MemoryLimit/2 {
		return
	}
	for int64(len(p.busy)) < workers && len(p.parts) > 0 && m.Cores.workers.Load() < most {
		fork := m.Reader.Fork()
		if fork == nil {
			return
		}
		var w *worker
		if last := len(p.idle) - 1; last >= 0 {
			w, p.idle = p.idle[last], p.idle[:last]
		} else {
			w = newWorker(p.ctx, p.scan)
		}
		var visible kv.Reader = fork
		if len(p.hidden) > 0 {
			visible = mask.Over(fork, p.hidden)
		}
		w.start(fork, p.scan.index.Reader(visible, p.scan.ranges.partitions), p.parts[0], int(min(budget/workers, largestBuffer)))
		p.busy, p.parts = append(p.busy, w), p.parts[1:]
	}
}

func (p *parallelScan) close() {
	p.cancel()
	for _, w := range p.busy {
		w.wait()
	}
	p.scan.parallel = nil
}
