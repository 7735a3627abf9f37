package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/logrec"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

// A replayer applies entries in transactions, each of which holds whole commits: as many as fit its buffer, or
// one that is larger. The transaction of an unfinished commit stays open from one Apply to the next.
//
// The writes are the stored ones, chunks too, so they go straight to the buffer. If the store has a log, each
// transaction's commit brings the last parts along, and the other parts are stored as they come.
type replayer struct {
	log    *commitLog
	closed bool

	anchored        bool // so the tails are known
	tail, committed logrec.Tail

	tx *tx // or nil
	// blind says that tx does not work out what its writes do to counts, as the store has never been asked for any.
	blind   bool
	pending int              // the bytes of the whole commits in tx
	writes  []writebuf.Write // of the present entry
}

func (l *commitLog) Replay() (kv.Replay, error) {
	l.order.Lock() // a load may be on its way
	defer l.order.Unlock()
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	switch {
	case l.store.closed.Load():
		return nil, sqlerr.ErrClosed
	case l.replaying:
		return nil, errors.New("the store has a replay open already")
	case l.replicator != nil:
		return nil, errLeading
	}
	l.replaying = true
	return &replayer{log: l}, nil
}

var errLeading = errors.New("a store that leads cannot replay a log")

func (r *replayer) Apply(ctx context.Context, entries []commitlog.Entry) (err error) {
	if r.closed {
		return errors.New("the replay is closed")
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		err = r.apply(ctx, entries[i])
	}
	if r.tail.Parts == 0 {
		err = cmp.Or(r.commit(), err)
	}
	return err
}

func (r *replayer) apply(ctx context.Context, e commitlog.Entry) (err error) {
	if r.writes, err = decodeWrites(r.writes[:0], e); err != nil {
		return fmt.Errorf("%w: part %d of commit %d: %w", commitlog.ErrMalformed, e.Part, e.Number, err)
	}
	if r.pending > 0 && !r.hasRoomFor(e) {
		if err := r.commit(); err != nil {
			return err
		}
	}
	if err := r.begin(ctx); err != nil {
		return err
	}
	if !r.anchored {
		r.tail = logrec.TailBefore(e)
		r.committed = r.tail
	}
	if err := r.tail.Check(e); err != nil {
		return err
	}
	if r.anchored = true; e.Part == 0 && r.tail.Parts > 0 {
		if err := r.void(); err != nil {
			return err
		}
		return r.apply(ctx, e)
	}
	if err := r.write(e); err != nil {
		_ = r.void() // the first error says more
		return err
	}
	r.tail.Add(e)
	return nil
}

// hasRoomFor reports whether an entry can join the whole commits that wait.
func (r *replayer) hasRoomFor(e commitlog.Entry) bool {
	return e.Last && r.tx.size+writebuf.SizeOf(r.writes) < r.tx.spillSize && r.pending+len(e.Writes)+logrec.EntryOverhead <= loggedWriteSize
}

// begin sees to it that there is a transaction.
func (r *replayer) begin(ctx context.Context) (err error) {
	if r.tx != nil {
		return nil
	}
	l, s := r.log, r.log.store
	if r.tx, err = s.beginAlone(ctx); err != nil {
		return err
	}
	r.tx.replays, r.tx.waived = true, true
	s.mu.Lock()
	leads := l.replicator != nil
	if r.blind = !s.history.counted; r.blind {
		s.history.blindUpTo = math.MaxUint64
	}
	if l.state.Started {
		r.tail, r.anchored = logrec.Tail{End: l.end}, true
		r.committed = r.tail
	}
	s.mu.Unlock()
	if leads {
		return cmp.Or(r.void(), errLeading)
	}
	return nil
}

func (r *replayer) write(e commitlog.Entry) error {
	t, l := r.tx, r.log
	t.handle.mu.Lock()
	defer t.handle.mu.Unlock()
	if err := t.usable(); err != nil {
		return err
	}
	for _, w := range r.writes {
		if err := t.admitAhead(w.Size()); err != nil {
			return err
		}
		if w.Kind == writebuf.Chunked {
			t.store.noteLargeKey(w.Key())
		}
		if !r.blind && w.Stored[0] >= kv.MinKeyByte {
			w.Delta = deltaOf(t.handle.get(t.state, w.Key()), w.Entry)
		}
		if err := t.add(&w); err != nil {
			return t.breakOn(err)
		}
	}
	if e.NewEpoch {
		t.NewEpoch()
	}
	if e.Last {
		r.pending += len(e.Writes) + logrec.EntryOverhead
	}
	switch {
	case !l.started.Load():
	case e.Last:
		t.entries = append(t.entries, e)
	default:
		if err := t.admit(len(e.Writes)); err != nil {
			return err
		}
		return t.breakOn(l.keepPart(t.began.ts, e))
	}
	return nil
}

// keepPart stores a replayed part by itself, at the timestamp of the last commit.
func (l *commitLog) keepPart(ts uint64, e commitlog.Entry) error {
	l.order.Lock()
	defer l.order.Unlock()
	return l.persistWith(change{ts: ts, durability: lsm.Waived, logging: logging{replayed: true}}, e)
}

// deltaOf returns what it adds to the number of keys to replace one entry with another.
func deltaOf(before, after writebuf.Entry) int8 {
	switch {
	case before.Live() == after.Live():
		return 0
	case after.Live():
		return +1
	}
	return -1
}

// commit ends the transaction, which holds no unfinished commit.
func (r *replayer) commit() error {
	if r.pending == 0 {
		return r.void()
	}
	err := r.tx.Commit()
	if err == nil {
		r.committed = r.tail
	}
	r.ended()
	return err
}

func (r *replayer) void() error {
	if r.tx == nil {
		return nil
	}
	defer r.ended()
	return r.tx.Rollback()
}

func (r *replayer) ended() {
	l, s := r.log, r.log.store
	_ = s.withTree(func() error { // if the store is closed, its next opening does this
		l.order.Lock()
		defer l.order.Unlock()
		if l.foreign {
			l.void()
		}
		return nil
	})
	if r.blind {
		s.mu.Lock()
		s.history.blindUpTo = s.written
		s.mu.Unlock()
	}
	r.tx, r.tail, r.pending = nil, r.committed, 0
}

func (r *replayer) Close() error {
	if r.closed {
		return nil
	}
	err := r.void()
	r.log.store.mu.Lock()
	defer r.log.store.mu.Unlock()
	r.closed, r.log.replaying = true, false
	return err
}

// decodeWrites appends an entry's writes, and refuses any that no store makes.
func decodeWrites(writes []writebuf.Write, e commitlog.Entry) ([]writebuf.Write, error) {
	switch {
	case len(e.Writes) > loggedWriteSize:
		return nil, fmt.Errorf("it has %d bytes", len(e.Writes))
	case e.NewEpoch && !e.Last:
		return nil, errors.New("only a last part may change the epoch")
	case e.Number == 0 || e.Number == math.MaxUint64:
		return nil, errors.New("no commit has that number")
	}
	writes, err := writebuf.AppendDecoded(writes, e.Writes)
	for i := 0; i < len(writes) && err == nil; i++ {
		err = checkStored(&writes[i])
	}
	return writes, err
}

func checkStored(w *writebuf.Write) error {
	key, mayBeChunked := w.Key(), false
	switch {
	case len(key) > 1 && key[0] == largeRecord && len(w.Value) == 0:
		key = key[1:]
	case len(key) > 1+chunkNumberSize && key[0] == chunkRecord:
		key = key[1 : len(key)-chunkNumberSize]
	default:
		mayBeChunked = true
	}
	switch {
	case len(key) > kv.MaxKeySize || len(w.Value) > chunkSize:
		return fmt.Errorf("a write has a key of %d bytes and a value of %d", len(key), len(w.Value))
	case w.Kind == writebuf.Chunked && (!mayBeChunked || !isLength(w.Value)):
		return errors.New("a chunked value has no valid length")
	}
	return kv.CheckFirstByte(key)
}
