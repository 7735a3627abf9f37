package engine

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/settdb/sett/catalog"
)

// A sweep deletes rows and fires triggers, so its commit makes the snapshots of deferred transactions stale (deferred.go).
// But a program with one connection must never be told that it is busy. So the sweeper and those transactions keep apart:
//
//   - The sweeper gives the turn back unused while a deferred transaction has read, and could still write.
//   - A deferred transaction that wants its snapshot during a sweep waits for the end of that turn.
//
// An open transaction cannot make expired rows pile up that way. New rows come with a commit, after which it can no longer write.

// longestGateWait bounds the wait for a sweep, which may itself be the caller, through a function in a trigger.
const longestGateWait = 5 * time.Second

type sweepGate struct {
	// eased signals that a reader has left, or that a writer has the turn, whose commit would leave the readers stale.
	eased chan struct{}

	mu      sync.Mutex
	readers map[catalog.Session]uint64 // the timestamps of their snapshots
	opens   chan struct{}              // nil unless a sweep is under way
}

// snapshotToCome stands for the timestamp of a reader that has none yet, which no commit has made stale.
const snapshotToCome = math.MaxUint64

// enter returns once no sweep is under way, and keeps the next one from starting. The reader must leave, even after an error.
func (g *sweepGate) enter(ctx context.Context, reader catalog.Session) error {
	if opens := g.note(reader, snapshotToCome); opens != nil {
		select {
		case <-opens:
		case <-time.After(longestGateWait):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// note records a reader's timestamp. It returns what to wait for if a sweep is under way.
func (g *sweepGate) note(reader catalog.Session, timestamp uint64) (opens <-chan struct{}) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.readers[reader] = timestamp
	return g.opens
}

func (g *sweepGate) leave(reader catalog.Session) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.readers, reader)
	signal(g.eased)
}

// shut starts a sweep, unless that would make a reader stale. The caller has the writers' turn.
func (g *sweepGate) shut(commits *recentCommits) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	select {
	case <-g.eased: // the look below answers it
	default:
	}
	for reader, timestamp := range g.readers {
		if timestamp >= commits.latestNotBy(reader) {
			return false
		}
	}
	g.opens = make(chan struct{})
	return true
}

// open ends a sweep, whose commit must be visible by now.
func (g *sweepGate) open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	close(g.opens)
	g.opens = nil
}
