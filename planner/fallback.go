package planner

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/catalog"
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
	// mostRisked is the same for a trial, whose fallback gives up only after many rows.
	mostRisked = 100
	// mostRivals bounds the outlines that one fallback reads.
	mostRivals = 3
	// mostTrials bounds the rivals that it tries besides.
	mostTrials = 2
)

// streams reports whether the operators above are likely to take only the first of a source's rows.
func (w want) streams(source planned) bool {
	return w.rows > 0 && (source.sorted > 0 || len(w.order) == 0)
}

// stopsEarly reports whether that spares much.
func (w want) stopsEarly(source planned) bool {
	return w.streams(source) && source.cost-source.upfront > negligibleCost
}

// A rival is a plan that may take over from another.
type rival struct {
	planned
	// trial says that it counts on ending early, so that only running it shows its cost.
	trial bool
	least float64 // the cost of the subqueries that it starts with
}

// A rivalAccess is a rival whose operators are still to be made.
type rivalAccess struct {
	access
	trial bool
}

// insure gives chosen its rivals from among all.
func (r *reading) insure(chosen access, all []access) access {
	rivals, first := r.rivalsOf(chosen, nil, all), chosen
	if len(rivals) == 0 {
		return chosen
	}
	if rivals[len(rivals)-1].trial && r.alone && r.want.rows > 0 {
		chosen.planned = sorted(chosen.planned, r.want.order, nil)
	}
	order := r.want.order[:chosen.sorted]
	chosen.exact, chosen.build = nil, func() plan.Node { return r.insuredNode(first, rivals, order) }
	return chosen
}

// rivalsOf returns those of all that may turn out to be much cheaper than a, which was picked from among options if there are any.
func (r *reading) rivalsOf(a access, options, all []access) (rivals []rivalAccess) {
	if r.isVolatile() || a.isRanked() || r.want.counting && !a.filters() {
		return nil
	}
	costly := a.cost > negligibleCost || r.isProbed(a) || a.isGuessed()
	streams := r.want.streams(a.planned)
	walks := costly && a.filters() && (streams || a.paths[0].first)
	// Its ranges may settle a condition that a has to filter by. That matters where an estimate has not seen them.
	counted := slices.DeleteFunc(slices.Clone(all), func(other access) bool {
		unseen := other.isGuessed() || r.isProbed(other) && !slices.ContainsFunc(options, other.isSame)
		spares := other.bounded && slices.ContainsFunc(a.narrowed, hasUncorrelated) && !slices.ContainsFunc(other.narrowed, hasUncorrelated)
		return !costly || other.paths[0].first || !spares && !other.narrowsMoreThan(a) || !walks && !a.isGuessed() && !unseen
	})
	if walks && len(counted) == 0 && (a.sorted > 0 || a.paths[0].first) {
		whole := slices.MinFunc(all, func(a, b access) int { return cmp.Compare(a.worstCost(), b.worstCost()) })
		if whole.worstCost() < a.worstCost()/2 {
			counted = append(counted, whole)
		}
	}
	for _, other := range worthTrying(counted) {
		rivals = append(rivals, rivalAccess{other, false})
	}
	if !costly || streams && !a.filters() && a.sorted == len(r.want.order) || !r.alone && !walks || !r.planner.isMeasured(r.table) {
		return rivals
	}
	for _, other := range r.trialsOf(a, all) {
		rivals = append(rivals, rivalAccess{other, true})
	}
	return rivals
}

// trialsOf returns other paths that give their rows as they read them, and so may find the wanted ones at once where a does not.
func (r *reading) trialsOf(a access, all []access) (trials []access) {
	streams := r.want.streams(a.planned)
	candidates := slices.DeleteFunc(slices.Clone(all), func(other access) bool {
		if r.want.rows == 0 { // only a search for the first row of each prefix ends early
			return !a.paths[0].first || !a.filters() || !other.paths[0].first || other.sorted < a.sorted
		}
		return other.sorted == 0 && len(r.want.order) > 0 || other.upfront > negligibleCost ||
			other.paths[0].first && r.want.reach() == 1 || // up to its first row, it is the plain walk of its index
			!r.alone && other.sorted < a.sorted || !a.filters() && streams && other.sorted <= a.sorted ||
			streams && !other.narrowsMoreThan(a) && (len(r.want.order) == 0 && !a.skips() || other.paths[0].scan.Index == a.paths[0].scan.Index && !other.paths[0].first)
	})
	r.sortByTotal(candidates)
	for _, other := range candidates {
		if len(trials) < mostTrials && !other.readsLike(a) && !slices.ContainsFunc(trials, other.readsLike) {
			trials = append(trials, other)
		}
	}
	if streams && a.filters() && len(trials) < mostTrials {
		if reversed, ok := r.tiesReversed(a); ok {
			trials = append(trials, reversed)
		}
	}
	return trials
}

// readsLike reports whether two accesses meet the same rows in the same order, as with an index and its descending twin.
func (a access) readsLike(other access) bool {
	return slices.EqualFunc(a.paths, other.paths, func(x, y *path) bool {
		return x == y || x.prefixes == nil && y.prefixes == nil && x.merged == y.merged && x.covering == y.covering &&
			x.scan.Index.Where == y.scan.Index.Where && slices.Equal(x.scan.Narrowed, y.scan.Narrowed) &&
			slices.EqualFunc(x.scan.Index.Order, y.scan.Index.Order, func(p, q catalog.KeyPart) bool {
				return p.SortsAs(q) && (p.Desc != x.scan.Reverse) == (q.Desc != y.scan.Reverse)
			})
	})
}

// worstCost is that of an access that finds no row.
func (a access) worstCost() float64 {
	if x := a.paths[0]; x.first {
		return x.fixedCost + float64(x.statistics.Keys)*x.perKey
	}
	return a.cost
}

func (a access) isSame(other access) bool { return slices.Equal(a.paths, other.paths) }

// insuredNode makes the operators of an access and its rivals, which all give their rows in the order.
func (r *reading) insuredNode(a access, rivals []rivalAccess, order []plan.SortKey) plan.Node {
	first := r.want.sortedTop(a.built(), order, r.slots, r.alone)
	var others []rival
	unmixed := a.paths[0].first
	for _, other := range rivals {
		if other.trial && len(order) == 0 && len(r.want.order) > 0 {
			continue
		}
		built := rival{planned: other.built(), trial: other.trial}
		unmixed = unmixed || other.paths[0].first
		for _, x := range other.paths {
			built.least += x.upfront * float64(btoi(!x.merged))
		}
		others = append(others, built)
	}
	first.sorted = len(order)
	// A path that gives one row of each kind cannot go on where another has left off, if the order matters.
	terms := insurance{hopeful: r.want.streams(a.planned) || a.paths[0].first, unmixed: unmixed && r.variesIn(order)}
	return terms.insured(r.want, first, others, r.slots)
}

// sortedTop is sorted, for rows of which only the first may be wanted.
func (w want) sortedTop(source planned, order []plan.SortKey, slots []plan.Slot, alone bool) planned {
	result := sorted(source, order, w.slots.Among(slots))
	if source.sorted < len(order) {
		result.node.(*plan.Sort).Top = alone && w.rows > 0
	}
	return result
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
		// A skip scan has its seeks to make, however few keys it finds.
		outdoes := func(cheaper access) bool {
			return isSubset(a.narrowed, cheaper.narrowed) && (a.skips() || !cheaper.skips())
		}
		if len(kept) < mostRivals && !slices.ContainsFunc(kept, outdoes) {
			kept = append(kept, a)
		}
	}
	return kept
}

func isSubset(some, all []*plan.Expr) bool {
	return !slices.ContainsFunc(some, func(c *plan.Expr) bool { return !slices.Contains(all, c) })
}

// An insurance is what a fallback needs to know of its first plan.
type insurance struct {
	hopeful bool // it counts on ending early
	unmixed bool // its rivals may give other rows
}

// insured returns the operator that tries first, and may fall back on one of the rivals. All give rows in the given slots.
func (terms insurance) insured(w want, first planned, rivals []rival, slots []plan.Slot) plan.Node {
	f := &plan.Fallback{Estimate: plan.Estimate(first.rows), First: first.node, Slots: w.slots.Among(slots)}
	if !terms.hopeful {
		f.Expected = first.cost
	}
	f.Unmixed, f.Blocking = terms.unmixed, isWholeSort(first.node)
	for _, r := range rivals {
		node := sorted(r.planned, w.order[:first.sorted], f.Slots).node
		if !r.trial {
			f.Rivals = append(f.Rivals, plan.Rival{Node: node, Outline: new(outliner).of(node, 0), Least: r.least})
			continue
		}
		// A trial that takes over may be kept to its end, so its worst case must be bearable.
		if r.cost > mostRisked*first.cost || terms.unmixed && r.cost > mostUninsured*first.cost {
			continue
		}
		outline, filter := withoutLastFilter(node)
		f.Rivals = append(f.Rivals, plan.Rival{Node: node, Outline: outline, Filter: filter, Wanted: cmp.Or(w.reach(), max(1, r.rows)), Least: r.least})
		// Without a LIMIT, the first plan searches each prefix for a row. No outline shows how long that takes, so it gets no second turn.
		if f.Outline == nil && w.rows > 0 {
			f.Outline = new(outliner).of(first.node, 0)
		}
	}
	if len(f.Rivals) == 0 {
		return first.node
	}
	// A trial that succeeds does so soon, and then spares reading the other outlines.
	slices.SortStableFunc(f.Rivals, func(a, b plan.Rival) int { return cmp.Compare(b.Wanted, a.Wanted) })
	return f
}

func isWholeSort(node plan.Node) bool {
	sort, ok := node.(*plan.Sort)
	return ok && sort.Presorted == 0
}

// allowsRivals reports whether the join is small enough for a plan to hold its relations once for each rival. Joins within joins would multiply that.
func (j *joiner) allowsRivals() bool {
	return len(j.members) <= beamWidth && !slices.ContainsFunc(j.members, func(m *member) bool { return m.holdsJoin() })
}

// rivalOrders returns orders of the join that start with another relation than those taken do, and with ranges of it that can be counted.
// Tables that give one row come first in all.
func (j *joiner) rivalOrders(taken ...*ordering) (rivals []rival) {
	lead := j.withSingleRows(nil, true)
	for _, m := range j.members {
		if !lead.admits(m) || m.optional || !j.mayTry() || slices.ContainsFunc(taken, func(o *ordering) bool { return o.firstAfter(lead.set()) == m }) {
			continue
		}
		first := j.extend(lead, m)
		if !hasRanges(first.step.loop.build()) {
			continue
		}
		j.effort += len(j.members) * len(j.members)
		if o := j.search([]*ordering{&first}); o != nil {
			rivals = append(rivals, rival{planned: j.built(o)})
		}
	}
	slices.SortStableFunc(rivals, func(a, b rival) int { return cmp.Compare(a.cost, b.cost) })
	return rivals[:min(len(rivals), mostRivals)]
}

// holdsJoin reports whether the relation is made, at any depth, by joining others.
func (r *relation) holdsJoin() bool {
	return r.nested != nil || r.derived != nil && slices.ContainsFunc(r.derived.blocks, func(b *block) bool {
		return len(b.from.relations) > 1 || slices.ContainsFunc(b.from.relations, (*relation).holdsJoin)
	})
}
