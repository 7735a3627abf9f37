package plan

import (
	"strings"

	"github.com/settdb/sett/internal/sqltext"
)

// The operators here let a query stop early or leave keys out. None is needed for a right answer.

// Merge combines inputs that are each in the order of Keys, and keeps that order. Only the Carry slots
// pass through. With an Op it has two inputs, and gives the rows that a [SetOperation] would.
type Merge struct {
	Estimate
	Op     string // UNION, INTERSECT, EXCEPT, or "" to give every row
	Inputs []Node
	Keys   []SortKey
	Carry  []Slot
	// SharedSlots says that the inputs are plans of one join, and would overwrite each other's unfinished rows.
	SharedSlots bool
}

// MergeRanges reads all of a scan's ranges side by side, so that
// its rows come in the order of the parts that follow Scan.Equal.
type MergeRanges struct {
	Estimate
	Scan *Scan
}

// Prefixes gives a row for each different value of an index's first parts, one part to a slot, within
// Scan's ranges. It seeks from each to the next. A value is only good for finding its keys again:
// it may differ from the stored one in ways that the index ignores, such as case.
type Prefixes struct {
	Estimate
	Scan  *Scan
	Slots []Slot
}

// Branch tests Condition when it opens, and runs Then if that is true, or otherwise Else.
type Branch struct {
	Estimate
	Condition  *Expr
	Then, Else Node
}

// CostOfGet is what looking up one key costs, where one step of a cursor costs 1.
const CostOfGet = 12

// SeekWeight is how many steps of a cursor a get or a seek counts for, where running plans are compared.
// The planner's own price is higher. This one lies between that and counting keys, so neither measure loses much.
const SeekWeight = 4

// Fallback runs First, and changes to one of its Rivals once all of that would cost less than the rest of
// First. They all give the same rows in Slots and in the same order, but for ties. No row is given twice.
type Fallback struct {
	Estimate
	First  Node
	Rivals []Rival
	Slots  []Slot
	// Outline, if set, is that of First, which may then take over again from a rival.
	Outline Node
	// Expected is what First should cost. It is 0 if First counts on ending early.
	Expected float64
	// Unmixed says that the plan which gives the first row must give all, as when the plans may give different rows.
	Unmixed bool
	// Blocking says that First has done its work once it gives a row.
	Blocking bool
}

// A Rival is a plan, with a way to find its cost that is cheaper than running it.
type Rival struct {
	Node Node
	// Outline gives rows that mean nothing. Its own work and the charges of its Meters add up to Node's cost.
	Outline Node
	// Least is the estimated cost of the subqueries that it starts with. It needs luck to cost less than that.
	Least float64
	// Wanted, if set, makes it a trial: the outline is the plan itself, of which so many rows are likely to be taken.
	Wanted float64
	// Filter, if set, is a trial's last one. Its outline then gives the rejected rows too, so that it can pause at each.
	Filter *Expr
}

// Meter charges Cost for each of its rows to the Rival in whose outline it is.
type Meter struct {
	Estimate
	Input Node
	Cost  float64
}

// A Lookup answers IN without reading all of its subquery.
type Lookup struct {
	// Equal gives those of the subquery's rows that equal the values in Sought, and Nulls those that hold a NULL.
	Sought       []Slot
	Equal, Nulls Node
	// Budget is what a statement may spend on it, after which reading the subquery whole is cheaper. It may be infinite.
	Budget float64
}

func (n *Merge) String() string {
	return "Merge" + sqltext.When(n.Op != "", " ("+strings.ToLower(n.Op)+")") + " by " + sqltext.Join(n.Keys, ", ")
}

func (n *MergeRanges) String() string { return n.Scan.String() + ", ranges merged" }

func (n *Prefixes) String() string { return "Skip to each prefix: " + n.Scan.String() }

func (n *Branch) String() string { return "Branch on " + n.Condition.String() }

func (n *Fallback) String() string { return "Try, or fall back" }

func (n *Meter) String() string { return "Meter" }
