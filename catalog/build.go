package catalog

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// A Build is an index that is being made while writers go on. They tell it which rows they change.
type Build struct {
	// Index has its space, but is in no schema yet.
	Index *Index
	// Scanned counts the rows read so far, and Loaded the entries stored of the Sorted ones.
	Scanned, Sorted, Loaded atomic.Int64

	mu  sync.Mutex
	log []*loggedCommit
}

type loggedCommit struct {
	rowKeys []string
	settled atomic.Bool
}

// StartBuild reserves a space for a table's last index. From now on every writer finds the
// build in Builds. If the process dies, the next Open reclaims the space.
func (c *Catalog) StartBuild(tx kv.Tx, table *Table) (*Build, error) {
	table = table.Clone()
	b := &Build{Index: table.Indexes[len(table.Indexes)-1]}
	edit, err := c.Edit(tx)
	if err != nil {
		return nil, err
	}
	if err := edit.admit(&b.Index.Space, b.Index.Name, b.Index.SQL); err != nil {
		return nil, err
	}
	if err := table.Link(); err != nil {
		return nil, err
	}
	if err := putRecord(tx, layout.Building.KeyOf(b.Index.Space), b.Index.Space); err != nil {
		return nil, err
	}
	if err := edit.putHeader(); err != nil {
		return nil, err
	}
	c.changeBuilds(func(builds []*Build) []*Build { return append(builds, b) })
	return b, nil
}

// EndBuild ends the logging. Unless the index was published, the next CleanUp retires its space.
func (c *Catalog) EndBuild(b *Build) {
	c.changeBuilds(func(builds []*Build) []*Build {
		return slices.DeleteFunc(builds, func(other *Build) bool { return other == b })
	})
}

// retireAbandoned hands the spaces of builds that are no longer running to the reclaimer.
func (c *Catalog) retireAbandoned(tx kv.Tx) error {
	spaces, err := readRecords[Space](tx, layout.Building)
	for _, space := range spaces {
		if err == nil && !slices.ContainsFunc(c.Builds(), func(b *Build) bool { return b.Index.Space == space }) {
			if err = tx.Delete(layout.Building.KeyOf(space)); err == nil {
				err = retire(tx, space)
			}
		}
	}
	return err
}

// Adopt keeps a build's space, for the definition that the edit is about to put.
func (e *Edit) Adopt(b *Build) error { return e.tx.Delete(layout.Building.KeyOf(b.Index.Space)) }

func (c *Catalog) changeBuilds(change func([]*Build) []*Build) {
	c.changingBuilds.Lock()
	defer c.changingBuilds.Unlock()
	c.builds.Store(new(change(slices.Clone(c.Builds()))))
}

// Builds returns those under way.
func (c *Catalog) Builds() []*Build {
	if builds := c.builds.Load(); builds != nil {
		return *builds
	}
	return nil
}

// Log takes the keys of the rows that a transaction changed, before it commits. Call settled afterwards.
func (b *Build) Log(rowKeys []string) (settled func()) {
	commit := &loggedCommit{rowKeys: rowKeys}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.log = append(b.log, commit)
	return func() { commit.settled.Store(true) }
}

// Changed calls view to get a newer state, and returns, in order, the key of every row
// in which that may differ from the state of the call before.
func (b *Build) Changed(view func()) []string {
	var keys []string
	// A commit that has settled is in the new state for sure. Any other stays in the log.
	b.mu.Lock()
	b.log = slices.DeleteFunc(b.log, func(commit *loggedCommit) bool {
		settled := commit.settled.Load()
		if settled {
			keys = append(keys, commit.rowKeys...)
		}
		return settled
	})
	b.mu.Unlock()
	view()
	b.mu.Lock()
	for _, commit := range b.log {
		keys = append(keys, commit.rowKeys...)
	}
	b.mu.Unlock()
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Lag counts the row changes that wait in the log.
func (b *Build) Lag() (changes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, commit := range b.log {
		changes += int64(len(commit.rowKeys))
	}
	return changes
}
