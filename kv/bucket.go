package kv

import (
	"bytes"
	"context"
)

// buckets cut a space into ranges. An entry's key is where a range starts, and its
// weight is the number of keys in it. The first starts at the space's prefix.
type (
	buckets = tree[struct{}]
	bucket  = place[struct{}]
)

// fill is the number of keys that a new bucket gets. It grows with the bucket's own
// size in memory, which so stays under two bytes a key.
func fill(start string) int {
	const overhead, most = 56, 512
	return min((overhead+len(start))*2/3, most)
}

func overfull(b bucket) bool { return int(b.at.weight) > 2*fill(b.at.key) }

func underfull(b bucket) bool { return int(b.at.weight) < fill(b.at.key)*4/5 }

func rangeOf(b bucket, space []byte) Range {
	if b.next == nil {
		return Range{Start: []byte(b.at.key), End: PrefixEnd(space)}
	}
	return Range{Start: []byte(b.at.key), End: []byte(b.next.key)}
}

// replay applies writes to the counts, or takes them back if sign is negative.
// It also returns where the buckets that changed start.
func replay(counts *buckets, space []byte, sign int, batches ...[]write) (_ *buckets, changed []string) {
	deltas := map[*buckets]int{}
	var touched []*buckets
	for _, batch := range batches {
		for _, w := range batch {
			if !bytes.HasPrefix(w.key(), space) {
				continue
			}
			at := counts.floor(w.key()).at
			if _, seen := deltas[at]; !seen {
				touched = append(touched, at)
			}
			deltas[at] += sign * int(w.delta)
		}
	}
	for _, at := range touched {
		counts = counts.put(at.key, struct{}{}, int(at.weight)+deltas[at])
		changed = append(changed, at.key)
	}
	return counts, changed
}

// balance brings the bucket that holds key back to a fit size.
func (r *reader) balance(ctx context.Context, counts *buckets, space, key []byte) (*buckets, error) {
	counts = absorb(counts, space, key)
	if b := counts.floor(key); overfull(b) {
		return r.cut(ctx, counts, space, rangeOf(b, space))
	}
	return counts, nil
}

// absorb joins the bucket that holds key to the one before, if it is underfull.
func absorb(counts *buckets, space, key []byte) *buckets {
	b := counts.floor(key)
	if !underfull(b) || b.at.key == string(space) {
		return counts
	}
	counts = counts.remove(b.at.key)
	previous := counts.floor(key).at
	return counts.put(previous.key, struct{}{}, int(previous.weight+b.at.weight))
}

// cut reads the keys of one bucket and makes new buckets of them.
func (r *reader) cut(ctx context.Context, counts *buckets, space []byte, keys Range) (*buckets, error) {
	c := r.scan(keys, false)
	defer c.stop(nil)
	start, n := string(keys.Start), 0
	var last []byte
	for ; c.next(); n++ {
		if n == fill(start) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			counts = counts.put(start, struct{}{}, n)
			start, n = string(c.key[:commonPrefix(last, c.key)+1]), 0
		}
		last = append(last[:0], c.key...)
	}
	return absorb(counts.put(start, struct{}{}, n), space, []byte(start)), c.err
}

// nearerToEnd guesses, from the bytes alone, whether key lies in the upper half of r.
func (r Range) nearerToEnd(key []byte) bool {
	common := commonPrefix(r.Start, r.End)
	number := func(key []byte) uint64 { return KeyStart(key[common:]) }
	return number(r.End)-number(key) < number(key)-number(r.Start)
}
