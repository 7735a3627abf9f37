package executor

import (
	"context"

	"github.com/settdb/sett/planner/plan"
)

// PopSets is what a blocking pop finds in one state of its sets.
type PopSets struct {
	// Names are in the command's order. Filled are those that have members, of which the pop takes from the first.
	Names, Filled []string
	Empty         map[string]bool
	// Timeout is the command's, in seconds. Zero means none.
	Timeout float64
}

func waitOf(planned *plan.Plan) *plan.Wait {
	if command, ok := planned.Root.(*plan.Command); ok {
		return command.Wait
	}
	return nil
}

// LookAtSets checks the arguments of a blocking pop and reads its sets, without changing them. Env.Tx must be nil.
func (p *Program) LookAtSets(ctx context.Context, env Env) (PopSets, error) {
	wait, run := waitOf(p.plan), p.wait.Start(ctx, env)
	defer run.Close()
	sets := PopSets{Empty: map[string]bool{}}
	for run.Next() {
		name := run.values[wait.Set].Text()
		if sets.Names = append(sets.Names, name); run.values[wait.HasMembers].Truth() {
			sets.Filled = append(sets.Filled, name)
		} else {
			sets.Empty[name] = true
		}
		sets.Timeout = run.values[wait.Timeout].Real()
	}
	return sets, run.Err()
}
