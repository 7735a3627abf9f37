package planner

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/planner/plan"
)

// This file insures a plan that was chosen on a guess, by giving it rivals that can take over while it runs.
//
// Estimates assume that the rows which pass a filter are spread evenly. A walk in the order of id then finds
// ten overdue jobs at once, and beats reading them all from an index and sorting. But there may be none, or
// they may all lie at the far end. Likewise a join is ordered for the average value of a parameter, and a
// table is read in the way that suits the average outer row or subquery. The executor measures the chosen
// plan, prices the rivals by their outlines (outline.go), and changes to one that turns out to cost less.

const (
	// mostUninsured is how many times the other plan's cost a plan may lose, if it can have no fallback.
	mostUninsured = 10
	// mostRivals bounds the outlines that one fallback reads.
	mostRivals = 3
)

// stopsEarly reports whether the operators above are likely to take only the first of a source's rows.
func (w want) stopsEarly(source planned) bool {
	return w.rows > 0 && (source.sorted > 0 || len(w.order) == 0) && source.cost-source.upfront > negligibleCost
}

// insure gives chosen rivals from among all, where one of the options that it may run rests on a guess.
// They are the accesses whose ranges settle a condition that the option has to filter by. If there is none
// and the option counts on a LIMIT, they are those that give no order and are much cheaper to read to the end.
func (r *reading) insure(chosen access, options, all []access) access {
	if r.isVolatile() {
		return chosen
	}
	var rivals []access
	hopeful := false
	for _, a := range options {
		walks := r.want.stopsEarly(a.planned) && a.sorted >= chosen.sorted && a.filters()
		found := slices.DeleteFunc(slices.Clone(all), func(other access) bool {
			return !other.narrowsMoreThan(a) || !walks && !a.isGuessed() && !other.isGuessed()
		})
		if walks && len(found) == 0 && chosen.sorted > 0 {
			found = slices.DeleteFunc(slices.Clone(all), func(other access) bool { return other.cost >= a.cost/2 || other.sorted > 0 })
		}
		rivals, hopeful = append(rivals, found...), hopeful || walks
	}
	if rivals = worthTrying(rivals); len(rivals) == 0 {
		return chosen
	}
	first := chosen
	chosen.exact = nil
	chosen.build = func() plan.Node {
		var others []planned
		for _, a := range rivals {
			others = append(others, a.built())
		}
		return insured(r.want, first.built(), others, r.slots, hopeful)
	}
	return chosen
}

// filters reports whether the access may read rows that it does not give.
func (a access) filters() bool {
	return slices.ContainsFunc(a.paths, func(x *path) bool { return len(x.residual) > 0 })
}

// isGuessed reports whether the access's ranges come from an outer row or a subquery, which no estimate has seen.
func (a access) isGuessed() bool {
	return slices.ContainsFunc(a.paths, func(x *path) bool { return !x.isNarrowedBy((*plan.Expr).IsFixed) })
}

// narrowsMoreThan reports whether the access's ranges stand for a condition that another has to filter by.
func (a access) narrowsMoreThan(other access) bool {
	if a.paths[0].merged || len(a.paths) > 1 && a.sorted > 0 { // each has a twin that is cheaper to read whole
		return false
	}
	return slices.ContainsFunc(other.paths, func(x *path) bool {
		return !x.isOneKey() && slices.ContainsFunc(a.narrowed, func(c *plan.Expr) bool {
			return slices.Contains(x.residual, c) && !slices.Contains(other.narrowed, c)
		})
	})
}

// worthTrying returns the cheapest rivals, without any whose ranges stand for no condition that a cheaper one's do not.
func worthTrying(rivals []access) (kept []access) {
	slices.SortStableFunc(rivals, func(a, b access) int { return cmp.Compare(a.cost, b.cost) })
	for _, a := range rivals {
		if len(kept) < mostRivals && !slices.ContainsFunc(kept, func(cheaper access) bool { return isSubset(a.narrowed, cheaper.narrowed) }) {
			kept = append(kept, a)
		}
	}
	return kept
}

func isSubset(some, all []*plan.Expr) bool {
	return !slices.ContainsFunc(some, func(c *plan.Expr) bool { return !slices.Contains(all, c) })
}

// insured returns the operator that tries first, and may fall back on one of the rivals. All give rows in the given slots.
func insured(w want, first planned, rivals []planned, slots []plan.Slot, hopeful bool) *plan.Fallback {
	f := &plan.Fallback{Estimate: plan.Estimate(first.rows), First: first.node, Slots: w.slots.Among(slots)}
	if !hopeful {
		f.Expected = first.cost
	}
	for _, rival := range rivals {
		node := sorted(rival, w.order[:first.sorted], f.Slots).node
		f.Rivals = append(f.Rivals, plan.Rival{Node: node, Outline: new(outliner).of(node, 0)})
	}
	return f
}

// rivalOrders returns orders of the join that start with another relation than chosen does, and with ranges of it that can be counted.
func (j *joiner) rivalOrders(chosen, best *ordering, gambles bool) (rivals []planned) {
	if gambles {
		rivals = append(rivals, j.built(best))
	}
	// A plan holds its relations once for each rival, which joins within joins would multiply.
	if len(j.members) > beamWidth || slices.ContainsFunc(j.members, func(m *member) bool { return m.holdsJoin() }) {
		return rivals
	}
	j.taken = 1
	for _, m := range j.members {
		if m.requires != 0 || m.optional || chosen.startsWith(m) || gambles && best.startsWith(m) || !j.mayTry() {
			continue
		}
		var start outliner
		first := j.extend(nil, m)
		if start.of(first.step.loop.build(), 0); !start.counts {
			continue
		}
		j.effort += len(j.members) * len(j.members)
		if o := j.search([]*ordering{&first}); o != nil {
			rivals = append(rivals, j.built(o))
		}
	}
	slices.SortStableFunc(rivals, func(a, b planned) int { return cmp.Compare(a.cost, b.cost) })
	return rivals[:min(len(rivals), mostRivals)]
}

// holdsJoin reports whether the relation is made, at any depth, by joining others.
func (r *relation) holdsJoin() bool {
	return r.nested != nil || r.derived != nil && slices.ContainsFunc(r.derived.blocks, func(b *block) bool {
		return len(b.from.relations) > 1 || slices.ContainsFunc(b.from.relations, (*relation).holdsJoin)
	})
}
