package local

import (
	"cmp"
	"fmt"
	"iter"
	"math"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/logrec"
)

// Checkpoint has to keep later loads from its snapshot, since they write at timestamps that it reads. It
// could meet them in two places. It does not use the cache, and the next load starts a memtable that it lacks.
func (l *commitLog) Checkpoint() (kv.Snapshot, commitlog.Position, error) {
	l.storing.Lock()
	state, end := l.current()
	opened, err := l.store.Snapshot()
	l.sealDue = true
	l.storing.Unlock()
	if err != nil {
		return nil, commitlog.Position{}, err
	}
	if err = l.sync(); err == nil && !state.Started {
		err = errNoLog
	}
	if err != nil {
		opened.Close()
		return nil, commitlog.Position{}, err
	}
	opened.(snapshot).direct = true
	return opened, end.Position, nil
}

// sync covers every waived write, those of loads too.
func (l *commitLog) sync() error { return l.store.tree.Sync(math.MaxUint64) }

// Read takes the entries from the tree a batch at a time. In between it holds nothing, so a slow caller keeps no file and no Close waiting.
func (l *commitLog) Read(after uint64) iter.Seq2[commitlog.Entry, error] {
	return func(yield func(commitlog.Entry, error) bool) {
		state, end := l.current()
		r := logReader{log: l, next: logrec.Place{Generation: state.Generation, Number: after + 1}, last: end.Number}
		err := cmp.Or(l.sync(), r.checkKept(after))
		for err == nil && after < r.last {
			err = l.store.withTree(r.readBatch)
			if trimmed := r.checkKept(after); err != nil && trimmed != nil {
				err = trimmed
			}
			for i := 0; err == nil && i < len(r.batch); i++ {
				if !yield(r.batch[i], nil) {
					return
				}
			}
			after = r.next.Number - 1
		}
		if err != nil {
			yield(commitlog.Entry{}, err)
		}
	}
}

type logReader struct {
	log   *commitLog
	next  logrec.Place
	last  uint64       // the commit to end with
	tail  *logrec.Tail // of what it has read; nil at first
	batch []commitlog.Entry
	size  int // of the batch
}

func (r *logReader) checkKept(after uint64) error {
	switch state, _ := r.log.current(); {
	case !state.Started:
		return fmt.Errorf("%w: %w", kv.ErrTrimmed, errNoLog)
	case state.Generation != r.next.Generation:
		return fmt.Errorf("%w: it has been started anew", kv.ErrTrimmed)
	case state.Trimmed.Number > after:
		return fmt.Errorf("%w: commit %d was asked for, and it starts after %d", kv.ErrTrimmed, after+1, state.Trimmed.Number)
	}
	return nil
}

const readBatchSize = 1 << 20

func (r *logReader) readBatch() error {
	files := r.log.store.tree.Files()
	defer files.Release()
	r.batch, r.size = r.batch[:0], 0
	for item, err := range logrec.Commits(files, r.next) {
		if err != nil {
			return err
		}
		if item.Gap {
			r.log.noteGap(r.next)
			return fmt.Errorf("%w: commit %d was too large to keep", kv.ErrTrimmed, item.Number)
		}
		for r.parts() < item.Part {
			part, err := logrec.Part(files, r.next, r.parts())
			if err == nil {
				err = r.add(part.Entry)
			}
			if err != nil || r.size >= readBatchSize {
				return err
			}
		}
		if err := r.add(item.Entry); err != nil {
			return err
		}
		if r.next.Number++; r.next.Number > r.last || r.size >= readBatchSize {
			break
		}
	}
	return nil
}

func (r *logReader) parts() uint32 {
	if r.tail == nil {
		return 0
	}
	return r.tail.Parts
}

func (r *logReader) add(e commitlog.Entry) error {
	if r.tail == nil {
		r.tail = new(logrec.TailBefore(e))
	}
	if err := r.tail.Check(e); err != nil {
		return fmt.Errorf("%w: %w", sqlerr.ErrCorrupt, err)
	}
	r.tail.Add(e)
	r.batch, r.size = append(r.batch, e), r.size+len(e.Writes)+logrec.EntryOverhead
	return nil
}
