package planner

import (
	"bytes"
	"maps"
	"math"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file estimates how many rows an operator gives, and what they cost.
//
// The estimates come from the catalog's statistics where there are any, and from fixed guesses elsewhere.
// For example, reading 100 rows through an index that lacks a needed column costs one seek, 100 steps and
// 100 gets: 20 + 100 + 1200. That beats a full scan if the table has more than 1300 rows. A wrong estimate
// can make a query slow, but never changes its result.

// The cost model. Its unit is one step of a cursor, with the row decoded.
const (
	costSeek      = 20 // opening a cursor on a range
	costGet       = plan.CostOfGet
	costSkip      = 7   // a seek of a skip scan, which lands near the one before
	costRank      = 40  // counting, or skipping, through a ranked index
	costHashBuild = 2   // a row put in a hash table
	costHashProbe = 0.7 // a row looked for there
	costHashMatch = 0.2 // a row found there
	costCompare   = 0.3 // one comparison of a sort

	// A plan that costs less than this in full is not worth a fallback, or planning in another way.
	negligibleCost = 200
	// A hash table of more rows than this is likely to pass the memory limit.
	mostHashedRows = 250_000
	// A hash join looks rows up directly until that has cost this share of reading the rows for its hash table.
	directShare = 0.8
	// A hash join reads the rows for its hash table first if that costs less than this share of its other side.
	buildFirstShare = 1.0 / 8
)

// Guesses, where statistics are silent.
const (
	guessedEqualShare   = 0.1 // of rows that an equality keeps
	guessedRangeShare   = 0.25
	guessedOtherShare   = 0.5
	guessedKeyShare     = 0.02 // an indexed column was chosen for telling rows apart
	guessedListLength   = 25   // of an IN subquery
	guessedLimit        = 20   // of LIMIT ?
	guessedFunctionRows = 10
	guessedRecursion    = 100
	guessedRuns         = 100 // of a correlated subquery or a recursive step
)

// A want is what the operators above need of a join.
type want struct {
	slots plan.SlotSet
	order []plan.SortKey
	// rows is how many are taken, if not all. Before them, skipped are passed over.
	rows, skipped float64
	grouping      bool // without the order, rows are hashed instead of sorted
	counting      bool // only the number of rows matters
	// stable says that rows which tie in order must keep the order of a sorted view, which group_concat or a window would show.
	stable bool
	// distinct, if set, says that of rows which are equal in these values, any one will do.
	distinct []plan.SortKey
	// constant holds the slots of relations that were joined earlier, and whose rows do not tie in the order so far.
	constant plan.SlotSet
}

// reach is how many rows are read in all, or 0 if there is no limit. An unknown OFFSET is taken for that of an early page.
func (w want) reach() float64 {
	switch {
	case w.rows == 0:
		return 0
	case math.IsInf(w.skipped, 1):
		return w.rows + guessedLimit
	}
	return w.rows + w.skipped
}

// slotsWith returns the slots that are read above or by the expressions.
func (w want) slotsWith(exprs []*plan.Expr) plan.SlotSet {
	slots := plan.SlotSet{}
	maps.Copy(slots, w.slots)
	slots.AddAll(exprs...)
	return slots
}

// planned is an operator with what choosing among operators needs to know.
type planned struct {
	node       plan.Node
	rows, cost float64
	upfront    float64    // the part of the cost that is paid before the first row, as all of a sort's is
	sorted     int        // how many leading keys of the wanted order it delivers
	exact      *plan.Scan // the scan that alone decides its rows, if there is one
}

// costOfFirst is the cost of taking only so many rows.
func (p planned) costOfFirst(rows float64) float64 {
	return p.upfront + (p.cost-p.upfront)*min(1, rows/max(p.rows, 1))
}

// filtered returns the rows that meet conditions.
func (p planned) filtered(conditions []*plan.Expr) planned {
	if len(conditions) > 0 {
		p.rows, p.exact = p.rows*shareOfAll(conditions), nil
		p.node = filtered(p.node, conditions, p.rows)
	}
	return p
}

// total is the cost of a source of rows together with what w does with them.
func (w want) total(p planned, ranked bool) float64 {
	skipped := min(w.skipped, p.rows/2)
	switch {
	case w.counting && ranked:
		return min(p.cost, 2*costRank) - 1
	case p.sorted < len(w.order) && w.grouping && (p.sorted == 0 || w.rows == 0):
		return p.cost + p.rows*costHashProbe
	case p.sorted < len(w.order) && (p.sorted == 0 || w.rows == 0):
		return p.cost + sortCost(p.rows, w.rows+skipped)
	case w.rows == 0:
		return p.cost
	case p.sorted < len(w.order):
		// The sort reads on to the end of a run of equal leading keys.
		read := min(p.rows, w.rows+skipped+p.rows*guessedKeyShare)
		return p.costOfFirst(read) + sortCost(read, w.rows)
	case ranked && skipped > 0:
		return p.costOfFirst(w.rows) + min(skipped, costRank) - 1
	default:
		return p.costOfFirst(w.rows + skipped)
	}
}

// sortCost is that of sorting rows to keep the first top, or all if that is zero.
func sortCost(rows, top float64) float64 {
	if top == 0 || top > rows {
		top = rows
	}
	return costSeek + rows*(1+costCompare*math.Log2(top+2))
}

// tableRows is how many rows a table is taken to have. A small one may well have grown.
func (p *planner) tableRows(table *catalog.Table) float64 {
	if s := p.statistics(table); s != nil {
		return float64(max(s.Rows, catalog.SmallTable))
	}
	return catalog.SmallTable
}

// rowsPerValue estimates how many of a join's rows are equal in all the keys, or returns guess if no index tells.
func (p *planner) rowsPerValue(tree joinTree, keys []plan.SortKey, guess float64) float64 {
	if len(keys) == 0 {
		return guess
	}
	if len(tree.relations) == 1 {
		r := &reading{relation: tree.relations[0]}
		for _, x := range r.indexers {
			if r.partsHolding(keys, x.Index) == len(keys) && x.Where == nil {
				if s := p.statistics(r.table).Of(x.Index); s != nil {
					return float64(s.Keys) / float64(max(1, s.Distinct[len(keys)-1]))
				}
			}
		}
	}
	if guess <= 1 {
		return guess
	}
	return min(guess, p.mostRowsPerValue(tree, keys))
}

// mostRowsPerValue bounds that by the indexes on some of the keys: rows that are equal in all are made from rows of each
// relation that are equal in its own. It is infinite if some relation has no such index.
func (p *planner) mostRowsPerValue(tree joinTree, keys []plan.SortKey) float64 {
	product := 1.0
	for _, r := range tree.relations {
		own := slices.DeleteFunc(slices.Clone(keys), func(key plan.SortKey) bool { return r.columnIn(key.Expr) < 0 })
		most := math.Inf(1)
		if q := r.derived; q != nil && len(own) > 0 && len(q.blocks) == 1 && q.blocks[0].isPlain(q) {
			most = p.mostRowsPerValue(q.blocks[0].from, q.blocks[0].orderInside(q, own))
		}
		for _, x := range r.indexers {
			n := 0
			for n < len(x.Index.Parts) && slices.ContainsFunc(own, func(key plan.SortKey) bool { return r.partOf(key).SortsAs(x.Index.Parts[n]) }) {
				n++
			}
			if n == 0 || x.Where != nil {
				continue
			}
			if s := p.statistics(r.table).Of(x.Index); s != nil {
				most = min(most, max(1, float64(s.Keys)/float64(max(1, s.Distinct[n-1]))))
			}
		}
		product *= most
	}
	return product
}

// share guesses the share of rows that meet a condition.
func share(c *plan.Expr) float64 {
	switch c.Op {
	case plan.OpAnd:
		return shareOfAll(c.Args)
	case plan.OpOr:
		missed := 1.0
		for _, arg := range c.Args {
			missed *= 1 - share(arg)
		}
		return 1 - missed
	case plan.OpCall: // most likely LIKE or GLOB
		return guessedEqualShare
	case plan.OpNot:
		return 1 - share(c.Args[0])
	case plan.OpPrecedes:
		return guessedRangeShare
	case plan.OpIn:
		return min(guessedOtherShare, guessedEqualShare*float64(len(c.Args)-1))
	case plan.OpCompare, plan.OpRowCompare:
		switch c.Cmp {
		case plan.Eq, plan.Is:
			return guessedEqualShare
		case plan.Ne, plan.IsNot:
			return 1 - guessedEqualShare
		}
		return guessedRangeShare
	}
	return guessedOtherShare
}

func shareOfAll(conditions []*plan.Expr) float64 {
	kept := 1.0
	for _, c := range conditions {
		kept *= share(c)
	}
	return kept
}

// estimate sets how many ranges and keys a path reads, and what that costs.
func (p *planner) estimate(x *path) {
	x.ranges, x.upfront = 1, 0
	if x.prefixes != nil {
		x.ranges = x.prefixes.EstimatedRows()
	}
	for _, match := range x.scan.Equal {
		if match.Query == nil {
			x.ranges *= float64(len(match.Values))
			continue
		}
		sub := p.estimated(match.Query)
		if x.ranges *= sub.listLength(); sub.Lookup != nil || sub.Implied {
			x.upfront += sub.whole.cost // which other paths can do without
		}
	}
	p.estimateKeys(x)
	if x.prefixes != nil {
		x.fixedCost += x.prefixes.EstimatedRows() * costSkip * float64(x.prefixes.Scan.PartitionsPerRange())
	}
	if x.fixedCost += x.upfront; x.merged {
		x.upfront = x.fixedCost
	}
	for _, c := range x.residual {
		x.fixedCost += p.costOfTesting(c, x.keys)
	}
}

func (p *planner) estimateKeys(x *path) {
	scan, index := x.scan, x.scan.Index
	places := float64(scan.PartitionsPerRange())
	if scan.IsGet() {
		x.keys, x.guess, x.fixedCost = x.ranges, 1, x.ranges*places*costGet
		return
	}
	rows := p.tableRows(index.Table)
	x.statistics = p.statistics(index.Table).Of(index)
	if x.statistics != nil {
		rows = float64(max(1, x.statistics.Keys))
	} else if index.Where != "" {
		rows *= guessedEqualShare
	}
	x.guess = rows * math.Pow(guessedKeyShare, float64(len(scan.Equal)))
	if fixed := min(len(scan.Equal), len(index.Parts)); fixed > 0 && x.statistics != nil {
		x.guess = rows / float64(max(1, x.statistics.Distinct[fixed-1]))
	}
	for _, bound := range scan.Bounds {
		if len(bound.Values) > 0 {
			x.guess *= guessedRangeShare
		}
	}
	if scan.Pattern != nil {
		x.guess *= guessedKeyShare
	}
	x.keys, x.fixedCost = min(rows, x.ranges*max(x.guess, 1)), x.ranges*places*costSeek
	if x.prefixes != nil {
		x.fixedCost = x.ranges * places * costSkip
	}
	if x.statistics != nil && len(scan.Narrowed) > 0 && scan.Pattern == nil && x.ranges <= 100 {
		if keys, ok := x.sampledKeys(); ok {
			x.keys = max(1, min(rows, keys))
		}
	}
	if slices.ContainsFunc(scan.Partition, func(m plan.PartitionMatch) bool { return m.Equal < 0 }) {
		x.keys *= places / float64(index.Table.Partitions)
	}
}

func isConstant(e *plan.Expr) bool { return e.Op == plan.OpConst }

// sampledKeys estimates a path's keys from the samples, if constants are all that narrows it.
func (x *path) sampledKeys() (keys float64, ok bool) {
	skipped, prefixes := 0, [][]byte{x.scan.Index.Prefix()}
	if x.prefixes != nil {
		skipped, prefixes = len(x.prefixes.Slots), x.sampledPrefixes()
	}
	if rest := changed(x.scan, func(s *plan.Scan) { s.Equal = s.Equal[skipped:] }); len(prefixes) == 0 || !rest.Every(isConstant) {
		return 0, false
	}
	var sum catalog.RangeSum
	for _, prefix := range prefixes {
		x.sample(&sum, prefix, skipped)
	}
	if x.prefixes != nil {
		return x.statistics.Total(sum, x.prefixes.EstimatedRows()/float64(len(prefixes))), true
	}
	return x.statistics.Total(sum, 1), true
}

// sample adds to sum the ranges that constants select, below a prefix that fixes the first parts.
func (x *path) sample(sum *catalog.RangeSum, prefix []byte, fixed int) {
	scan := x.scan
	if fixed < len(scan.Equal) {
		match := scan.Equal[fixed]
		var keys [][]byte
		for _, e := range match.Values {
			key := scan.Index.Order[fixed].Append(slices.Clip(prefix), match.Affinity.ForComparison(e.Value))
			if !slices.ContainsFunc(keys, func(other []byte) bool { return bytes.Equal(key, other) }) {
				keys = append(keys, key)
				x.sample(sum, key, fixed+1)
			}
		}
		return
	}
	r := scan.Index.RangeAt(prefix, fixed)
	for _, bound := range scan.Bounds {
		values := make([]value.Value, len(bound.Values))
		for i, e := range bound.Values {
			values[i] = e.Value
		}
		bound.Narrow(&r, values)
	}
	x.statistics.Add(sum, r.Range, x.guess)
}
