package local

import (
	"slices"
	"sync"
	"time"

	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A commit is a transaction that has ended and waits to be written.
//
// A sync of the disk takes far longer than a small transaction, so commits share syncs. This is
// group commit. A writer does not hold the turn while its commit is written: it puts the commit
// in a queue, passes the turn on, and waits. Whichever waiter finds nobody writing then writes
// the queue, or as much as fits one write, atomically and with one sync.
//
//	A commits, and writes [A] ........ synced: A is answered
//	  B commits, C commits, both wait   B writes [B, C] ........ synced: both are answered
//
// Two rules keep that safe. The next writer reads through the queue, so it sees every earlier
// commit, and is answered no sooner than they are, even if it writes nothing. Snapshots see a
// group only after its sync, so no reader sees what a crash could take back.
//
// A transaction may waive its sync, and so give up that promise for its own writes. A group goes
// without a sync if all its commits do. The next sync then covers it, and a transaction that has
// not waived its own, but has no commit to bring one about, asks the tree for it.
type commit struct {
	commitState
	span
	stored []writebuf.Write // its writes as they go to the tree
	waived bool

	undoing  bool // it only undoes its transaction's spills
	replayed bool
	entries  []commitlog.Entry // of a replayed one, if the store has a log
}

// groupState lets one of the waiting writers write for all. It is guarded by the store's mu.
type groupState struct {
	writing bool
	done    sync.Cond // signalled when writing ends

	gathering
}

// enqueue accepts a commit, unless the store's counts are no longer those that its own were derived from.
// That happens when a reader has counted another space meanwhile, and the caller then derives them again.
func (s *store) enqueue(c *commit, adopted *spaceCounts) (accepted bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.writable(); err != nil || s.head().counts != adopted {
		return false, err
	}
	s.queue = append(s.queue, c)
	s.history.add(c.span)
	s.group.noteQueued(len(s.queue))
	return true, nil
}

// awaitDurable returns once an era's commits up to ts are visible. There is no committer
// goroutine: a waiter that finds nobody writing writes the queue itself.
func (s *store) awaitDurable(era *era, ts uint64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A group that is being written may yet succeed, whatever else has failed meanwhile.
	for era == s.era && era.durable < ts && (era.failure == nil || s.group.writing) {
		if s.group.writing {
			s.group.done.Wait()
			continue
		}
		s.group.writing = true
		s.gather()
		s.writeGroup()
		s.group.writing = false
		s.group.done.Broadcast()
	}
	if era.durable < ts {
		return era.failure
	}
	return nil
}

// writeGroup writes as much of the queue as fits one write to the tree, and
// publishes it. It lets go of mu while it writes.
func (s *store) writeGroup() {
	var batches [][]writebuf.Write
	first := s.queue[0]
	room, durability := s.largestChange(), lsm.Waived
	for _, c := range s.queue {
		if room -= c.size; c != first && (room < 0 || first.replayed) {
			break
		}
		batches = append(batches, c.stored)
		if !c.waived {
			durability = lsm.Synced
		}
	}
	last, start := s.queue[len(batches)-1], time.Now()
	// A transaction that spills, or replays, waits for the queue to drain. So only the first commit can be such a one's.
	how := logging{newEpoch: last.epoch != s.visible.Load().epoch, replayed: first.replayed, entries: first.entries}
	if first.undoing {
		how.undoing = 1
	}
	if s.apply(change{ts: last.ts, batches: batches, durability: durability, logging: how}) != nil {
		return
	}
	s.group.noteWritten(len(s.queue), time.Since(start))
	published := last.commitState
	s.visible.Store(&published)
	s.era.durable = published.ts
	s.tree.SetHorizon(published.ts)
	s.commits.Add(int64(len(batches)))
	s.queue = slices.Delete(s.queue, 0, len(batches))
	s.trimHistory()
	s.watchers.Publish()
}

// trimHistory lets go of the history that no reader needs. The caller holds mu.
func (s *store) trimHistory() {
	oldest := s.handles.oldest(s.visible.Load().ts)
	if len(s.building) > 0 {
		s.history.trim(oldest, buildHistoryLimit)
	} else {
		s.history.trim(oldest, historyLimit)
	}
}
