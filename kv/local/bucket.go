package local

import (
	"bytes"
	"context"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/btree"
	"github.com/settdb/sett/kv/local/writebuf"
)

// buckets find the position of a key, or the key at a position, without reading all before it.
//
// The tree stores no counts. So a space that is asked for one is read once, and cut into buckets of
// a few dozen adjacent keys. Only where each starts, and how many keys it has, is kept in memory,
// in a B-tree that adds those up. The first bucket starts at the space's prefix.
//
//	start   "s"   "s17"   "s42"
//	keys     40      38      45     the rank of "s50" is 40 + 38, plus a walk from "s42" to it
//
// Every state has its own B-tree, so counts are right in every snapshot. A commit makes the next
// one by adding one for each put and taking one away for each delete, which is why a caller may put
// only absent keys there and delete only present ones. A bucket that grows or shrinks too far is cut or joined.
type (
	buckets = btree.Tree[struct{}]
	bucket  = btree.Place[struct{}]
)

// fill is the number of keys that a new bucket gets. It grows with the bucket's own
// size in memory, which so stays under two bytes a key.
func fill(start []byte) int {
	const overhead, most = 56, 512
	return min((overhead+len(start))*2/3, most)
}

func overfull(b bucket) bool { return int(b.Weight) > 2*fill(b.Key) }

func underfull(b bucket) bool { return int(b.Weight) < fill(b.Key)*4/5 }

func rangeOf(b bucket, space []byte) kv.Range {
	if b.Next == nil {
		return kv.Range{Start: b.Key, End: kv.PrefixEnd(space)}
	}
	return kv.Range{Start: b.Key, End: b.Next}
}

// replay applies writes to the counts, or takes them back if sign is negative.
// It also returns where the buckets start that this has left too full or too empty.
func replay(counts *buckets, space []byte, sign int, batches ...[]writebuf.Write) (_ *buckets, unfit [][]byte) {
	adder := counts.Adder()
	for _, batch := range batches {
		for i := range batch {
			if w := &batch[i]; bytes.HasPrefix(w.Key(), space) {
				adder.Add(w.Key(), int64(sign)*int64(w.Delta))
			}
		}
	}
	counts = adder.Finish(func(e btree.Entry[struct{}]) {
		if b := (bucket{Entry: e}); overfull(b) || underfull(b) {
			unfit = append(unfit, b.Key)
		}
	})
	return counts, unfit
}

// balance brings the bucket that holds key back to a fit size.
func (r *reader) balance(ctx context.Context, counts *buckets, space, key []byte) (*buckets, error) {
	counts = absorb(counts, space, key)
	if b := counts.Floor(key); overfull(b) {
		return r.cut(ctx, counts, space, rangeOf(b, space))
	}
	return counts, nil
}

// absorb joins the bucket that holds key to the one before, if it is underfull.
func absorb(counts *buckets, space, key []byte) *buckets {
	b := counts.Floor(key)
	if !underfull(b) || bytes.Equal(b.Key, space) {
		return counts
	}
	counts = counts.Remove(b.Key)
	previous := counts.Floor(key)
	return counts.Put(previous.Key, struct{}{}, previous.Weight+b.Weight)
}

// cut reads the keys of one bucket and makes new buckets of them.
func (r *reader) cut(ctx context.Context, counts *buckets, space []byte, keys kv.Range) (*buckets, error) {
	c := r.scan(keys, false)
	defer c.stop(nil)
	start, n := keys.Start, 0
	var last []byte
	for ; c.next(); n++ {
		if n == fill(start) {
			if err := ctx.Err(); err != nil {
				return nil, err
			}
			counts = counts.Put(start, struct{}{}, int64(n))
			start, n = bytes.Clone(c.key[:kv.CommonPrefix(last, c.key)+1]), 0
		}
		last = append(last[:0], c.key...)
	}
	return absorb(counts.Put(start, struct{}{}, int64(n)), space, start), c.err
}

// nearerToEnd guesses, from the bytes alone, whether key lies in the upper half of r.
func nearerToEnd(r kv.Range, key []byte) bool {
	common := kv.CommonPrefix(r.Start, r.End)
	number := func(key []byte) uint64 { return kv.KeyStart(key[common:]) }
	return number(r.End)-number(key) < number(key)-number(r.Start)
}
