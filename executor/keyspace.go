package executor

import (
	"math"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner/plan"
)

// This file acts on whole sorted sets: it reads and writes their deadlines, and deletes them.
//
// Once a database has given a set a state, every run reads and writes through package keyspace, and so no operator
// meets a set that has expired or been deleted. Until then, all this costs a run one test of its schema.

// hideEndedSets is called as a run starts.
func (m *machine) hideEndedSets() {
	if m.Schema == nil || !m.Schema.SetStates {
		return
	}
	if m.Reader = keyspace.Hide(m.Reader, m.Time); m.Tx != nil {
		m.writeThroughKeyspace()
	}
}

func (m *machine) writeThroughKeyspace() {
	m.sets = keyspace.NewTx(m.Tx, m.Time)
	m.Tx = m.sets
}

// beforeStateChange reports whether the run may go on. Index entries that wait must be written first, since where they go depends on the states.
func (m *machine) beforeStateChange() bool {
	if m.writePostponed(); m.sets == nil && m.err == nil {
		m.Tx.Incidental(func() { m.check(m.Catalog.AllowSetStates(m.Tx)) })
		m.writeThroughKeyspace()
	}
	m.written++
	return m.err == nil
}

// A single is an operator that does something and gives one row.
type single struct {
	m    *machine
	work func()
	done bool
}

func (s *single) open()  { s.done = false }
func (s *single) close() {}

func (s *single) next() bool {
	if s.done || !s.m.tick() {
		return false
	}
	s.done = true
	s.work()
	return s.m.err == nil
}

func (c *compiler) newReadExpiry(node *plan.ReadExpiry) operator {
	m, key := c.m, c.eval(node.Key)
	return &single{m: m, work: func() {
		m.values[node.Deadline], m.values[node.Now] = value.Null, value.Int(m.Time)
		if state, err := keyspace.StateOf(m.Reader, key().Text()); m.check(err) && state.Deadline > m.Time {
			m.values[node.Deadline] = value.Int(state.Deadline)
		}
	}}
}

func (c *compiler) newWriteExpiry(node *plan.WriteExpiry) operator {
	m, key, asked := c.m, c.eval(node.Key), c.eval(node.Deadline)
	return &single{m: m, work: func() {
		set, deadline := key().Text(), asked()
		if deadline.IsNull() && m.sets == nil || !m.beforeStateChange() {
			return
		}
		at := deadline.Int()
		if !deadline.IsNull() {
			at = max(at, 1) // which has passed, as all before it have
		}
		m.noteDeadlineChange(set, at != 0)
		m.check(m.sets.SetDeadline(set, at))
		m.noteShrinking(set) // triggers may have left it without members
	}}
}

func (c *compiler) newDeleteSet(node *plan.DeleteSet) operator {
	m, key, members, w := c.m, c.eval(node.Key), c.compile(node.Members), c.writer(node.Members.Target)
	return &single{m: m, work: func() {
		set := key().Text()
		if m.counts = true; m.isLargeSet(set) && !w.isWatched(set, node.Members.Triggers) {
			w.discard(set, &Batch{Most: math.MaxInt})
			return
		}
		defer func(affected int64) { m.affected = affected }(m.affected)
		defer members.close()
		for members.open(); members.next(); {
			continue
		}
	}}
}

// largeSet is the number of members from which a set is discarded whole. Deleting fewer takes
// about a millisecond, and leaves no work for later.
const largeSet = 256

func (m *machine) isLargeSet(set string) bool {
	cursor := m.Reader.Scan(catalog.SetMembers(set), false)
	defer cursor.Close()
	members := 0
	for members < largeSet && cursor.Next() {
		members++
	}
	return m.check(cursor.Err()) && members == largeSet
}

// discard ends a set without reading its members. It reports false if the batch filled before that.
func (w *writer) discard(set string, batch *Batch) (done bool) {
	m := w.m
	m.noteSetChange(set)
	return w.deleteJobState(set, batch) && m.beforeStateChange() && m.check(m.sets.Discard(set))
}

// isWatched reports whether something must hear of each member that leaves a set: a trigger, a feed,
// or a row that refers to the set.
func (w *writer) isWatched(set string, triggers *plan.Triggers) bool {
	if triggers != nil || len(w.feeds) > 0 {
		return true
	}
	for _, ref := range w.children {
		if ref.findInSet != nil {
			if w.m.values[ref.Key] = value.Text(set); hasRow(ref.findInSet) {
				return true
			}
		}
	}
	return false
}

// noteShrinking has a set with a state looked at when the statement ends.
func (m *machine) noteShrinking(set string) {
	if state, err := m.sets.State(set); !m.check(err) || state == (keyspace.State{}) || m.shrinking[set] {
		return
	}
	if m.shrinking == nil {
		m.shrinking = map[string]bool{}
	}
	m.shrinking[strings.Clone(set)] = true
}

// forgetEmptySets runs at the end of a statement, so that a set whose only member is replaced keeps its deadline.
func (m *machine) forgetEmptySets() {
	for set := range m.shrinking {
		if m.tick() {
			m.check(m.sets.ForgetIfEmpty(set))
		}
	}
}

// checkSetsMayExpire refuses a new foreign key that would stand in the way of a deadline that some set has.
func (m *machine) checkSetsMayExpire(table *catalog.Table) {
	obstacle := table.CheckSetsMayExpire()
	if m.sets == nil || obstacle == nil {
		return
	}
	for due, err := range keyspace.DueBy(m.Tx, math.MaxInt64, nil) {
		if !m.check(err) {
			return
		}
		if state, err := m.sets.State(due.Set); m.check(err) && state.Deadline != 0 {
			m.failf("the set %.40q has an expiry, and %w", due.Set, obstacle)
		}
	}
}

func (w *writer) writesSets() bool { return w.m.sets != nil && w.table.ID == layout.Sets }
