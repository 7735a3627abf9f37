package plan

import (
	"slices"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/value"
)

// A Node is an operator: a stream of rows, each of which it leaves in slots. A row stays there only until
// the next is asked for, so an operator that holds rows back lists the slots that it must carry along.
type Node interface {
	// String is the operator's line in EXPLAIN.
	String() string
	EstimatedRows() float64
}

// An Estimate is the number of rows that the planner expects of an operator. Each node embeds one.
type Estimate float64

// EstimatedRows is how many rows the operator should give each time that it runs.
func (e Estimate) EstimatedRows() float64 { return float64(e) }

// Values gives a row for each list of expressions.
type Values struct {
	Estimate
	Rows  [][]*Expr
	Slots []Slot
}

// Generate gives the rows of a table-valued function.
type Generate struct {
	Estimate
	Func  *function.Table
	Args  []*Expr
	Slots []Slot
}

// Filter gives the rows for which Condition is true.
type Filter struct {
	Estimate
	Input     Node
	Condition *Expr
}

// Project computes expressions into slots.
type Project struct {
	Estimate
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
	Estimate
	Kind        JoinKind
	Left, Right Node
	RightSlots  []Slot // NULL for a row without a partner
	// OneEach says that the join gives exactly one row for each of Left.
	OneEach bool

	// The rest is for the planner.
	RightCost  float64 // of each run
	SingleLeft bool    // Left is cheap, and is expected to give at most one row
}

// HashJoin reads Right into memory once, and finds each row of Left's partners there.
type HashJoin struct {
	Estimate
	Kind                  JoinKind
	Left, Right           Node
	Keys                  []JoinKey
	Condition             *Expr // the rest of it, or nil
	LeftSlots, RightSlots []Slot
	// Direct, if set, gives one row's partners without the hash table. It serves the first rows, which may
	// be all there are, until it has cost DirectBudget, or twice that near the end of Left. It serves the rest too if memory is short.
	Direct       Node
	DirectBudget float64
	DirectCost   float64 // for each row
	// BuildFirst says to read Right before Left, which is not read at all if Right has no row.
	BuildFirst bool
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
	Estimate
	Input Node
	Keys  []SortKey
	Carry []Slot
	// Presorted is the number of leading keys that Input is already in the order of.
	Presorted int

	Top bool // a Limit above will say how many rows it needs
}

// Limit gives a slice of its input. Positions, if set, apply before Offset and Count.
type Limit struct {
	Estimate
	Input         Node
	Count, Offset *Expr // each may be nil
	Positions     *Positions
	Rank          *Rank
	// Guessed is how many rows of Input the plan takes to be wanted, or 0 if it makes no guess.
	Guessed float64
	// Walked, if set, says for EXPLAIN why a ZRANGE clause has to make all the rows of a join before those that it picks.
	Walked string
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
	Estimate
	Input Node
	Keys  []SortKey
}

// Aggregate gives a row for each group, in the order of Keys. The Carry slots
// hold one of the group's rows.
type Aggregate struct {
	Estimate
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
	Estimate
	Input            Node
	Partition, Order []SortKey
	Calls            []*WindowCall
	Carry            []Slot
}

// Ranking is a Window of only rank() and row_number(), whose Input may be any few of the rows. It finds a
// row's place by counting the rows before it in a ranked index.
type Ranking struct {
	Window
	// Ahead counts the rows of the current row's partition that come before its peers, and Earlier those that
	// come before the row itself. Each is nil if it is not needed.
	Ahead, Earlier *Count
	// Consecutive says that Input leaves out no row after its first, so the other places follow from that one's.
	Consecutive bool
	// From and To may be set if the rows are consecutive and of one partition. The operator then need not give
	// the rows before place From, nor those whose value in the slot Bounded is above To.
	From, To *Expr
	Bounded  Slot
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
	Estimate
	Inputs []Node

	Label string
}

// SetOperation gives the distinct rows of a UNION, INTERSECT or EXCEPT, in order.
// Both sides leave their rows in Slots.
type SetOperation struct {
	Estimate
	Op          string
	Left, Right Node
	Keys        []SortKey
	Slots       []Slot
}

// Recursion queues the rows of Initial. It gives each queued row in turn, then
// runs Step with that row in Current, and queues what Step gives.
type Recursion struct {
	Estimate
	Initial, Step  Node
	Slots, Current []Slot
	Distinct       []SortKey // if set, no row is queued twice
	Order          []SortKey // if set, the least row leaves the queue first
}

// Materialize runs its input once in a statement, for all the operators with the same Result number.
type Materialize struct {
	Estimate
	Input  Node
	Slots  []Slot
	Result int
}

// Exprs returns all the expressions that the call evaluates. An absent filter is nil.
func (c *AggregateCall) Exprs() []*Expr {
	return slices.Concat(c.Args, []*Expr{c.Filter}, KeyExprs(c.Order))
}

// Equal reports whether two calls always have the same result.
func (c *AggregateCall) Equal(other *AggregateCall) bool {
	return c.Func.Name == other.Func.Name && c.Distinct == other.Distinct && c.Collation == other.Collation &&
		slices.EqualFunc(c.Args, other.Args, (*Expr).Equal) && c.Filter.Equal(other.Filter) &&
		slices.EqualFunc(c.Order, other.Order, SortKey.Equal)
}

// KeyExprs returns the expression of each key.
func KeyExprs(keys []SortKey) []*Expr {
	exprs := make([]*Expr, len(keys))
	for i, key := range keys {
		exprs[i] = key.Expr
	}
	return exprs
}

// Equal reports whether two keys give the same order.
func (k SortKey) Equal(other SortKey) bool {
	return k.Expr.Equal(other.Expr) && k.Collation == other.Collation && k.Desc == other.Desc && k.NullsHigh == other.NullsHigh
}

// IsCountOfRows reports whether the call is count(*), or means the same.
func (c *AggregateCall) IsCountOfRows() bool {
	return c.Func.Name == "count" && c.Filter == nil && !c.Distinct &&
		(len(c.Args) == 0 || c.Args[0].Op == OpConst && !c.Args[0].Value.IsNull())
}

// OneRow returns an operator that gives one row of no columns.
func OneRow() Node { return &Values{Estimate: Estimate(1), Rows: [][]*Expr{nil}} }
