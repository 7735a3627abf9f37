package plan

// Each of these nodes acts on the whole sorted set that its Key names, and then gives one row.

// ReadExpiry gives a set's deadline, or NULL, and the transaction's time. Both are Unix milliseconds.
type ReadExpiry struct {
	Estimate
	Key           *Expr
	Deadline, Now Slot
}

// WriteExpiry gives a set a deadline, or with NULL none.
type WriteExpiry struct {
	Estimate
	Key, Deadline *Expr
}

// DeleteSet empties a set. It runs Members unless the set is large, and nothing has to hear of each member's going.
type DeleteSet struct {
	Estimate
	Key     *Expr
	Members *Delete
}

func (*ReadExpiry) String() string  { return "Read expiry" }
func (*WriteExpiry) String() string { return "Write expiry" }
func (*DeleteSet) String() string   { return "Delete set" }
