package catalog

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A statement that finds no usable statistics takes some itself, and so must not read much. It
// reads the first keys of each index. For a small table that is all of them, and the result is
// exact. For a large one it is an estimate, which serves until a refresh has read the rest:
//
//   - The tracker knows about how many rows there are.
//   - A sample of rows from all over the table shows which values are common.
//   - An index's first keys show how many rows share a value that is not.
//
// Nothing here is random or timed, so the same data gives the same plans.

const (
	// quickKeys is how many keys are read of all a table's indexes together, in the hope of reaching their ends.
	quickKeys = 48_000
	// headKeys is how many are read where the tracker leaves no such hope.
	headKeys = 4000
	// leastQuickKeys is the share of each index, however many there are.
	leastQuickKeys = 200
	// quickBytes lowers the share of the table itself if its rows are large, since the store steps over those too.
	quickBytes = 16 << 20
	// partialShare guesses which part of a table is in a partial index.
	partialShare = 0.1
)

// isLarge reports whether the table, with so many indexes counting its own, is beyond a quick measurement.
func (s *Statistics) isLarge(indexes int) bool { return s != nil && s.Rows*int64(indexes) > quickKeys }

// estimateTable takes statistics of a table that has about so many rows. Those of an index that
// known has are copied from there. It reports whether it has read the table and its indexes whole.
func estimateTable(ctx context.Context, r kv.Reader, table *Table, rows int64, known *Statistics) (_ *Statistics, exact bool, err error) {
	if r, err = readerToMeasure(r, table); err != nil {
		return nil, false, err
	}
	stats, indexes := &Statistics{Indexes: map[Space]*IndexStatistics{}}, table.AllIndexes()
	budget := int64(quickKeys)
	if rows*int64(len(indexes)) > 2*quickKeys { // twice, since the tracker takes every change for a new row
		budget = headKeys
	}
	var unfinished []*Index
	for _, index := range indexes {
		s, whole := known.Of(index), true
		if s == nil {
			if s, whole, err = measureHead(ctx, r, index, budget/int64(len(indexes))); err != nil {
				return nil, false, err
			}
		}
		if stats.Indexes[index.Space] = s; !whole {
			unfinished = append(unfinished, index)
		}
	}
	ofRows := stats.Indexes[table.ID]
	if stats.Rows = ofRows.Keys; len(unfinished) == 0 {
		return stats, known == nil, nil
	}
	if slices.Contains(unfinished, table.Rows) {
		stats.Rows = max(rows, ofRows.Keys+1)
	}
	sample, err := sampleRows(ctx, r, table, ofRows.Samples)
	if err != nil {
		return nil, false, err
	}
	for _, index := range unfinished {
		if stats.Indexes[index.Space], err = extrapolate(index, stats.Indexes[index.Space], stats.Rows, sample); err != nil {
			return nil, false, err
		}
	}
	return stats, false, nil
}

// measureHead describes about so many of an index's first keys, and reports whether those are all.
func measureHead(ctx context.Context, r kv.Reader, index *Index, keys int64) (_ *IndexStatistics, whole bool, err error) {
	if index.HoldsRows() {
		_, record, err := firstEntry(index, index.Reader(r, nil).Scan(index.Span(), false))
		if err != nil {
			return nil, false, err
		}
		keys = min(keys, quickBytes/int64(len(record)+1))
	}
	return measureIndex(ctx, r, index, max(leastQuickKeys, keys))
}

// extrapolate estimates an index's statistics from those of its first keys, and a sample of the table's rows.
func extrapolate(index *Index, head *IndexStatistics, rows int64, sample [][]value.Value) (*IndexStatistics, error) {
	if index.Where != "" {
		rows = int64(float64(rows) * partialShare)
	}
	s := &IndexStatistics{Keys: max(rows, head.Keys), Distinct: make([]int64, len(index.Parts))}
	var keys [][]byte
	isVirtual := func(part KeyPart) bool { return index.Table.IsVirtual(part.Column) }
	if index.IsPlain() && !slices.ContainsFunc(index.Parts, isVirtual) { // or else its entries take expressions, which the catalog cannot evaluate
		for _, row := range sample {
			var entry layout.Entry
			index.EncodeKey(&entry, row)
			keys = append(keys, index.Suffix(entry.Key))
		}
		slices.SortFunc(keys, bytes.Compare)
	}
	if s.Step = max(1, s.Keys/leastSamples); len(keys) > 0 {
		s.Step = max(1, s.Keys/int64(len(keys)))
	}
	for _, key := range keys {
		s.Samples = append(s.Samples, index.asSample(key))
	}
	ends := make([]int, len(keys)) // of the parts so far, in each key
	for i, part := range index.Parts {
		occurrences := map[string]int{}
		for k, key := range keys {
			size, err := value.KeySize(key[ends[k]:], part.Desc)
			if err != nil {
				return nil, err
			}
			ends[k] += size
			occurrences[string(key[:ends[k]])]++
		}
		s.Distinct[i] = estimateDistinct(occurrences, s.Keys, float64(head.Keys)/float64(head.Distinct[i]))
	}
	return s, nil
}

// estimateDistinct returns how many different values an index's keys have, given how often each
// occurs in a sample, and how many keys have one value on average at the start of the index.
//
// A value that the sample has twice is common, and counts once. Those that it has only once
// stand for all the rare values, whose keys are taken to be spread as the first ones are.
func estimateDistinct(occurrences map[string]int, keys int64, keysPerValue float64) int64 {
	var sampled, common, single float64
	for _, n := range occurrences {
		if sampled += float64(n); n > 1 {
			common++
		} else {
			single++
		}
	}
	rare := float64(keys) / keysPerValue
	if sampled > 0 {
		rare *= single / sampled
	}
	if rare < single {
		// The index starts with a common value, such as NULL, and tells nothing of the rare ones. They
		// number between those in the sample and one for each of their keys: take the geometric mean.
		rare = single * math.Sqrt(float64(keys)/sampled)
	}
	return max(1, int64(common+rare))
}
