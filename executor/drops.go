package executor

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/immutable"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// Drops is what a transaction's DROP statements leave for its later statements and its commit.
// It is a value, and a copy of it is a savepoint: to undo the later drops, put the copy back.
type Drops struct {
	// Parents are the tables whose children the commit must check.
	Parents []plan.DroppedParent
	// Cascades are the changes that drops have made to other tables.
	Cascades []Cascade

	feeds       immutable.Map[*catalog.Table] // those that can still be revived, by ID
	formerNames immutable.Map[[]string]       // of the tables that were renamed, by ID
}

// A Cascade counts the rows of a table that foreign key actions deleted or changed because another was dropped.
type Cascade struct {
	Dropped, Table string
	Rows           int64
}

// Feeds lists the change feeds that have been dropped and not made again.
func (d *Drops) Feeds() []*catalog.Table { return slices.Collect(d.feeds.Under(nil)) }

func idKey(id catalog.Space) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

func (d *Drops) noteRename(old *catalog.Table) {
	d.formerNames.Put(idKey(old.ID), append(d.formerNames.Get(idKey(old.ID)), old.Name))
}

// releaseChildren deletes the rows of a table that is to be dropped, or leaves its children to the commit.
func (m *machine) releaseChildren(parent plan.DroppedParent, deleteRows operator) {
	if drops := &m.Session.Drops; m.Session.ChecksOrphansAtCommit {
		parent.FormerNames = drops.formerNames.Get(idKey(parent.Table.ID))
		drops.Parents = append(drops.Parents, parent)
		return
	}
	m.countCascades(parent.Table, func() {
		deleteRows.open()
		skip(deleteRows, unlimited)
		deleteRows.close()
	})
	m.saveCounters() // now, since a child's trigger may have written the table, whose counters go with it
}

// countCascades puts down to a dropped table the foreign key actions that work sets off.
func (m *machine) countCascades(dropped *catalog.Table, work func()) {
	m.actedOn = map[*catalog.Table]int64{}
	work()
	delete(m.actedOn, dropped)
	drops := &m.Session.Drops
	for _, table := range slices.SortedFunc(maps.Keys(m.actedOn), catalog.OldestFirst) {
		drops.Cascades = append(drops.Cascades, Cascade{dropped.Name, table.Name, m.actedOn[table]})
	}
	m.actedOn = nil
}

func (m *machine) dropTable(edit *catalog.Edit, table *catalog.Table) {
	feeds := m.Schema.Feeds(table)
	if table.Source != 0 {
		feeds = append(feeds, table)
	}
	for _, feed := range feeds {
		m.Session.Drops.feeds.Put(idKey(feed.ID), feed)
	}
	m.moveSequence(table, nil)
	m.check(edit.DropTable(table))
}

// createFeed gives a feed the waiting events of one of its name that this transaction has dropped.
func (m *machine) createFeed(edit *catalog.Edit, feed *catalog.Table) {
	dropped, predecessor := &m.Session.Drops.feeds, m.Schema.Predecessor(feed)
	if predecessor == nil || dropped.Get(idKey(predecessor.ID)) == nil {
		m.check(edit.CreateFeed(feed))
		return
	}
	dropped.Delete(idKey(predecessor.ID))
	m.check(edit.ReviveFeed(feed, predecessor))
}

func (c *compiler) newOrphanCheck(node *plan.OrphanCheck) operator {
	m := c.m
	var wasRefs, nowRefs []*reference
	for _, key := range node.Keys {
		now := c.newReference(key.Now)
		if now.Target != nil {
			now.child = c.writer(now.Target)
		}
		wasRefs, nowRefs = append(wasRefs, &reference{Reference: key.Was, m: m}), append(nowRefs, now)
	}
	return action(func() {
		for i, was := range wasRefs {
			m.countCascades(was.ParentKey.Table, func() { m.resolveOrphans(was, nowRefs[i]) })
		}
	})
}

// resolveOrphans walks the child, and not the dropped table. So it needs no index, and each parent
// compares the child's values by its own affinity and collation, which a rebuild may have changed.
func (m *machine) resolveOrphans(was, now *reference) {
	child := now.Child
	decoder, row := child.Rows.NewDecoder(now.Columns), make([]value.Value, len(child.Fields()))
	if now.Virtual != nil {
		decoder = child.Rows.NewRowDecoder()
	}
	for key, record := range m.entries(m.Reader, child.Rows) {
		switch {
		case !m.check(decoder.Decode(key, record, row)) || !was.hasParent(now.virtual.fill(row)) || now.hasParent(row):
		case now.child != nil:
			if now.act(now.OnDelete, slices.Clone(key), nil) {
				m.Session.TotalChanges++
			}
		default: // RESTRICT too, since another action may yet delete the row
			now.suspect(key)
		}
	}
}
