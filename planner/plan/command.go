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
	// Wait is set for a blocking pop.
	Wait *Wait

	Name string
}

func (n *Command) String() string { return n.Name }

// A Wait is the part of a blocking pop's plan that tells what the pop waits for. It only reads, so it
// can run on a snapshot, apart from the pop. It refuses the same arguments that the pop would.
type Wait struct {
	// Root gives a row for each of the command's sets, in the command's order.
	Root Node
	// These hold the set's name, whether it has members, and the command's timeout in seconds.
	Set, HasMembers, Timeout Slot
}
