package executor

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// An indexReport gives the rows of sett_indexes.
type indexReport struct {
	m       *machine
	plan    *plan.IndexReport
	indexes []*catalog.Index
	builds  []*catalog.Build
}

func (r *indexReport) open() {
	r.indexes, r.builds = r.plan.Indexes, slices.DeleteFunc(slices.Clone(r.m.Catalog.Builds()), func(b *catalog.Build) bool {
		// Its table may be dropped or another session's, and a build that has published has yet to end.
		return !r.lists(b.Index.Table.ID) || r.lists(b.Index.Space)
	})
}

func (r *indexReport) lists(space catalog.Space) bool {
	return slices.ContainsFunc(r.plan.Indexes, func(x *catalog.Index) bool { return x.Space == space })
}

func (r *indexReport) close() {}

func (r *indexReport) next() bool {
	var index *catalog.Index
	var entries, size, lag int64
	state, progress := "ready", 1.0
	switch {
	case len(r.indexes) > 0:
		index, r.indexes = r.indexes[0], r.indexes[1:]
		var err error
		lag, err = index.Lag(r.m.Reader)
		if index.Expiry != nil && r.plan.CountsLag {
			lag = r.m.countExpired(index)
		} else if index.Space == layout.SetsByScore && r.plan.CountsLag {
			lag, err = keyspace.CountHidden(r.m.ctx, r.m.Reader)
		}
		if r.m.check(err) && r.plan.Measures {
			for key, record := range r.m.entries(r.m.Reader, index) {
				entries, size = entries+1, size+int64(len(key)+len(record))
			}
		}
	case len(r.builds) > 0:
		build := r.builds[0]
		index, r.builds = build.Index, r.builds[1:]
		state, progress, entries, lag = "building", r.progress(build), build.Loaded.Load(), build.Lag()
	default:
		return false
	}
	r.m.restore(r.plan.Slots, []value.Value{
		value.Text(index.Name), value.Text(index.Table.Name), value.Text(kindOf(index)), value.Text(state), value.Real(progress),
		value.Int(entries), value.Int(size), value.Int(lag), value.Int(r.m.Catalog.Tracker(index.Space).Reads.Total()),
		r.lastSeq(index.Table),
	})
	return r.m.tick()
}

// lastSeq is NULL unless the table is a change feed.
func (r *indexReport) lastSeq(table *catalog.Table) value.Value {
	if table.Source == 0 {
		return value.Null
	}
	seq, err := catalog.LastEvent(r.m.Reader, table)
	r.m.check(err)
	return value.Int(seq)
}

// progress gives half to reading the rows, whose number is only known roughly, and half to loading.
func (r *indexReport) progress(build *catalog.Build) float64 {
	if sorted := build.Sorted.Load(); sorted > 0 {
		return 0.5 + 0.5*float64(build.Loaded.Load())/float64(sorted)
	}
	return 0.5 * min(1, float64(build.Scanned.Load())/float64(max(1, r.m.Catalog.Tracker(build.Index.Table.ID).RowsAtMost())))
}

func kindOf(x *catalog.Index) string {
	var words []string
	add := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	add(x.HoldsRows() && x.Table.IsHeap(), "heap")
	add(x.HoldsRows() && !x.Table.IsHeap(), "clustered")
	add(x.HoldsRows() && x.Table.SQLiteKey && x.Table.Owner == 0, "sqlite_key") // a dump reads it, by a name that a temporary table may share
	add(x.Unique && !x.HoldsRows(), "unique")
	add(x.Where != "", "partial")
	add(x.HasExpressions(), "expression")
	add(len(x.Include) > 0, "covering")
	add(x.Local, "local")
	add(!x.Local && x.Table.Partitions > 0, "global")
	add(x.Ranked, "ranked")
	add(x.Async, "async")
	add(x.Expiry != nil, "expiring")
	add(len(words) == 0, "plain")
	return strings.Join(words, " ")
}
