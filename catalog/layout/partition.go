package layout

import (
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// This file spreads an index over partitions, and reads it as if it were not.
//
// A partitioned table deals its rows out by a hash of its partition key. A local index keeps each
// partition's entries together, so it is sorted only within each. A Reader hides that: it looks a key up
// in each partition that may hold it, merges their scans, and adds up their counts. With the keys (a, d)
// in one partition and (b, c) in another, a scan gives a, b, c, d.

// MaxPartitions bounds the partitions of a table.
const MaxPartitions = 1024

// A local index has two bytes after its space: twice the partition's number. Ranges are
// worked out in partition 0 and then moved by adding that, which also moves a range's
// end that lies just past the partition.
const partitionBytes = 2

// PartitionOf returns the partition of the rows whose partition key, encoded ascending, is key.
func PartitionOf(key []byte, partitions int) int {
	// A CRC is linear, so its low bits alone would deal some regular keys to few partitions.
	const goldenRatio = 0x9e3779b1
	return int(uint64(crc32.ChecksumIEEE(key)*goldenRatio) * uint64(partitions) >> 32)
}

func (x *Keys) partitionOfRow(row []value.Value, scratch []byte) int {
	for _, part := range x.shape.PartitionKey {
		scratch = part.Append(scratch, row[part.Column])
	}
	return PartitionOf(scratch, x.shape.Partitions)
}

// moveTo changes a key of partition 0 into that of another.
func (x *Keys) moveTo(key []byte, partition int) []byte {
	at := key[len(x.space):]
	binary.BigEndian.PutUint16(at, binary.BigEndian.Uint16(at)+uint16(2*partition))
	return key
}

// A Reader reads an index as one ordered range of keys, however it is partitioned.
// The keys that it takes start with the index's Prefix.
type Reader struct {
	store      kv.Reader
	index      *Keys
	partitions []int
}

// Reader reads these partitions, or all if there are none.
func (x *Keys) Reader(store kv.Reader, partitions []int) Reader {
	if len(partitions) == 0 {
		partitions = x.partitions
	}
	return Reader{store, x, partitions}
}

// Seeks is how many places in the store a Get or Scan looks at.
func (r Reader) Seeks() int { return max(1, len(r.partitions)) }

func (r Reader) in(partition int, keys kv.Range) kv.Range {
	return kv.Range{Start: r.index.moveTo(bytes.Clone(keys.Start), partition), End: r.index.moveTo(bytes.Clone(keys.End), partition)}
}

// InEachPartition returns the ranges of the store that a Reader's range stands for, in order.
func (x *Keys) InEachPartition(keys kv.Range) []kv.Range {
	if !x.shape.Local {
		return []kv.Range{keys}
	}
	ranges := make([]kv.Range, len(x.partitions))
	for i, partition := range x.partitions {
		ranges[i] = Reader{index: x}.in(partition, keys)
	}
	return ranges
}

// Get looks a key up in each partition, until it finds it.
func (r Reader) Get(key []byte) (record []byte, found bool, err error) {
	if !r.index.shape.Local {
		return r.store.Get(key)
	}
	var stored []byte
	for i := 0; i < len(r.partitions) && !found && err == nil; i++ {
		stored = r.index.moveTo(append(append(stored[:0], r.index.prefix...), r.index.Suffix(key)...), r.partitions[i])
		record, found, err = r.store.Get(stored)
	}
	return record, found, err
}

// Scan opens a cursor, which merges the partitions in order.
func (r Reader) Scan(keys kv.Range, reverse bool) kv.Cursor {
	switch {
	case !r.index.shape.Local:
		return r.store.Scan(keys, reverse)
	case len(r.partitions) == 1:
		return r.store.Scan(r.in(r.partitions[0], keys), reverse)
	}
	m := &mergedCursor{all: make([]partitionCursor, len(r.partitions))}
	m.Reset(len(m.all), reverse)
	for i, partition := range r.partitions {
		m.all[i] = partitionCursor{r.store.Scan(r.in(partition, keys), reverse), r.index}
		m.Add(&m.all[i])
	}
	return m
}

// Divide cuts a range into consecutive parts. Hashing spreads keys evenly, so the cuts of one partition serve for all.
func (r Reader) Divide(keys kv.Range) []kv.Range {
	if !r.index.shape.Local {
		return r.store.Divide(keys)
	}
	parts := r.store.Divide(r.in(r.partitions[0], keys))
	for i := 1; i < len(parts); i++ {
		cut := r.index.unpartitioned(parts[i].Start)
		parts[i-1].End, parts[i].Start = cut, cut
	}
	parts[0].Start, parts[len(parts)-1].End = keys.Start, keys.End
	return parts
}

// unpartitioned returns a copy of a stored key, in the form that a Reader takes.
func (x *Keys) unpartitioned(key []byte) []byte { return slices.Concat(x.prefix, x.Suffix(key)) }

// Beyond returns what is left of a range once a cursor has given key.
func (x *Keys) Beyond(keys kv.Range, key []byte, reverse bool) kv.Range {
	if reverse {
		return kv.Range{Start: keys.Start, End: x.unpartitioned(key)}
	}
	return kv.Range{Start: append(x.unpartitioned(key), 0), End: keys.End}
}

// Count returns the number of a ranked index's keys in a range.
func (r Reader) Count(ctx context.Context, keys kv.Range) (int64, error) {
	if !r.index.shape.Local {
		return r.store.Count(ctx, r.index.space, keys)
	}
	total, _, _, err := r.countAll(ctx, keys)
	return total, err
}

// countAll counts a range in all partitions, and finds the one that has the most of it.
func (r Reader) countAll(ctx context.Context, keys kv.Range) (total, most int64, fullest int, err error) {
	for _, partition := range r.partitions {
		n, err := r.store.Count(ctx, r.index.space, r.in(partition, keys))
		if err != nil {
			return 0, 0, 0, err
		}
		if total += n; n > most {
			most, fullest = n, partition
		}
	}
	return total, most, fullest, nil
}

// ScanFrom is Scan without the first skip keys of a ranked index.
func (r Reader) ScanFrom(ctx context.Context, keys kv.Range, reverse bool, skip int64) (kv.Cursor, error) {
	if r.index.shape.Local && len(r.partitions) == 1 {
		keys = r.in(r.partitions[0], keys)
	}
	if len(r.partitions) <= 1 {
		return r.store.ScanFrom(ctx, r.index.space, keys, reverse, skip), nil
	}
	keys, skip, err := r.approach(ctx, keys, reverse, skip)
	if err != nil {
		return nil, err
	}
	cursor := r.Scan(keys, reverse)
	for skip > 0 && cursor.Next() {
		skip--
	}
	return cursor, nil
}

// approach cuts keys off the near end of a range until few are left to skip. Hashing
// spreads keys evenly, so the key that is as far into one partition as the goal is
// into the whole lies near the goal. Counting says on which side, and how near.
func (r Reader) approach(ctx context.Context, keys kv.Range, reverse bool, skip int64) (kv.Range, int64, error) {
	window := keys // holds the goal
	for skip > int64(16*len(r.partitions)) {
		total, most, fullest, err := r.countAll(ctx, window)
		if err != nil || skip >= total {
			return kv.Range{Start: keys.End, End: keys.End}, 0, err
		}
		probe := r.store.ScanFrom(ctx, r.index.space, r.in(fullest, window), reverse, int64(float64(skip)/float64(total)*float64(most)))
		if !probe.Next() {
			defer probe.Close()
			return keys, skip, probe.Err()
		}
		pivot := r.index.unpartitioned(probe.Key())
		probe.Close()

		below, above := kv.Range{Start: window.Start, End: pivot}, kv.Range{Start: append(slices.Clip(pivot), 0), End: window.End}
		near, far := below, above
		if reverse {
			near, far = above, below
		}
		before, _, _, err := r.countAll(ctx, near)
		switch {
		case err != nil:
			return keys, skip, err
		case before > skip:
			window = near
			continue
		case before == skip: // the pivot is the goal, and stays in
			far, before = kv.Range{Start: pivot, End: above.Start}, before-1
		}
		if window, skip = far, skip-before-1; reverse {
			keys.End = far.End
		} else {
			keys.Start = far.Start
		}
	}
	return keys, skip, nil
}
