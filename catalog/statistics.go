package catalog

import (
	"bytes"
	"context"
	"math"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

const (
	// An index has between this many samples and twice as many.
	leastSamples = 128
	sampleBytes  = 128
	// SmallTable is the size below which a table may look quite different a moment later.
	SmallTable = 100
)

// Statistics describe a table as it was when it was last measured. They are immutable.
type Statistics struct {
	Rows    int64                      `json:"rows"`
	Indexes map[Space]*IndexStatistics `json:"indexes"`
}

// IndexStatistics describe how an index's keys are spread.
type IndexStatistics struct {
	Keys int64 `json:"keys"`
	// Distinct[i] counts the different values of the first i+1 parts.
	Distinct []int64 `json:"distinct"`
	// Samples are every Step-th key, so a common value is among them many times.
	Samples [][]byte `json:"samples"`
	Step    int64    `json:"step"`
}

// Of returns an index's statistics, or nil if there are none worth trusting.
func (s *Statistics) Of(index *Index) *IndexStatistics {
	if s == nil || s.Rows < SmallTable {
		return nil
	}
	return s.Indexes[index.Space]
}

// Estimate returns the likely number of keys in r. Where r is too narrow for
// the samples to tell, the answer is the caller's guess, as far as they allow it.
func (s *IndexStatistics) Estimate(r kv.Range, guess float64) float64 {
	var sum RangeSum
	s.Add(&sum, r, guess)
	return sum.keys
}

// A RangeSum collects the estimates of several ranges of one index.
type RangeSum struct {
	keys    float64
	samples int64 // that lie in the ranges
}

// Add estimates one more range, as Estimate does.
func (s *IndexStatistics) Add(sum *RangeSum, r kv.Range, guess float64) {
	if bytes.Compare(r.Start, r.End) >= 0 {
		return
	}
	first, _ := slices.BinarySearchFunc(s.Samples, r.Start, bytes.Compare)
	end, _ := slices.BinarySearchFunc(s.Samples, r.End, bytes.Compare)
	inside := int64(end - first)
	if sum.samples += inside; inside > 1 {
		sum.keys += float64(inside * s.Step)
	} else {
		sum.keys += min(guess, float64(s.Step))
	}
}

// Total returns the likely number of keys in the ranges of sum, each of which stands for so many like it.
// Guesses may add up to more than is likely: ranges with many keys between them would hold some samples.
func (s *IndexStatistics) Total(sum RangeSum, times float64) float64 {
	return min(sum.keys*times, float64((sum.samples+1)*s.Step))
}

// MeasureTable reads a table and its indexes whole, and returns their statistics.
func MeasureTable(ctx context.Context, r kv.Reader, table *Table) (*Statistics, error) {
	r, err := readerToMeasure(r, table)
	if err != nil {
		return nil, err
	}
	stats := &Statistics{Indexes: map[Space]*IndexStatistics{}}
	for _, index := range table.AllIndexes() {
		measured, _, err := measureIndex(ctx, r, index, math.MaxInt64)
		if err != nil {
			return nil, err
		}
		stats.Indexes[index.Space] = measured
	}
	stats.Rows = stats.Indexes[table.ID].Keys
	return stats, nil
}

// measureIndex describes an index's first keys, up to a limit, and reports whether those are all.
func measureIndex(ctx context.Context, r kv.Reader, index *Index, limit int64) (_ *IndexStatistics, whole bool, err error) {
	s := &IndexStatistics{Distinct: make([]int64, len(index.Parts)), Step: 1}
	var previous []byte
	cursor := index.Reader(r, nil).Scan(index.Span(), false)
	defer cursor.Close()
	for ; cursor.Next(); s.Keys++ {
		if s.Keys == limit {
			return s, false, nil
		}
		key, end := index.Suffix(cursor.Key()), 0
		for i, part := range index.Parts {
			size, err := value.KeySize(key[end:], part.Desc)
			if err != nil {
				return nil, false, err
			}
			if end += size; !bytes.HasPrefix(previous, key[:end]) {
				s.Distinct[i]++
			}
		}
		previous = append(previous[:0], key...)
		if s.Keys%s.Step == 0 {
			if err := ctx.Err(); err != nil {
				return nil, false, err
			}
			s.sample(index.asSample(key))
		}
	}
	return s, true, cursor.Err()
}

// asSample returns a copy of a key, given without its space and partition, that is short enough to keep.
func (x *Index) asSample(suffix []byte) []byte {
	return slices.Concat(x.Prefix(), suffix[:min(len(suffix), sampleBytes)])
}

func (s *IndexStatistics) sample(key []byte) {
	s.Samples = append(s.Samples, key)
	if len(s.Samples) == 2*leastSamples {
		for i := range leastSamples {
			s.Samples[i] = s.Samples[2*i]
		}
		s.Samples = s.Samples[:leastSamples]
		s.Step *= 2
	}
}
