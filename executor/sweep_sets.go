package executor

import (
	"math"

	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/internal/value"
)

// This file removes the sorted sets that have expired or been deleted.
//
// An expired set that nothing watches is discarded, as a large one is by DEL, and the keys of discarded sets are deleted
// without being read. The members of any other go one by one, as by DELETE. All of them must go before the name gets a
// new member, or else a feed could report the deletion of the old 'ann' after the insertion of the new one.

// take counts one more, unless the batch is full.
func (b *Batch) take() bool {
	if b.IsFull() {
		return false
	}
	b.Taken++
	return true
}

// takeSets removes the keys that are due, as far as the batch allows. A set that it leaves half done stays beyond batch.After.
func (s *sweep) takeSets(batch *Batch) {
	m := s.w.m
	for due, err := range keyspace.DueBy(m.Reader, m.Time, batch.After) {
		if !m.check(err) || !m.tick() || batch.IsFull() {
			return
		}
		taken := batch.Taken
		done := s.removeExpiredSet(due.Set, batch) && s.reclaim(due.Set, batch)
		if batch.Taken = max(batch.Taken, taken+1); done || m.err != nil {
			batch.After = due.Key
		}
		if !done {
			return
		}
	}
}

func (s *sweep) reclaim(set string, batch *Batch) (done bool) {
	m, taken := s.w.m, batch.Taken
	if !m.beforeStateChange() {
		return false
	}
	done, err := m.sets.Reclaim(set, batch.take)
	m.Session.noteChanges(s.w.table, int64((batch.Taken-taken)/len(s.w.indexes)))
	return m.check(err) && done
}

// evictSet frees a name for a new member if its set has expired, and reports whether it had.
func (s *sweep) evictSet(set string) (evicted bool) {
	return s.w.m.setHasExpired(set) && s.removeExpiredSet(set, &Batch{Most: math.MaxInt})
}

func (m *machine) setHasExpired(set string) bool {
	state, err := m.sets.State(set)
	return m.check(err) && state.ExpiredAt(m.Time)
}

// removeExpiredSet reports whether the name is free, or a set's that has not expired.
func (s *sweep) removeExpiredSet(set string, batch *Batch) (done bool) {
	w, m := s.w, s.w.m
	if !m.setHasExpired(set) {
		return m.err == nil
	}
	if m.writePostponed(); !w.isWatched(set, s.triggers) {
		return w.discard(set, batch)
	}
	m.readsLatest()
	m.changedOthers = true
	members := m.sets.Members(set)
	defer members.Close()
	// A trigger that adds to this very set has the rest of it removed first, and the set is then a fresh one.
	for m.tick() && m.setHasExpired(set) && members.Next() {
		row := make([]value.Value, len(w.table.Fields()))
		record, err := members.Value()
		if !m.check(err) || !batch.take() || !m.check(w.decoder.Decode(members.Key(), record, row)) {
			return false
		}
		if s.triggers != nil {
			m.fire(s.triggers.Before, row, nil) // RAISE(IGNORE) cannot keep a member of a set that is gone
		}
		if m.setHasExpired(set) {
			w.write(row, nil)
			w.fireAfter(s.triggers, row, nil)
		}
	}
	return m.check(members.Err()) && m.beforeStateChange() && m.check(m.sets.ForgetIfEmpty(set))
}
