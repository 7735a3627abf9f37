package plan

// An EngineView is a built-in view of what the engine is doing. Its rows come from the engine, when a query reads it.
type EngineView struct {
	Name    string
	Columns []string
}

// The engine's views.
var (
	Activity = &EngineView{
		"sett_activity", []string{"session", "process", "state", "statement", "age", "transaction_age", "turn", "turn_age", "self"},
	}
	Statements = &EngineView{"sett_statements", []string{"statement", "calls", "time", "waiting", "keys_read"}}
	Nodes      = &EngineView{"sett_nodes", []string{"address", "role", "position", "lag", "self"}}
)

// EngineReport gives the rows of an EngineView.
type EngineReport struct {
	Estimate
	View  *EngineView
	Slots []Slot
}

func (n *EngineReport) String() string { return "Report on " + n.View.Name }
