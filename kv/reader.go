package kv

import (
	"cmp"
	"errors"
	"fmt"
)

var errSnapshotClosed = errors.New("snapshot is closed")

// A stage is one state of Badger and the buffer above it. A snapshot has one stage,
// without a buffer. A transaction starts a new one with each spill.
type stage struct {
	diskTs uint64
	dead   deadRanges // in Badger at diskTs
	buffer *buffer
	gap    *gap // of a transaction's stage

	start   uint64       // later writes are the transaction's own; earlier ones, queued commits
	counts  *spaceCounts // at start
	tallies map[string]tally
}

// A state is a moment of a stage. A copy of it is unaffected by later writes.
type state struct {
	stage  *stage
	ts     uint64
	masked deadRanges // dead in the buffer and Badger taken together
	direct bool       // it is read without anything that the store remembers
}

func (st state) buffered() bool { return st.ts > st.stage.diskTs }

// A reader implements Reader for snapshots, views and transactions. Its exported
// methods take the session's lock, and the others expect it to be held.
type reader struct {
	session *session
	state
	epoch      uint64
	closed     bool
	ownTallies map[string]tally // of a view that its stage's tallies have left behind
}

type snapshot struct{ *reader }

func (s snapshot) Close() {
	s.session.mu.Lock()
	defer s.session.mu.Unlock()
	s.session.end(errSnapshotClosed)
}

type view struct{ *reader }

func (v view) Close() {
	v.session.mu.Lock()
	defer v.session.mu.Unlock()
	v.closed = true
	v.session.stopCursors(v.reader, errSnapshotClosed)
}

// usable says why the reader can no longer be read.
func (r *reader) usable() error {
	if r.closed {
		return cmp.Or(r.session.ended, errSnapshotClosed)
	}
	return r.session.ended
}

func (r *reader) Get(key []byte) (value []byte, found bool, err error) {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	if err := cmp.Or(r.usable(), checkFirstByte(key)); err != nil {
		return nil, false, err
	}
	e := r.session.get(r.state, key)
	if !e.live() {
		return nil, false, nil
	}
	value, err = r.session.valueOf(r.state, key, e)
	return value, err == nil, err
}

func (r *reader) Scan(keys Range, reverse bool) Cursor {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	if err := cmp.Or(r.usable(), checkRange(keys)); err != nil {
		return r.stoppedCursor(err)
	}
	return r.scan(keys.within(Range{Start: []byte{MinKeyByte}, End: keys.End}), reverse)
}

func (r *reader) Direct() Reader {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	direct := &reader{session: r.session, state: r.state, epoch: r.epoch, closed: r.closed}
	direct.direct = true
	return direct
}

func (r *reader) Epoch() uint64 { return r.epoch }

func (r *reader) KeysRead() int64 {
	r.session.mu.Lock()
	defer r.session.mu.Unlock()
	return r.session.keysRead
}

func (se *session) get(st state, key []byte) entry {
	if se.fresh != nil && !st.direct && se.fresh.lacks(key) {
		return entry{kind: absent}
	}
	if st.buffered() {
		if w := st.stage.buffer.get(key, st.ts); w != nil {
			se.keysRead++
			return w.entry
		}
	}
	if l := se.landing; l != nil && l.stage == st.stage {
		before := l.before
		before.direct = st.direct
		return se.get(before, key)
	}
	se.scratch = appendStored(se.scratch[:0], key)
	gap := st.stage.gap
	if gap != nil && !st.direct && gap.holds(se.scratch) {
		return entry{kind: absent}
	}
	se.keysRead++
	e := entryOf(se.files.Get(se.scratch, st.stage.diskTs))
	if gap != nil && !e.live() {
		gap.missed(se, se.scratch)
	}
	return e
}

func checkFirstByte(key []byte) error {
	if len(key) == 0 || key[0] < MinKeyByte {
		return fmt.Errorf("a key must start with a byte of %#x or more", MinKeyByte)
	}
	return nil
}

func checkRange(r Range) error {
	if len(r.End) == 0 {
		return errors.New("a range of keys must have an end")
	}
	return nil
}
