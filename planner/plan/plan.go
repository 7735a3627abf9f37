// Package plan holds the data that the planner hands to the executor.
//
// A [Plan] is a tree of operators, each a [Node], whose expressions are trees of [Expr]. No name is
// left in it: every value that a statement handles has a [Slot], its place in one array. An operator
// gives a row by writing slots, and the operators above it read them. The plan of
// SELECT name FROM users WHERE age > ? is, in outline:
//
//	Project  slot 1 into slot 3
//	  Filter   slot 2 > parameter 1
//	    Scan     users, decoding name and age into slots 1 and 2
//
// Only the planner makes or changes these values. A finished plan is immutable and holds no
// parameter's value, so it can be cached, and run by many goroutines at once.
//
// This package is internal to Sett and may change.
package plan

import "github.com/settdb/sett/catalog"

// A Plan is a tree of operators. Each row of Root leaves the result in the columns' slots.
type Plan struct {
	Root    Node
	Columns []Column
	Slots   int
	// Naive asks the executor for no shortcut either: it decodes each row, and then tests it, on one core.
	Naive bool
	// Measured lists the statistics that shaped the plan, which it should not outlive.
	Measured []Measurement
}

// A Column is one of a result's.
type Column struct {
	Name string
	Type string // as declared, if it is a table's column
	Slot Slot
}

// A Measurement is the statistics that a table had when it was planned for.
type Measurement struct {
	Table      *catalog.Table
	Tracker    *catalog.Tracker
	Statistics *catalog.Statistics
}
