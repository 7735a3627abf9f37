package local

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
)

// A logModel runs random work on a store with a log, and holds the log against a map. Space 'c' is counted, and 'x' is loaded.
type logModel struct {
	*testing.T
	*rand.Rand
	opts   kv.Options
	leader *store

	now    valueSums
	states map[uint64]valueSums // after each commit that it could tell apart from the others of its group
	kept   []commitlog.Entry    // all that Read has given

	follower     *store
	followerOpts kv.Options
	replay       kv.Replay

	faultIn atomic.Int64 // writes to the tree until the fault
	fault   func(change) error
	mu      sync.Mutex
	sent    []commitlog.Entry // to the replicator and not yet to the follower, void parts too
}

// An unsteadyClock often goes back.
type unsteadyClock struct {
	clock.Clock
	ticks atomic.Int64
}

func (c *unsteadyClock) Now() time.Time {
	n := c.ticks.Add(1)
	return time.Unix(n-n%7*3, 0)
}

func TestCheckpointAndReplayEqualTheModel(t *testing.T) {
	for seed := range uint64(effort.Pick(2, 4, 12)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			m := &logModel{T: t, Rand: rand.New(rand.NewPCG(seed, 19)), now: valueSums{}}
			m.run(seed%2 == 1, seed%4 < 2, effort.Pick(60, 80, 200))
		})
	}
}

func (m *logModel) run(replicated, onDisk bool, steps int) {
	m.opts = kv.Options{SpillBytes: 1500 + m.IntN(4000), NoSync: true, Clock: new(unsteadyClock)}
	m.followerOpts = kv.Options{SpillBytes: m.IntN(2) * 3000, NoSync: true}
	if onDisk {
		m.opts.Dir, m.followerOpts.Dir = m.TempDir(), m.TempDir()
	}
	m.leader, m.states = openLogged(m, m.opts), map[uint64]valueSums{origin.Number: {}}
	m.follower, m.replay = openFollower(m, m.followerOpts)
	m.lead(replicated)

	var copied *store
	var copiedAt uint64
	for step := range steps {
		switch n := m.IntN(20); {
		case n < 9:
			m.commit()
		case n < 12:
			m.group()
		case n < 14:
			m.load()
		case n < 16:
			m.refuse()
		case n < 17 && onDisk && !replicated:
			m.crash()
		case n < 18 && onDisk:
			check(m, m.leader.Close())
			m.leader = openStore(m, m.opts)
			m.lead(replicated)
		case n < 19:
			m.trim()
		default:
			check(m, m.leader.Vacuum(m.Context()))
		}
		end := m.leader.Log().Span().End
		if earlier, ok := m.states[end.Number]; ok {
			sameContents(m, "the state, though the log has not grown", earlier, m.now)
		}
		m.states[end.Number] = maps.Clone(m.now)
		if m.IntN(3) == 0 || step == steps-1 {
			m.catchUp(replicated)
		}
		if step == steps/4 {
			snapshot, at, err := m.leader.Log().Checkpoint()
			check(m, err)
			equal(m, "the checkpoint's position", end, at)
			m.load()
			m.states[m.leader.Log().Span().End.Number] = maps.Clone(m.now)
			copied, copiedAt = copyOf(m, snapshot), at.Number
		}
	}
	m.replayOver(copied, copiedAt)
	check(m, m.leader.Log().Trim(m.leader.Log().Span().End.Number))
	equal(m, "bytes of entries after a trim of all", 0, entryBytes(m.leader))
}

func (m *logModel) lead(replicated bool) {
	s := m.leader
	s.persist = func(c change) error {
		if m.faultIn.Add(-1) == 0 {
			return m.fault(c)
		}
		return s.writeToTree(c)
	}
	if replicated {
		s.Log().Lead(appendFunc(func(e commitlog.Entry) error {
			if m.faultIn.Load() == 1 { // once it has the entry, it is too late for a plain refusal
				m.faultIn.Store(0)
				return sqlerr.ErrFull
			}
			m.mu.Lock()
			defer m.mu.Unlock()
			m.sent = append(m.sent, e)
			return nil
		}))
	}
}

// work makes random writes, and returns the state after them.
func (m *logModel) work(tx kv.Tx, writes int) (_ valueSums, err error) {
	type mark struct {
		id    kv.Savepoint
		state valueSums
	}
	var marks []mark
	state := maps.Clone(m.now)
	for ; writes > 0 && err == nil; writes-- {
		key, value := numbered("ac"[m.IntN(2)], m.IntN(150)), fmt.Append(nil, m.Uint64())
		_, present := state[string(key)]
		switch n := m.IntN(100); {
		case n < 4:
			marks = append(marks, mark{tx.Savepoint(), maps.Clone(state)})
		case n < 6 && len(marks) > 0:
			marks = marks[:1+m.IntN(len(marks))]
			err, state = tx.RollbackTo(marks[len(marks)-1].id), maps.Clone(marks[len(marks)-1].state)
		case n < 7:
			tx.NewEpoch()
		case key[0] == 'c' && present, key[0] == 'a' && n < 25:
			err = tx.Delete(key)
			delete(state, string(key))
		default:
			if key[0] == 'a' && key[8] < 6 && m.IntN(2) == 0 {
				value = bytes.Repeat(value, 3000+m.IntN(6000))
			}
			err = tx.Put(key, value)
			state.put(key, value)
		}
	}
	return state, err
}

func (m *logModel) size() int { return []int{1, 3, 10, 60, 150}[m.IntN(5)] }

// transact returns the state that a commit has, or would have had.
func (m *logModel) transact() (valueSums, error) {
	tx, err := m.leader.Begin(m.Context())
	if err != nil {
		return m.now, err
	}
	if m.IntN(3) == 0 {
		tx.WaiveSync()
	}
	state, err := m.work(tx, m.size())
	if err != nil || m.IntN(4) == 0 {
		return m.now, errors.Join(err, tx.Rollback())
	}
	return state, tx.Commit()
}

func (m *logModel) commit() {
	state, err := m.transact()
	check(m, err)
	m.now = state
}

// group queues a transaction, which may be the undoing of a large one, and small ones after it, before any is written.
func (m *logModel) group() {
	s := m.leader
	check(m, begin(m, s).Rollback()) // which undoes what a refusal has left
	var ends []<-chan error
	setWriting := func(writing bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.group.writing = writing
		s.group.done.Broadcast()
	}
	for i := range 2 + m.IntN(3) {
		tx := begin(m, s)
		if i > 0 {
			key, value := numbered('g', m.IntN(4)), fmt.Append(nil, m.Uint64())
			check(m, tx.Put(key, value))
			m.now.put(key, value)
			ends = append(ends, later(tx.Commit))
			continue
		}
		state, err := m.work(tx, m.size())
		check(m, err)
		if setWriting(true); m.IntN(2) == 0 {
			ends = append(ends, later(tx.Rollback))
		} else {
			ends, m.now = append(ends, later(tx.Commit)), state
		}
	}
	ends = append(ends, later(begin(m, s).Rollback))
	setWriting(false)
	for _, end := range ends {
		check(m, <-end)
	}
}

func (m *logModel) load() {
	key := numbered('g', 9) // a key is loaded once for each state
	update(m, m.leader, func(tx kv.Tx) { check(m, tx.Put(key, nil)) })
	m.now.put(key, nil)
	m.states[m.leader.Log().Span().End.Number] = maps.Clone(m.now)
	var pairs []kv.Pair
	for _, n := range m.Perm(40)[:1+m.IntN(20)] {
		pair := kv.Pair{Key: numbered('x', n), Value: fmt.Append(nil, m.Uint64()), Delete: m.IntN(4) == 0}
		if m.now.put(pair.Key, pair.Value); pair.Delete {
			delete(m.now, string(pair.Key))
		}
		pairs = append(pairs, pair)
	}
	at := snap(m, m.leader)
	defer at.Close()
	check(m, m.leader.Load(at, pairs))
}

func (m *logModel) refuse() {
	m.fault = func(c change) error {
		if len(c.records) > 0 && m.leader.log.replicator != nil {
			return m.leader.writeToTree(c)
		}
		return sqlerr.ErrFull
	}
	m.faultIn.Store(1 + m.Int64N(4))
	if state, err := m.transact(); err == nil {
		m.now = state
	} else {
		fails(m, "a transaction", err, sqlerr.ErrFull)
	}
	m.faultIn.Store(0)
}

// crash lets a write reach the tree whole, in part if it is not atomic, or not at all. Nothing follows it until the next opening.
func (m *logModel) crash() {
	s, share, committed := m.leader, m.IntN(3), false
	m.fault = func(c change) error {
		if c.part && len(c.batches) == 1 && share == 1 && len(c.records) > 0 {
			c.records[0].Timestamp = c.ts
			return errors.Join(errSync, s.tree.Append(c.ts, []lsm.Entry{c.records[0], versionOf(&c.batches[0][0])}))
		}
		if share == 0 {
			return errSync
		}
		committed = !c.part && c.undoing == 0
		return errors.Join(errSync, s.writeToTree(c))
	}
	m.faultIn.Store(1 + m.Int64N(4))
	if state, err := m.transact(); err == nil || committed {
		m.now = state
	}
	m.faultIn.Store(0)
	check(m, s.Close())
	m.leader = openStore(m, m.opts)
	m.lead(false)
}

// read goes on with the entries, and checks their chain.
func (m *logModel) read() {
	before := origin
	if len(m.kept) > 0 {
		before = m.kept[len(m.kept)-1].Position()
	}
	for _, e := range readLog(m, m.leader, before.Number) {
		if e.Parent != before.Sum || e.Time < before.Time {
			m.Fatalf("part %d of commit %d does not follow %+v", e.Part, e.Number, before)
		}
		m.kept, before = append(m.kept, e), e.Position()
	}
	equal(m, "the end", before, m.leader.Log().Span().End)
}

func (m *logModel) trim() {
	m.read()
	for _, log := range []kv.Log{m.leader.Log(), m.follower.Log()} {
		span := log.Span()
		through := span.Trimmed.Number + m.Uint64N(1+span.End.Number-span.Trimmed.Number)
		check(m, log.Trim(through))
		equal(m, "trimmed through", through, log.Span().Trimmed.Number)
	}
}

func (m *logModel) keptAfter(number uint64) []commitlog.Entry {
	i := slices.IndexFunc(m.kept, func(e commitlog.Entry) bool { return e.Number > number })
	if i < 0 {
		return nil
	}
	return m.kept[i:]
}

// feed applies entries in random batches, and compares the store with the model after each.
func (m *logModel) feed(s *store, replay kv.Replay, at uint64, entries []commitlog.Entry, inspect func(kv.Reader, valueSums)) {
	for len(entries) > 0 {
		batch := entries[:1+m.IntN(min(len(entries), 25))]
		before, newEpoch := snap(m, s), false
		check(m, replay.Apply(m.Context(), batch))
		for _, e := range batch {
			if entries = entries[1:]; e.Last {
				at, newEpoch = e.Number, newEpoch || e.NewEpoch
			}
		}
		after := snap(m, s)
		equal(m, "the epoch has changed", newEpoch, before.Epoch() != after.Epoch())
		sameContents(m, fmt.Sprint("the state after commit ", at), m.states[at], contentsOf(m, after))
		inspect(after, m.states[at])
		before.Close()
		after.Close()
	}
}

func (m *logModel) catchUp(replicated bool) {
	m.read()
	sameContents(m, "the leader", m.now, contentsNow(m, m.leader))
	at := m.follower.Log().Span().End.Number
	entries := m.keptAfter(at)
	if replicated {
		entries, m.sent = m.sent, nil
	} else if m.opts.Dir != "" && m.IntN(3) == 0 { // close the follower in the middle of a commit, if there is a long one
		if i := slices.IndexFunc(entries, func(e commitlog.Entry) bool { return e.Part == 2 }); i > 0 {
			check(m, m.replay.Apply(m.Context(), entries[:i]))
		}
		check(m, m.follower.Close())
		m.follower = openStore(m, m.followerOpts)
		m.follower.Log().Follow()
		m.replay, at = replayOf(m, m.follower), m.follower.Log().Span().End.Number
		entries = m.keptAfter(at)
	}
	m.feed(m.follower, m.replay, at, entries, func(r kv.Reader, want valueSums) {
		if m.IntN(3) > 0 {
			return
		}
		below, keys := numbered('c', m.IntN(200)), 0
		for key := range want {
			if strings.HasPrefix(key, "c") && key < string(below) {
				keys++
			}
		}
		count, err := r.Count(m.Context(), []byte{'c'}, kv.Range{Start: []byte{'c'}, End: below})
		check(m, err)
		equal(m, "the follower's count", int64(keys), count)
	})
	span := m.follower.Log().Span()
	equal(m, "the follower's end", m.leader.Log().Span().End, span.End)
	equal(m, "the follower's log", positionsOf(m.keptAfter(span.Trimmed.Number)), positionsOf(readLog(m, m.follower, span.Trimmed.Number)))
}

func positionsOf(entries []commitlog.Entry) (positions []commitlog.Position) {
	for _, e := range entries {
		positions = append(positions, e.Position())
	}
	return positions
}

func (m *logModel) replayOver(copied *store, at uint64) {
	sameContents(m, "the checkpoint", m.states[at], contentsNow(m, copied))
	replay := replayOf(m, copied)
	m.feed(copied, replay, at, m.keptAfter(at), func(kv.Reader, valueSums) {})
	check(m, replay.Close())
	// Chunks that a replay has stored must be known to later writes.
	update(m, copied, func(tx kv.Tx) { deleteRange(m, tx, 'a', 0, 150) })
	equal(m, "stale chunks", 0, ownRecords(m.T, copied, chunkRecord))
}
