package local

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

var errSnapshotClosed = errors.New("snapshot is closed")

// A stage is one state of the tree and the buffer above it. A snapshot has one stage,
// without a buffer. A transaction starts a new one with each spill.
type stage struct {
	diskTs uint64
	buffer *writebuf.Buffer

	start  uint64       // later writes are the transaction's own; earlier ones, queued commits
	counts *spaceCounts // at start
	dated  map[string]datedCounts
}

// A state is a moment of a stage. A copy of it is unaffected by later writes.
type state struct {
	stage  *stage
	ts     uint64
	dead   deadRanges // dead in the buffer and the tree taken together
	direct bool       // it is read without anything that the store remembers
}

func (st state) buffered() bool { return st.ts > st.stage.diskTs }

// A reader implements Reader for snapshots, views and transactions. Its exported
// methods take the handle's lock, and the others expect it to be held.
type reader struct {
	handle *handle
	state
	epoch    uint64
	closed   bool
	ownDated map[string]datedCounts // the counts of a view that is older than those its stage keeps
}

type snapshot struct{ *reader }

func (s snapshot) Close() {
	h := s.handle
	if parent := h.parent; parent != nil {
		parent.mu.Lock()
		defer parent.mu.Unlock()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	if parent := h.parent; parent != nil && parent.ended == nil && h.ended == nil {
		parent.reads.add(h.reads)
		h.reads = reads{}
	}
	h.end(errSnapshotClosed)
}

type view struct{ *reader }

func (v view) Close() {
	v.handle.mu.Lock()
	defer v.handle.mu.Unlock()
	v.closed = true
	v.handle.closeFillers(v.reader)
}

// usable says why the reader can no longer be read.
func (r *reader) usable() error {
	if r.closed {
		return cmp.Or(r.handle.ended, errSnapshotClosed)
	}
	return r.handle.ended
}

func (r *reader) Get(key []byte) (value []byte, found bool, err error) {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	if err := cmp.Or(r.usable(), kv.CheckFirstByte(key)); err != nil {
		return nil, false, err
	}
	e := r.handle.get(r.state, key)
	if !e.Live() {
		return nil, false, nil
	}
	value, err = r.handle.valueOf(r.state, key, e)
	return value, err == nil, err
}

func (r *reader) Prefetch(keys [][]byte) bool {
	return r.handle.store.cache.Prefetch(keys)
}

func (r *reader) Scan(keys kv.Range, reverse bool) kv.Cursor {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	if err := cmp.Or(r.usable(), checkRange(keys)); err != nil {
		return r.stoppedCursor(err)
	}
	return r.scan(keys.Within(kv.Range{Start: []byte{kv.MinKeyByte}, End: keys.End}), reverse)
}

func (r *reader) Direct() kv.Reader {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	direct := &reader{handle: r.handle, state: r.state, epoch: r.epoch, closed: r.closed}
	direct.direct = true
	return direct
}

func (r *reader) Divide(keys kv.Range) (parts []kv.Range) {
	const partSize = 512 << 10
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	if r.usable() == nil {
		for _, stored := range r.handle.files.Landmarks(keys.Start, keys.End, partSize) {
			if key := writebuf.BareKey(stored); keys.Holds(key) && !bytes.Equal(key, keys.Start) {
				parts, keys.Start = append(parts, kv.Range{Start: keys.Start, End: key}), key
			}
		}
	}
	return append(parts, keys)
}

func (r *reader) Fork() kv.Snapshot {
	h := r.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.writer != nil || r.usable() != nil {
		return nil
	}
	forked, sg := &handle{parent: h}, *r.stage
	if _, err := h.store.enter(forked); err != nil {
		return nil
	}
	sg.dated = nil
	return snapshot{&reader{handle: forked, state: state{stage: &sg, ts: r.ts, direct: r.direct}, epoch: r.epoch}}
}

func (r *reader) CacheUse() kv.CacheUse {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	if !r.handle.store.caching {
		return kv.CacheUse{}
	}
	return r.handle.reads.CacheUse
}

func (r *reader) Epoch() uint64 { return r.epoch }

func (r *reader) Timestamp() uint64 { return r.ts }

func (r *reader) KeysRead() int64 {
	r.handle.mu.Lock()
	defer r.handle.mu.Unlock()
	return r.handle.reads.keys
}

func (h *handle) get(st state, key []byte) writebuf.Entry {
	if st.buffered() {
		if w := st.stage.buffer.Get(key, st.ts); w != nil {
			h.reads.keys++
			return w.Entry
		}
	}
	// Once a spill has ended, the cache has left the state before it behind.
	if l := h.backgroundSpill; l != nil && l.stage == st.stage && (!l.hasEnded() || h.awaitSpill() != nil) {
		before := l.before
		before.direct = st.direct
		return h.get(before, key)
	}
	h.reads.keys++
	ts := st.stage.diskTs
	if cache := h.store.cache; h.store.caching && !st.direct && cacheable.Holds(key) {
		if e, known := cache.Get(key, ts); known {
			h.reads.Hits++
			return e
		}
		if h.reads.Misses++; h.fillForGet(key, ts) {
			if e, known := cache.Get(key, ts); known {
				return e
			}
		}
	}
	var stored [64]byte
	return entryOf(h.files.Get(writebuf.AppendStored(stored[:0], key), ts))
}

func checkRange(r kv.Range) error {
	if len(r.End) == 0 {
		return errors.New("a range of keys must have an end")
	}
	return nil
}
