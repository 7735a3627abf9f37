package plan

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
)

// Triggers are those that one kind of change to a row fires, in their order. A change that fires none has nil.
type Triggers struct {
	// Before holds a view's INSTEAD OF triggers too.
	Before, After []*Trigger
	// Assigned is the positions of the columns that an update sets. The others keep what a BEFORE trigger writes to them.
	Assigned []int
}

// A Trigger is a plan of its own, with its own slots. Its parameters are the values of the
// row OLD and then those of NEW. A step may lead back to the trigger, so plans can have cycles here.
type Trigger struct {
	Estimate
	*catalog.Trigger
	Width int   // of a row
	When  *Expr // nil if it always fires
	Steps []Node
	Slots int
	Naive bool // as in a Plan
	// Recursive lets it fire while it is running.
	Recursive bool
	// Broken says why the trigger could not be planned. Firing it gives that error.
	Broken error
}

func (n *Trigger) String() string { return "Trigger " + n.Name }

// Raised is the error with which RAISE stops the expression that it stands in. The trigger takes it from there.
type Raised struct {
	Action  catalog.ConflictAction
	Message string
}

func (r *Raised) Error() string { return r.Message }

// InsteadOf is an INSERT, UPDATE or DELETE on a view. It fires the triggers for each row of Input, and writes nothing itself.
type InsteadOf struct {
	Estimate
	Input Node
	// Old is nil for an insert, and New for a delete.
	Old, New   []*Expr
	Affinities []value.Affinity // of the view's columns
	// Row is the first slot of the row that RETURNING reads.
	Row      Slot
	Triggers *Triggers

	Label string
}

func (n *InsteadOf) String() string { return n.Label }
