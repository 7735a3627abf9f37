package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/logrec"
	"github.com/settdb/sett/kv/local/lsm"
)

// A trim has two steps. It moves the state's Trimmed, which is all that readers go by. Then a sweep deletes the records
// below that, a batch at a time, and stores how far it has come. So no search ever crosses records that are deleted.

const (
	// trimStep is how far below its limit the store trims the log, so that it need not at every commit.
	trimStep = 1 << 20
	// leastWorthDropping is the smallest log that the store gives up to make room on the disk.
	leastWorthDropping = 1 << 20
)

func limitOf(state logrec.State) int64 { return cmp.Or(state.Limit, kv.DefaultLogLimit) }

func (l *commitLog) Limit(bytes int64) error {
	if bytes < 0 {
		return fmt.Errorf("the commit log's limit (%d) must not be negative", bytes)
	}
	if err := l.revise(func(state *logrec.State, _ logrec.Mark) error { state.Limit = bytes; return nil }); err != nil {
		return err
	}
	return l.trimToLimit()
}

func (l *commitLog) Trim(through uint64) error {
	return l.trim(func(state logrec.State, end logrec.Mark) (logrec.Mark, error) {
		return l.find(state, end, through, math.MaxInt64)
	})
}

// isOverdue needs the store's mu.
func (l *commitLog) isOverdue() bool {
	return l.gap > l.state.Trimmed.Number || l.end.Offset-l.state.Trimmed.Offset > limitOf(l.state)
}

// noteGap is for one that a crash has made the store forget. The next commit trims through it.
func (l *commitLog) noteGap(at logrec.Place) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if at.Generation == l.state.Generation {
		l.gap = max(l.gap, at.Number)
	}
}

// keepWithinLimit is for writers, once they hold no lock.
func (l *commitLog) keepWithinLimit() {
	if l.overdue.Load() {
		l.report(l.trimToLimit())
	}
}

func (l *commitLog) trimToLimit() error {
	return l.trim(func(state logrec.State, end logrec.Mark) (_ logrec.Mark, err error) {
		l.store.mu.Lock()
		gap := l.gap
		l.store.mu.Unlock()
		limit := limitOf(state)
		if state.Trimmed, err = l.find(state, end, gap, math.MaxInt64); err != nil || end.Offset-state.Trimmed.Offset <= limit {
			return state.Trimmed, err
		}
		offset := end.Offset - limit + min(limit/8, trimStep)
		return l.find(state, end, math.MaxUint64, offset)
	})
}

// find returns the end of the first commit that reaches a number or an offset, but nothing outside the log.
func (l *commitLog) find(state logrec.State, end logrec.Mark, number uint64, offset int64) (logrec.Mark, error) {
	from := state.Kept()
	switch {
	case number <= state.Trimmed.Number:
		return state.Trimmed, nil
	case number < end.Number:
		from.Number = number
	case offset >= end.Offset:
		return end, nil
	}
	files := l.store.tree.Files()
	defer files.Release()
	for item, err := range logrec.Commits(files, from) {
		if err != nil || item.Number >= number || item.Offset >= offset {
			return item.Mark(), err
		}
	}
	return end, nil
}

func (l *commitLog) trim(choose func(logrec.State, logrec.Mark) (logrec.Mark, error)) error {
	err := l.revise(func(state *logrec.State, end logrec.Mark) (err error) {
		state.Trimmed, err = choose(*state, end)
		return err
	})
	if err != nil {
		return err
	}
	return l.sweep()
}

// revise durably changes the state, and sweeps one batch in the same write.
func (l *commitLog) revise(change func(state *logrec.State, end logrec.Mark) error) error {
	s := l.store
	return s.withTree(func() error {
		l.trimming.Lock()
		defer l.trimming.Unlock()
		before, end := l.current()
		state := before
		if err := change(&state, end); err != nil || state == before && state.IsSwept() {
			return err
		}
		ts, sweep := l.timestamp(), l.sweepOf(state.Swept, state.Kept())
		// The state comes first, and again last, since a crash may keep only the first records.
		records := append([]lsm.Entry{state.Record(ts)}, sweep.Deletions...)
		state.Swept = sweep.Next
		// Readers learn first too: one that finds a record missing must find it trimmed.
		l.setState(state)
		if err := l.amend(append(records, state.Record(ts))...); err != nil {
			l.setState(before)
			return err
		}
		s.noteSwept(sweep.Bytes)
		return nil
	})
}

func (l *commitLog) setState(state logrec.State) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.state = state
	l.overdue.Store(l.isOverdue())
}

// sweep deletes all that is trimmed.
func (l *commitLog) sweep() error {
	for state, _ := l.current(); !state.IsSwept(); state, _ = l.current() {
		if err := cmp.Or(l.store.tree.Pace(context.Background()), l.revise(func(*logrec.State, logrec.Mark) error { return nil })); err != nil {
			return err
		}
	}
	return nil
}

func (l *commitLog) sweepOf(from, to logrec.Place) logrec.Sweep {
	files := l.store.tree.Files()
	defer files.Release()
	return logrec.SweepOf(files, from, to, l.store.tree.Sealed())
}

// sweepParts deletes those of the commit after the log's end. The caller holds order, and keeps the tree open.
func (l *commitLog) sweepParts(number uint64) error {
	state, _ := l.current()
	at := logrec.Place{Generation: state.Generation, Number: number}
	for {
		sweep := l.sweepOf(at, logrec.Place{Generation: at.Generation, Number: number + 1})
		if len(sweep.Deletions) == 0 {
			return nil
		}
		if err := l.amend(sweep.Deletions...); err != nil {
			return err
		}
		l.store.noteSwept(sweep.Bytes)
	}
}

// tidy finishes, as the store opens, what a crash has cut short.
func (l *commitLog) tidy() {
	if l.started.Load() {
		l.report(l.sweepParts(l.tail.End.Number + 1))
	}
	l.keepWithinLimit()
	l.report(l.sweep())
}

// report hears of a failure that only leaves records for a later sweep.
func (l *commitLog) report(err error) {
	if err != nil && !errors.Is(err, sqlerr.ErrClosed) && !errors.Is(err, sqlerr.ErrFull) {
		l.store.logger.Error("trimming the commit log failed", "error", err)
	}
}

// dropFor gives up the log if its bytes are all that keeps a refused demand off the disk, and reports whether a vacuum
// should follow. That leaves a gap in the archive for good, so no other shortage is a reason for it.
func (l *commitLog) dropFor(demand lsm.Demand) bool {
	s := l.store
	if state, _ := l.current(); state.Generation == 0 {
		return false
	}
	l.order.Lock()
	defer l.order.Unlock()
	swept := s.sampledGarbage().swept
	if swept >= leastWorthDropping && s.tree.FitsOnlyWithout(demand, swept) {
		return true
	}
	kept := l.Span().Bytes
	if !l.tail.Dropped {
		kept += l.tail.Unfinished()
	}
	if kept < leastWorthDropping || !s.tree.FitsOnlyWithout(demand, swept+kept) {
		return false
	}
	s.logger.Warn("the disk is nearly full, so the commit log is dropped to make room", "bytes", kept)
	l.dropParts()
	l.report(l.Trim(math.MaxUint64))
	return true
}
