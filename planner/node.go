package planner

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// A Node is an operator: a stream of rows, each of which it leaves in slots.
type Node interface {
	// String is the operator's line in EXPLAIN.
	String() string
	EstimatedRows() float64
}

type estimate struct{ rows float64 }

// EstimatedRows is how many rows the operator should give each time that it runs.
func (e estimate) EstimatedRows() float64 { return e.rows }

// Scan reads key ranges of an index, or of a table's own rows.
type Scan struct {
	estimate
	Index *catalog.Index
	// Row is the slot of the row's first value, and Columns the positions to decode.
	Row     Slot
	Columns []int
	// Equal fixes the first parts of the key. Bounds and Pattern narrow the next.
	Equal   []Match
	Bounds  []Bound
	Pattern *Pattern
	Reverse bool
	// Partition has a match for each part of the table's partition key, or none to read all partitions.
	Partition []PartitionMatch
	// Check is set for an asynchronous index. The scan then reads each entry's whole
	// row, and leaves out an entry that the row would no longer give.
	Check *Indexer
	// ByRank lets the scan skip rows through the index's counts.
	ByRank bool
	// Advice is the CREATE INDEX that would spare a full scan, if there is one.
	Advice string

	alias     string
	indexOnly bool
	narrowed  []*Expr // the conditions that the ranges stand for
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
	estimate
	Input   Node
	Table   *catalog.Table
	Row     Slot
	Columns []int
}

// Count gives one row: the number of entries in a ranked index's ranges, in each of Slots.
type Count struct {
	estimate
	Scan  *Scan
	Slots []Slot
}

// Choice runs whichever option is cheapest for the parameters at hand.
type Choice struct {
	estimate
	Options []Option
}

// An Option costs Fixed, plus PerKey for each key that Probe would read.
type Option struct {
	Node          Node
	Fixed, PerKey float64
	Probe         *Scan // nil if the parameters make no difference
	Statistics    *catalog.IndexStatistics
	Guess         float64 // keys a range, where the statistics cannot tell
	// Wanted, if set, is the number of rows after which Node is stopped, so that it costs only a share.
	Wanted float64
}

// Values gives a row for each list of expressions.
type Values struct {
	estimate
	Rows  [][]*Expr
	Slots []Slot
}

// Generate gives the rows of a table-valued function.
type Generate struct {
	estimate
	Func  *function.Table
	Args  []*Expr
	Slots []Slot
}

// Filter gives the rows for which Condition is true.
type Filter struct {
	estimate
	Input     Node
	Condition *Expr
}

// Project computes expressions into slots.
type Project struct {
	estimate
	Input Node
	Exprs []*Expr
	Slots []Slot
}

// A JoinKind says which rows without a partner a join keeps.
type JoinKind uint8

// The kinds of join. A right join is a left join with its sides swapped.
const (
	InnerJoin JoinKind = iota
	LeftJoin
	FullJoin
)

// LoopJoin runs Right anew for each row of Left, whose slots Right may look up by.
type LoopJoin struct {
	estimate
	Kind        JoinKind
	Left, Right Node
	RightSlots  []Slot // NULL for a row without a partner
}

// HashJoin reads Right into memory once, and finds each row of Left's partners there.
type HashJoin struct {
	estimate
	Kind                  JoinKind
	Left, Right           Node
	Keys                  []JoinKey
	Condition             *Expr // the rest of it, or nil
	LeftSlots, RightSlots []Slot
	// Direct, if set, gives one row's partners without the hash table. It serves the first
	// Patience rows, which may be all there are, and the rest too if memory is short.
	Direct   Node
	Patience int
	// Kept says that Right is the same at each run, so one hash table serves the whole statement.
	Kept bool
}

// A JoinKey is an equality between the two sides of a join.
type JoinKey struct {
	Left, Right *Expr
	Rule        Rule
	MatchNull   bool // it is IS, not =
}

// A SortKey is one term of an order.
type SortKey struct {
	Expr      *Expr
	Collation value.Collation
	Desc      bool
	// NullsHigh puts NULL above all values, not below.
	NullsHigh bool
}

// Sort orders rows, keeping equal ones as they came. Only the Carry slots pass through.
type Sort struct {
	estimate
	Input Node
	Keys  []SortKey
	Carry []Slot
	// Presorted is the number of leading keys that Input is already in the order of.
	Presorted int

	top bool // a Limit above will say how many rows it needs
}

// Limit gives a slice of its input. Positions, if set, apply before Offset and Count.
type Limit struct {
	estimate
	Input         Node
	Count, Offset *Expr // each may be nil
	Positions     *Positions
	Rank          *Rank
}

// Positions are First to Last, where a negative one counts back from Size;
// or else the rows within Radius of Center, and none if that is NULL.
type Positions struct {
	First, Last, Size *Expr
	Center, Radius    *Expr
}

// Rank numbers rows for zrank(): each gets its position in the input, plus Before if that is set.
type Rank struct {
	Slot   Slot
	Before *Expr
}

// Distinct gives the first row of each kind.
type Distinct struct {
	estimate
	Input Node
	Keys  []SortKey
}

// Aggregate gives a row for each group, in the order of Keys. The Carry slots
// hold one of the group's rows.
type Aggregate struct {
	estimate
	Input Node
	Keys  []SortKey
	Calls []*AggregateCall
	Carry []Slot
	// Reads is every slot of Input that the operator needs.
	Reads []Slot
	// Presorted says that Input is in the order of Keys.
	Presorted bool
}

// An AggregateCall leaves its result in Slot.
type AggregateCall struct {
	Func      *function.Aggregate
	Args      []*Expr
	Collation value.Collation
	Distinct  bool
	Filter    *Expr
	Order     []SortKey
	Slot      Slot
}

// Window computes functions over partitions. Input is sorted by Partition and then Order.
type Window struct {
	estimate
	Input            Node
	Partition, Order []SortKey
	Calls            []*WindowCall
	Carry            []Slot
}

// A WindowCall is an aggregate over a frame or, if Func is nil, the window function Name.
type WindowCall struct {
	AggregateCall
	Name  string
	Frame Frame
}

// A Frame is the rows around the current one that a window function sees.
type Frame struct {
	Unit       string // ROWS, RANGE or GROUPS
	Start, End FrameEdge
	Exclude    string // CURRENT ROW, GROUP, TIES or ""
}

// A FrameEdge lies Offset away from the current row, before it (Side -1) or after it (+1).
// Without an Offset it is the partition's end on that side, or at Side 0 the current row.
type FrameEdge struct {
	Side   int
	Offset *Expr
}

// Concat gives the rows of each input in turn.
type Concat struct {
	estimate
	Inputs []Node

	label string
}

// SetOperation gives the distinct rows of a UNION, INTERSECT or EXCEPT, in order.
// Both sides leave their rows in Slots.
type SetOperation struct {
	estimate
	Op          string
	Left, Right Node
	Keys        []SortKey
	Slots       []Slot
}

// Recursion queues the rows of Initial. It gives each queued row in turn, then
// runs Step with that row in Current, and queues what Step gives.
type Recursion struct {
	estimate
	Initial, Step  Node
	Slots, Current []Slot
	Distinct       []SortKey // if set, no row is queued twice
	Order          []SortKey // if set, the least row leaves the queue first
}

// Materialize runs its input once in a statement, for all the operators with the same Store.
type Materialize struct {
	estimate
	Input Node
	Slots []Slot
	Store int
}
