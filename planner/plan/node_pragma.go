package plan

// ReadPragma gives one row, whose columns all hold the present value of a pragma that the connection answers.
type ReadPragma struct {
	Estimate
	Name  string
	Slots []Slot
}

func (n *ReadPragma) String() string { return "Pragma " + n.Name }
