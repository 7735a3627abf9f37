package plan

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// Scan reads key ranges of an index, or of a table's own rows.
type Scan struct {
	Estimate
	Index *catalog.Index
	// Row is the slot of the row's first value, and Columns the positions to decode.
	Row     Slot
	Columns []int
	// Equal fixes the first parts of the key. Bounds and Pattern narrow the next.
	Equal   []Match
	Bounds  []Bound
	Pattern *Pattern
	Reverse bool
	// Guard, if set, reads none of the table's rows, and is true unless the query's conditions leave none.
	Guard *Expr
	// Partition has a match for each part of the table's partition key, or none to read all partitions.
	Partition []PartitionMatch
	// Check is set for an asynchronous index. The scan then reads each entry's whole
	// row, and leaves out an entry that the row would no longer give.
	Check *Indexer
	// ByRank lets the scan skip rows through the index's counts.
	ByRank bool
	// WithExpired has it give the rows that have expired and are still stored.
	WithExpired bool
	// Advice is the CREATE INDEX or INDEXED BY that would spare a full scan, if there is one.
	Advice string

	// The rest is for the planner and EXPLAIN.
	Alias     string
	IndexOnly bool    // no Fetch follows
	Narrowed  []*Expr // the conditions that the ranges stand for
}

// A Match is the values that one part of a key may have: Values, or Query's.
type Match struct {
	Values    []*Expr
	Query     *Subquery
	Item      int // the column of Query
	Affinity  value.Affinity
	MatchNull bool
}

// A PartitionMatch is the values of one part of a partition key. If they also fix a
// part of the index, Equal is its place, so that each is sought only in its own partition.
type PartitionMatch struct {
	Match
	Equal int // or -1
}

// A Bound is one end of a range, in the order of values rather than of keys.
// It has several values if it comes from comparing rows, and none for IS NOT NULL.
type Bound struct {
	Values           []*Expr
	Affinities       []value.Affinity
	Upper, Exclusive bool
	// ByKey says that Values are a place among the index's keys. They may then be NULL, their parts may
	// differ in direction, and Upper goes by the first part. They need no Affinities.
	ByKey bool
}

// A Pattern narrows a scan to the text that starts as a LIKE or GLOB pattern does.
type Pattern struct {
	Text   *Expr
	Glob   bool
	Escape string
}

// Prefix returns what all text that matches starts with, given the value of Text.
func (p *Pattern) Prefix(pattern string) string {
	if p.Escape != "" {
		pattern, _, _ = strings.Cut(pattern, p.Escape)
	}
	return function.PatternPrefix(pattern, p.Glob)
}

// IsGet reports whether each of the scan's ranges is a single key.
func (s *Scan) IsGet() bool {
	return s.Index.Unique && len(s.Equal) == len(s.Index.Parts) && len(s.Bounds) == 0 &&
		!slices.ContainsFunc(s.Equal, func(m Match) bool { return m.MatchNull })
}

// Fetch looks up the row of each index entry, by the key columns that the entry gave.
type Fetch struct {
	Estimate
	Input   Node
	Table   *catalog.Table
	Row     Slot
	Columns []int
}

// Count gives one row: the number of entries in a ranked index's ranges, in each of Slots.
type Count struct {
	Estimate
	Scan  *Scan
	Slots []Slot
}

// Choice runs whichever option is cheapest for the parameters at hand.
type Choice struct {
	Estimate
	Options []Option
}

// An Option costs Fixed, plus what its Probes would read.
type Option struct {
	Node   Node
	Fixed  float64
	Probes []Probe // none if the parameters make no difference
	// Wanted, if set, is the number of rows after which Node is stopped, so that it costs only a share.
	Wanted float64
}

// A Probe is a scan whose keys are estimated when a Choice opens.
type Probe struct {
	Scan *Scan
	// Prefixes is set for the inner half of a skip scan, and Samples is then the starts of some of the keys that it would give.
	Prefixes   *Prefixes
	Samples    [][]byte
	PerKey     float64
	Statistics *catalog.IndexStatistics
	Guess      float64 // keys a range, where the statistics cannot tell
}

// Every reports whether all that narrows the scan is expressions that pass a test.
func (s *Scan) Every(test func(*Expr) bool) bool {
	var exprs []*Expr
	for _, match := range s.Equal {
		if match.Query != nil {
			return false
		}
		exprs = append(exprs, match.Values...)
	}
	for _, bound := range s.Bounds {
		exprs = append(exprs, bound.Values...)
	}
	if s.Pattern != nil {
		exprs = append(exprs, s.Pattern.Text)
	}
	return !slices.ContainsFunc(exprs, func(e *Expr) bool { return !test(e) })
}

// Narrow applies the bound to a range, given the values of its expressions, which it changes.
func (b *Bound) Narrow(r *layout.KeyRange, values []value.Value) {
	if len(values) == 0 {
		r.NotNull()
		return
	}
	if b.ByKey {
		r.BoundByKey(values, b.Upper, b.Exclusive)
		return
	}
	for i, v := range values {
		values[i] = b.Affinities[i].ForComparison(v)
	}
	r.Bound(values, b.Upper, b.Exclusive)
}

// partitionsRead returns how many partitions a scan may read in all.
func (s *Scan) partitionsRead() int {
	return s.countPartitions(func(PartitionMatch) bool { return true })
}

// PartitionsPerRange returns how many it may read for one range.
func (s *Scan) PartitionsPerRange() int {
	return s.countPartitions(func(m PartitionMatch) bool { return m.Equal < 0 })
}

func (s *Scan) countPartitions(varies func(PartitionMatch) bool) int {
	all, read := s.Index.Table.Partitions, 1
	if s.Index.Local && s.Partition == nil {
		return all
	}
	for _, match := range s.Partition {
		if match.Query != nil && varies(match) {
			return all
		} else if varies(match) {
			read = min(all, read*len(match.Values))
		}
	}
	return read
}

// IsBounded reports whether the scan leaves out more than NULLs.
func (s *Scan) IsBounded() bool {
	return s.Index.Where != "" || len(s.Equal) > 0 || s.Pattern != nil || slices.ContainsFunc(s.Bounds, func(b Bound) bool { return len(b.Values) > 0 })
}
