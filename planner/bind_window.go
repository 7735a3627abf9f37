package planner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/sqltext"
	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/planner/plan"
)

var windowFunctions = map[string]arity{
	"row_number": {}, "rank": {}, "dense_rank": {}, "percent_rank": {}, "cume_dist": {}, "ntile": {1, 1},
	"lag": {1, 3}, "lead": {1, 3}, "first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2},
}

func (p *planner) bindWindowCall(name string, aggregate *function.Aggregate, e *parser.Call, s *scope) (*plan.Expr, error) {
	switch {
	case !s.windowed:
		return nil, fmt.Errorf("misuse of window function %s()", name)
	case e.Distinct || len(e.OrderBy) > 0:
		return nil, fmt.Errorf("window function %s() takes no DISTINCT or ORDER BY among its arguments", name)
	case aggregate == nil && e.Filter != nil:
		return nil, fmt.Errorf("%s() is no aggregate, so it takes no FILTER", name)
	case aggregate == nil:
		if err := windowFunctions[name].check(name, len(e.Args)); err != nil {
			return nil, err
		}
	}
	inside := *s
	inside.windowed = false
	parts, err := p.bindCallParts(aggregate, e, &inside)
	if err != nil {
		return nil, err
	}
	definition, err := expandWindow(*e.Over, s.windows)
	if err != nil {
		return nil, err
	}
	partition, err := p.bindAll(&inside, definition.PartitionBy...)
	if err != nil {
		return nil, err
	}
	w := &plan.Window{Partition: ascending(partition)}
	if w.Order, err = p.bindSortKeys(definition.OrderBy, &inside); err != nil {
		return nil, err
	}
	call := &plan.WindowCall{AggregateCall: *parts, Name: name}
	if call.Frame, err = p.bindFrame(definition.Frame, len(w.Order)); err != nil {
		return nil, err
	}
	call.Slot = p.newSlots(1)
	s.block.addWindowCall(w, call)
	s.block.windowCalls++
	return resultOf(&call.AggregateCall, name), checkWidth(s.block.windowCalls, "window functions in a SELECT")
}

// addWindowCall lets the calls with one partition and order share a sort.
func (b *block) addWindowCall(w *plan.Window, call *plan.WindowCall) {
	for _, other := range b.windows {
		if slices.EqualFunc(other.Partition, w.Partition, plan.SortKey.Equal) && slices.EqualFunc(other.Order, w.Order, plan.SortKey.Equal) {
			other.Calls = append(other.Calls, call)
			return
		}
	}
	w.Calls = []*plan.WindowCall{call}
	b.windows = append(b.windows, w)
}

func (b *block) windowSlots() (slots []plan.Slot) {
	for _, w := range b.windows {
		for _, call := range w.Calls {
			slots = append(slots, call.Slot)
		}
	}
	return slots
}

// expandWindow fills in what w takes from the named window that it is based on.
func expandWindow(w parser.Window, defined []parser.NamedWindow) (parser.Window, error) {
	if w.Base == "" {
		return w, nil
	}
	var known []string
	for i, candidate := range defined {
		if known = append(known, string(candidate.Name)); !catalog.SameName(string(candidate.Name), string(w.Base)) {
			continue
		}
		base, err := expandWindow(*candidate.Window, defined[:i])
		if err != nil {
			return w, err
		}
		adds := len(w.OrderBy) > 0 || w.Frame != nil
		if len(w.PartitionBy) > 0 || len(w.OrderBy) > 0 && len(base.OrderBy) > 0 || adds && base.Frame != nil {
			return w, fmt.Errorf("cannot override the PARTITION BY, ORDER BY or frame of window %s", w.Base)
		}
		base.OrderBy, base.Frame = slices.Concat(base.OrderBy, w.OrderBy), cmp.Or(base.Frame, w.Frame)
		return base, nil
	}
	return w, sqlerr.Unknown("window", string(w.Base), known)
}

func (p *planner) bindFrame(f *parser.Frame, orderKeys int) (plan.Frame, error) {
	if f == nil {
		return plan.Frame{Unit: "RANGE", Start: plan.FrameEdge{Side: -1}}, nil
	}
	frame := plan.Frame{Unit: f.Unit, Exclude: sqltext.When(f.Exclude != "NO OTHERS", f.Exclude)}
	var err error
	if frame.Start, err = p.bindFrameEdge(f.Start); err == nil && f.End != nil {
		frame.End, err = p.bindFrameEdge(*f.End)
	}
	if err == nil && frame.Unit == "RANGE" && (frame.Start.Offset != nil || frame.End.Offset != nil) && orderKeys != 1 {
		err = errors.New("RANGE with offset PRECEDING/FOLLOWING requires one ORDER BY expression")
	}
	return frame, err
}

func (p *planner) bindFrameEdge(bound parser.FrameBound) (edge plan.FrameEdge, err error) {
	switch bound.Kind {
	case "PRECEDING", "UNBOUNDED PRECEDING":
		edge.Side = -1
	case "FOLLOWING", "UNBOUNDED FOLLOWING":
		edge.Side = +1
	}
	edge.Offset, err = p.bind(bound.Offset, p.newScope(nil))
	return edge, err
}
