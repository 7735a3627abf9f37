package plan

// Sweep deletes the expired rows of its target's table, oldest first.
type Sweep struct {
	Estimate
	Target   *Target
	Triggers *Triggers
}

func (n *Sweep) String() string { return "Remove expired rows of " + n.Target.Table.Name }

// An Expiry finds the entries of a table's expired rows. It has slots of its own, and is part of no plan.
type Expiry struct {
	// Indexers follow the table's AllIndexes. One that cannot be bound is nil.
	Indexers []*Indexer
	// Columns are those that the expiring index is computed from.
	Columns []int
	Slots   int
}
