package local

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/settdb/sett/kv"
)

// maxWalk is the longest skip that is cheaper to walk than to look up.
const maxWalk = 32

func (r *reader) Count(ctx context.Context, space []byte, keys kv.Range) (int64, error) {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	k, keys, err := r.ranker(ctx, space, keys)
	if err != nil || keys.Empty() {
		return 0, err
	}
	first, err := k.bucketOf(keys.Start)
	if err != nil {
		return 0, err
	} else if reaches(first, keys.End) {
		return k.walk(keys)
	}
	low, err := k.rankIn(first, keys.Start)
	if err != nil {
		return 0, err
	}
	high, err := k.rank(keys.End)
	if err != nil {
		return 0, err
	}
	return high - low, nil
}

func (r *reader) ScanFrom(ctx context.Context, space []byte, keys kv.Range, reverse bool, skip int64) kv.Cursor {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	k, keys, err := r.ranker(ctx, space, keys)
	if err == nil && skip > maxWalk && !keys.Empty() {
		keys, skip, err = k.narrow(keys, reverse, skip)
	}
	if err != nil {
		return r.stoppedCursor(err)
	}
	c := r.scan(keys, reverse)
	c.skip(skip)
	return c
}

// A ranker turns keys into positions and back, for one call on one space.
type ranker struct {
	ctx    context.Context
	reader *reader
	space  []byte
	counts *buckets
}

// ranker also returns the part of keys that lies in the space.
func (r *reader) ranker(ctx context.Context, space []byte, keys kv.Range) (ranker, kv.Range, error) {
	whole := kv.PrefixRange(space)
	if err := cmp.Or(r.usable(), kv.CheckFirstByte(space), checkRange(keys)); err != nil {
		return ranker{}, keys, err
	}
	if whole.End == nil {
		return ranker{}, keys, errors.New("a space must hold a byte other than 0xff")
	}
	counts, err := r.countsOf(ctx, space)
	return ranker{ctx: ctx, reader: r, space: space, counts: counts}, keys.Within(whole), err
}

func (k *ranker) bucketOf(key []byte) (bucket, error) {
	return k.find(func() bucket { return k.counts.Floor(key) })
}

// reaches reports whether a bucket goes on to the end of a range of the space's keys.
func reaches(b bucket, end []byte) bool { return b.Next == nil || bytes.Compare(end, b.Next) <= 0 }

// rank returns the number of the space's keys below key.
func (k *ranker) rank(key []byte) (int64, error) {
	if !bytes.HasPrefix(key, k.space) {
		return k.counts.Sum(), nil
	}
	b, err := k.bucketOf(key)
	if err != nil {
		return 0, err
	}
	return k.rankIn(b, key)
}

// rankIn is rank for a key whose bucket is known. It walks to the nearer edge of that.
func (k *ranker) rankIn(b bucket, key []byte) (int64, error) {
	edges := rangeOf(b, k.space)
	if nearerToEnd(edges, key) {
		n, err := k.walk(kv.Range{Start: key, End: edges.End})
		return b.Before + b.Weight - n, err
	}
	n, err := k.walk(kv.Range{Start: edges.Start, End: key})
	return b.Before + n, err
}

// walk counts the keys of a short range.
func (k *ranker) walk(keys kv.Range) (int64, error) {
	r := k.reader
	if r.buffered() || r.handle.backgroundSpill != nil {
		c := r.scan(keys, false)
		n := c.skip(math.MaxInt64)
		return n, c.err
	}
	var c leafCursor
	c.open(r, keys, false)
	defer c.close()
	n := c.skip(math.MaxInt64)
	return n, c.err
}

// narrow trades most of skip for a range that starts at the bucket of the first key wanted.
func (k *ranker) narrow(keys kv.Range, reverse bool, skip int64) (kv.Range, int64, error) {
	if skip >= k.counts.Sum() {
		return kv.Range{}, 0, nil
	}
	if first, err := k.bucketOf(keys.Start); err != nil || reaches(first, keys.End) {
		return keys, skip, err
	}
	from, offset := keys.Start, skip
	if reverse {
		from, offset = keys.End, -skip-1
	}
	position, err := k.rank(from)
	if position += offset; err != nil || position < 0 || position >= k.counts.Sum() {
		return kv.Range{}, 0, err
	}
	b, err := k.find(func() bucket { return k.counts.Nth(position) })
	if err != nil {
		return kv.Range{}, 0, err
	}
	switch edges := rangeOf(b, k.space); {
	case reverse && bytes.Compare(edges.End, keys.End) < 0:
		keys.End, skip = edges.End, b.Before+b.Weight-1-position
	case !reverse && bytes.Compare(edges.Start, keys.Start) > 0:
		keys.Start, skip = edges.Start, position-b.Before
	}
	return keys, skip, nil
}

// find looks up a bucket. Writers keep buckets small, but one that was carried here
// from another state may be overfull, and is cut first.
func (k *ranker) find(lookUp func() bucket) (bucket, error) {
	b := lookUp()
	if !overfull(b) {
		return b, nil
	}
	r := k.reader
	counts, err := r.cut(k.ctx, k.counts, k.space, rangeOf(b, k.space))
	if err != nil {
		return bucket{}, err
	}
	k.counts = counts
	r.keep(k.space, counts)
	if r.ts == r.stage.start {
		r.handle.shareCounts(k.space, datedCounts{counts, r.ts})
	}
	return lookUp(), nil
}
