package plan

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
)

// A Generation computes some of a table's generated columns, in the row that lies in the slots from Row on.
// A nil one has nothing to compute.
type Generation struct {
	Table *catalog.Table
	Row   Slot
	// Columns each come after those that they read.
	Columns []Assignment
}

// VirtualFor returns the part that gives a stored row its virtual columns among these, and those that they read.
func (g *Generation) VirtualFor(columns []int) *Generation {
	if g == nil {
		return nil
	}
	part, needed := &Generation{Table: g.Table, Row: g.Row}, SlotSet{}
	for _, column := range columns {
		needed[g.Row+Slot(column)] = true
	}
	for _, c := range slices.Backward(g.Columns) {
		if needed[g.Row+Slot(c.Column)] && g.Table.Columns[c.Column].Virtual {
			needed.AddAll(c.Value)
			part.Columns = append(part.Columns, c)
		}
	}
	if slices.Reverse(part.Columns); len(part.Columns) == 0 {
		return nil
	}
	return part
}

// Compute adds virtual columns to each row that Input reads from their table.
type Compute struct {
	Estimate
	Input   Node
	Virtual *Generation
}

func (n *Compute) String() string {
	var names []string
	for _, c := range n.Virtual.Columns {
		names = append(names, n.Virtual.Table.Columns[c.Column].Name)
	}
	return "Compute " + strings.Join(names, ", ")
}
