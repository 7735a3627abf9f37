package executor

import (
	"context"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// Reports gives the rows of the views of what the engine is doing.
type Reports interface {
	// Report returns a view's rows as they are now.
	Report(ctx context.Context, view *plan.EngineView) ([][]value.Value, error)
}

// An engineReport asks once in a run, so that it gives the same rows each time that a join opens it.
type engineReport struct {
	m         *machine
	plan      *plan.EngineReport
	asked     bool
	all, rest [][]value.Value
}

func (c *compiler) newEngineReport(node *plan.EngineReport) operator {
	r := &engineReport{m: c.m, plan: node}
	c.m.forget = append(c.m.forget, func() { r.asked, r.all, r.rest = false, nil, nil })
	return r
}

func (r *engineReport) open() {
	if !r.asked {
		all, err := r.m.Session.Reports.Report(r.m.ctx, r.plan.View)
		if r.asked = true; r.m.check(err) {
			r.all = all
		}
	}
	r.rest = r.all
}

func (r *engineReport) close() {}

func (r *engineReport) next() bool {
	if len(r.rest) == 0 {
		return false
	}
	r.m.restore(r.plan.Slots, r.rest[0])
	r.rest = r.rest[1:]
	return r.m.tick()
}
