package mask

import (
	"context"
	"sort"

	"github.com/settdb/sett/kv"
)

// Over returns a reader without the keys that m hides. It is for m's space only. Its Direct hides nothing, and it
// has no Fork, since a mask need not be safe for another goroutine.
func Over(stored kv.Reader, m Mask) kv.Reader { return &reader{stored, m} }

type reader struct {
	kv.Reader
	mask Mask
}

func (*reader) Fork() kv.Snapshot { return nil }

func (r *reader) Get(key []byte) (value []byte, found bool, err error) {
	if value, found, err = r.Reader.Get(key); err != nil || !found {
		return nil, false, err
	}
	if hidden, _, err := r.mask.Hides(key, value); hidden || err != nil {
		return nil, false, err
	}
	return value, true, nil
}

func (r *reader) Scan(keys kv.Range, reverse bool) kv.Cursor {
	return r.newCursor(r.Reader.Scan(keys, reverse), keys, reverse)
}

// Count subtracts the hidden keys from the store's count, or walks the range if that is less work than finding them.
func (r *reader) Count(ctx context.Context, space []byte, keys kv.Range) (int64, error) {
	n, err := r.Reader.Count(ctx, space, keys)
	if err != nil || n == 0 {
		return 0, err
	}
	runs, listed, err := r.mask.Runs(keys, n)
	if err != nil {
		return 0, err
	}
	if !listed {
		c := r.Scan(keys, false)
		defer c.Close()
		return step(c, n), c.Err()
	}
	for _, run := range runs {
		hidden, err := r.size(ctx, space, run, keys)
		if err != nil {
			return 0, err
		}
		n -= hidden
	}
	return n, nil
}

// size counts the keys of a run that lie in a range which it meets.
func (r *reader) size(ctx context.Context, space []byte, run Run, keys kv.Range) (int64, error) {
	if run.Single {
		return 1, nil
	}
	return r.Reader.Count(ctx, space, run.Within(keys))
}

// step moves a cursor over so many keys, and returns how many there were.
func step(c kv.Cursor, most int64) (n int64) {
	for n < most && c.Next() {
		n++
	}
	return n
}

func (r *reader) ScanFrom(ctx context.Context, space []byte, keys kv.Range, reverse bool, skip int64) kv.Cursor {
	if keys.Empty() {
		return r.Scan(keys, reverse)
	}
	runs, listed, err := r.mask.Runs(keys, skip)
	if err == nil && listed {
		var hidden int64
		if hidden, err = r.hiddenBefore(ctx, space, keys, reverse, skip, runs); err == nil {
			return r.newCursor(r.Reader.ScanFrom(ctx, space, keys, reverse, max(skip, skip+hidden)), keys, reverse) // the sum may overflow
		}
	}
	c := r.newCursor(r.Reader.Scan(keys, reverse), keys, reverse)
	c.err = err
	step(c, skip)
	return c
}

// hiddenBefore counts the hidden keys that a scan passes before it has given skip keys. The number of
// visible keys before a run only grows from one run to the next, so a binary search finds the last such run.
func (r *reader) hiddenBefore(ctx context.Context, space []byte, keys kv.Range, reverse bool, skip int64, runs List) (_ int64, err error) {
	nth := func(i int) Run {
		if reverse {
			return runs[len(runs)-1-i]
		}
		return runs[i]
	}
	hidden := make([]int64, len(runs)+1) // before each run, and in all
	for i := range runs {
		n, err := r.size(ctx, space, nth(i), keys)
		if err != nil {
			return 0, err
		}
		hidden[i+1] = hidden[i] + n
	}
	passed := sort.Search(len(runs), func(i int) bool {
		before := kv.Range{Start: keys.Start, End: nth(i).Start}
		if reverse {
			before = kv.Range{Start: nth(i).End, End: keys.End}
		}
		var stored int64
		if err == nil && !before.Empty() {
			stored, err = r.Reader.Count(ctx, space, before)
		}
		return stored-hidden[i] > skip
	})
	return hidden[passed], err
}
