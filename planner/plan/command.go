package plan

// Command is the root of a sorted-set command's plan.
type Command struct {
	Estimate
	// Arguments are evaluated first, so that a bad one is refused whatever the sets hold.
	Arguments []*Expr
	// Before, if set, runs to its end. Reply, like all of a statement, does not see its writes.
	Before, Reply Node
	// Count is the slot of a reply that is a count, which is then also the rows affected.
	Count *Slot

	Name string
}

func (n *Command) String() string { return n.Name }
