package executor

import (
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// Pragmas answers those pragmas whose values no plan can hold, such as page_count.
type Pragmas interface {
	// Pragma returns a pragma's value, for a statement that reads from r.
	Pragma(name string, r kv.Reader) value.Value
}

type readPragma struct {
	m    *machine
	plan *plan.ReadPragma
	done bool
}

func (r *readPragma) open()  { r.done = false }
func (r *readPragma) close() {}

func (r *readPragma) next() bool {
	if r.done {
		return false
	}
	r.done = true
	v := r.m.Session.Pragmas.Pragma(r.plan.Name, r.m.Reader)
	for _, slot := range r.plan.Slots {
		r.m.values[slot] = v
	}
	return r.m.tick()
}
