package kvtest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/settdb/sett/kv"
)

// Keys start with one of these bytes. All spaces but the first are counted.
const spaces = "abc"

// A walk applies seeded random operations to a store and to models of it.
type walk struct {
	*fixture
	rand *rand.Rand

	committed  model
	tx         kv.Tx // nil between transactions
	pending    model
	savepoints []savepoint
	readers    []frozen
	cursors    []openCursor
	lastEpoch  uint64
}

type savepoint struct {
	id    kv.Savepoint
	model model
}

// A frozen is a snapshot or a view, and what it must go on showing.
type frozen struct {
	kv.Snapshot
	model model
	inTx  bool
}

type openCursor struct {
	kv.Cursor
	owner kv.Reader
	model model
	rest  []string
}

func randomOperationsMatchTheModel(f *fixture) {
	w := &walk{fixture: f, rand: rand.New(rand.NewPCG(1, uint64(f.subject.Options.SpillBytes)))}
	operations := []struct {
		weight int
		run    func()
	}{
		{60, w.writeOne}, {10, w.putRun}, {8, w.deleteRun}, {4, w.rewrite}, {2, w.revive}, {2, w.newEpoch},
		{12, w.savepoint}, {8, w.rollbackTo}, {5, w.release}, {12, w.commit}, {4, w.rollback},
		{10, w.freeze}, {30, w.get}, {40, w.openCursor}, {60, w.advanceCursor}, {40, w.count},
		{1, w.forgetOrReopen},
	}
	var choices []func()
	for _, operation := range operations {
		choices = append(choices, slices.Repeat([]func(){operation.run}, operation.weight)...)
	}
	for range scaled(12000) {
		pick(w, choices)()
	}
	w.commit()
	all := kv.Range{Start: []byte{kv.MinKeyByte}, End: []byte{0xff}}
	last := f.snapshot()
	defer last.Close()
	w.advance(&openCursor{Cursor: last.Scan(all, false), model: w.committed, rest: w.committed.keys}, len(w.committed.keys)+1)
}

func pick[T any](w *walk, from []T) T { return from[w.rand.IntN(len(from))] }

// keyAt numbers the keys of a space. Some are prefixes of others, and some end in 0x00 or 0xff.
func keyAt(space byte, n int) string {
	return string([]byte{space, byte(n / 4 / 3), byte(n / 4 % 3 * 127)}) + []string{"", "\x00", "\x00\x00", "\xff"}[n%4]
}

const keysPerSpace = 1500

func (w *walk) space() byte { return pick(w, []byte(spaces)) }

func (w *walk) key() string { return keyAt(w.space(), w.rand.IntN(keysPerSpace)) }

func (w *walk) keyRange(space byte) kv.Range {
	r := kv.PrefixRange([]byte{space})
	low := w.rand.IntN(keysPerSpace)
	if w.rand.IntN(4) > 0 {
		r.Start = []byte(keyAt(space, low))
	}
	if w.rand.IntN(4) > 0 {
		r.End = []byte(keyAt(space, max(0, low-5+w.rand.IntN(pick(w, []int{20, 200, keysPerSpace})))))
	}
	return r
}

func (w *walk) value() string {
	if w.rand.IntN(5) == 0 {
		return ""
	}
	return fmt.Sprint(w.rand.Uint32())
}

func (w *walk) writer() kv.Tx {
	if w.tx == nil {
		w.tx, w.pending = w.begin(), w.committed
	}
	return w.tx
}

func (w *walk) put(key, value string) {
	tx := w.writer()
	if _, present := w.pending.get(key); present && key[0] != spaces[0] {
		w.check(tx.Delete([]byte(key)))
	}
	w.check(tx.Put([]byte(key), []byte(value)))
	w.pending = w.pending.put(key, value)
}

func (w *walk) delete(key string) {
	tx := w.writer()
	if _, present := w.pending.get(key); present || key[0] == spaces[0] {
		w.check(tx.Delete([]byte(key)))
		w.pending = w.pending.delete(key)
	}
}

func (w *walk) writeOne() {
	switch n := w.rand.IntN(40); {
	case n == 0: // a few keys take large values, so that these replace each other
		w.put(keyAt(w.space(), w.rand.IntN(3)), strings.Repeat(w.value(), w.rand.IntN(25000)))
	case n == 1:
		w.delete(keyAt(w.space(), w.rand.IntN(3)))
	case n < 28:
		w.put(w.key(), w.value())
	default:
		w.delete(w.key())
	}
}

func (w *walk) run(change func(key string)) {
	space, first := w.space(), w.rand.IntN(keysPerSpace)
	for n := range min(w.rand.IntN(120), keysPerSpace-first) {
		change(keyAt(space, first+n))
	}
}

func (w *walk) putRun() { w.run(func(key string) { w.put(key, w.value()) }) }

func (w *walk) deleteRun() { w.run(w.delete) }

// revive puts a key among dead ones that a cursor has already passed.
func (w *walk) revive() {
	space, first := w.space(), w.rand.IntN(keysPerSpace-30)
	r := kv.Range{Start: []byte(keyAt(space, first)), End: []byte(keyAt(space, first+30))}
	changes := []func(key string){func(key string) { w.put(key, "") }, w.delete}
	for _, change := range changes {
		for n := range 30 {
			change(keyAt(space, first+n))
		}
	}
	for range 3 {
		if w.rand.IntN(3) == 0 {
			w.commit()
		}
		view, reverse := w.writer().View(), w.rand.IntN(2) == 0
		c := openCursor{Cursor: view.Scan(r, reverse), model: w.pending, rest: w.pending.scan(r, reverse)}
		if w.rand.IntN(2) == 0 { // while the cursor has yet to find them dead
			w.put(keyAt(space, first+w.rand.IntN(30)), w.value())
		}
		w.advance(&c, 30)
		view.Close()
		w.put(keyAt(space, first+w.rand.IntN(30)), w.value())
	}
}

// rewrite gives one key many versions.
func (w *walk) rewrite() {
	key, commits := w.key(), w.rand.IntN(3) == 0
	for range 12 {
		if w.put(key, w.value()); commits {
			w.commit()
		}
	}
}

func (w *walk) newEpoch() {
	epoch := w.writer().NewEpoch()
	if epoch == w.lastEpoch || epoch == w.pending.epoch || epoch == 0 {
		w.Fatalf("epoch %d was used before", epoch)
	}
	w.lastEpoch, w.pending.epoch = epoch, epoch
}

func (w *walk) savepoint() {
	id := w.writer().Savepoint()
	w.savepoints = append(w.savepoints, savepoint{id, w.pending})
}

func (w *walk) rollbackTo() {
	if len(w.savepoints) > 0 {
		i := w.rand.IntN(len(w.savepoints))
		w.check(w.tx.RollbackTo(w.savepoints[i].id))
		w.pending, w.savepoints = w.savepoints[i].model, w.savepoints[:i+1]
	}
}

func (w *walk) release() {
	if len(w.savepoints) > 0 {
		i := w.rand.IntN(len(w.savepoints))
		w.tx.Release(w.savepoints[i].id)
		w.savepoints = w.savepoints[:i]
	}
}

func (w *walk) commit() {
	w.check(w.writer().Commit())
	w.committed = w.pending
	w.forgetTx()
}

func (w *walk) rollback() {
	w.check(w.writer().Rollback())
	w.forgetTx()
}

func (w *walk) forgetTx() {
	for i, reader := range slices.Backward(w.readers) {
		if reader.inTx {
			w.closeReader(i)
		}
	}
	w.forgetCursors(w.tx)
	w.tx, w.savepoints = nil, nil
}

func (w *walk) closeReader(i int) {
	w.readers[i].Close()
	w.forgetCursors(w.readers[i].Snapshot)
	w.readers = slices.Delete(w.readers, i, i+1)
}

func (w *walk) forgetCursors(owner kv.Reader) {
	w.cursors = slices.DeleteFunc(w.cursors, func(c openCursor) bool { return c.owner == owner })
}

// forgetOrReopen makes the next count a first use. A reopening drops an open transaction.
func (w *walk) forgetOrReopen() {
	if !w.subject.OnDisk || w.rand.IntN(3) > 0 {
		w.store.Forget([]byte{w.space()})
		return
	}
	w.reopen()
	w.committed.epoch = 0
	*w = walk{fixture: w.fixture, rand: w.rand, committed: w.committed}
}

func (w *walk) freeze() {
	if len(w.readers) == 5 {
		w.closeReader(w.rand.IntN(5))
	}
	switch {
	case len(w.readers) > 0 && w.rand.IntN(5) == 0:
		parent := pick(w, w.readers)
		if fork := parent.Fork(); fork != nil {
			w.readers = append(w.readers, frozen{fork, parent.model, parent.inTx})
		}
	case w.tx != nil && w.rand.IntN(2) == 0:
		w.readers = append(w.readers, frozen{w.tx.View(), w.pending, true})
	default:
		w.readers = append(w.readers, frozen{w.snapshot(), w.committed, false})
	}
}

func (w *walk) reader() (kv.Reader, model) {
	if len(w.readers) == 0 || w.rand.IntN(3) == 0 {
		tx := w.writer()
		return tx, w.pending
	}
	reader := pick(w, w.readers)
	return reader.Snapshot, reader.model
}

func (w *walk) get() {
	reader, m := w.reader()
	key := w.key()
	got, found, err := reader.Get([]byte(key))
	w.check(err)
	want, present := m.get(key)
	w.equal(fmt.Sprintf("Get(%q) and Epoch", key), []any{want, present, m.epoch}, []any{string(got), found, reader.Epoch()})
}

func (w *walk) count() {
	reader, m := w.reader()
	space := pick(w, []byte(spaces[1:]))
	r := w.keyRange(space)
	got, err := reader.Count(w.Context(), []byte{space}, r)
	w.check(err)
	w.equal(fmt.Sprintf("Count(%q)", r), int64(len(m.scan(r, false))), got)
}

func (w *walk) openCursor() {
	reader, m := w.reader()
	space, reverse := w.space(), w.rand.IntN(2) == 0
	r := w.keyRange(space)
	c := openCursor{owner: reader, model: m}
	if space == spaces[0] || w.rand.IntN(2) == 0 {
		if w.rand.IntN(10) == 0 {
			r.End = []byte(w.key()) // maybe in another space
		}
		c.Cursor, c.rest = reader.Scan(r, reverse), m.scan(r, reverse)
	} else {
		keys := m.scan(r, reverse)
		skip := w.rand.IntN(len(keys) + 3)
		c.Cursor, c.rest = reader.ScanFrom(w.Context(), []byte{space}, r, reverse, int64(skip)), keys[min(skip, len(keys)):]
	}
	clear(r.Start)
	clear(r.End)
	if len(w.cursors) == 6 {
		w.cursors[0].Close()
		w.cursors = w.cursors[1:]
	}
	w.cursors = append(w.cursors, c)
}

func (w *walk) advanceCursor() {
	if len(w.cursors) > 0 {
		advance := pick(w, []func(*openCursor, int){w.advance, w.advanceByBatch})
		advance(&w.cursors[w.rand.IntN(len(w.cursors))], w.rand.IntN(200))
	}
}

func (w *walk) advanceByBatch(c *openCursor, steps int) {
	for batch := make([]kv.Pair, steps); len(batch) > 0; {
		for i, got := range batch[:c.Peek(batch)] {
			if i >= len(c.rest) || string(got.Key) != c.rest[i] {
				w.Fatalf("Peek gave %q as its key %d, with %d keys left", got.Key, i, len(c.rest))
			}
		}
		n := c.NextBatch(batch)
		w.check(c.Err())
		if n > len(c.rest) || n == 0 && len(c.rest) > 0 {
			w.Fatalf("NextBatch = %d, with %d keys left", n, len(c.rest))
		} else if n == 0 {
			return
		}
		for i, got := range batch[:n] {
			if want, _ := c.model.get(c.rest[i]); string(got.Key) != c.rest[i] || string(got.Value) != want {
				w.Fatalf("NextBatch gave %q = %.40q, want %q = %.40q", got.Key, got.Value, c.rest[i], want)
			}
		}
		batch, c.rest = batch[n:], c.rest[n:]
	}
}

func (w *walk) advance(c *openCursor, steps int) {
	for range steps {
		more := c.Next()
		w.check(c.Err())
		if len(c.rest) == 0 {
			w.equal("Next at the end", false, more)
			return
		}
		if key := string(c.Key()); !more || key != c.rest[0] {
			w.Fatalf("Next = %v at key %q, want key %q", more, key, c.rest[0])
		}
		got, err := c.Value()
		w.check(err)
		if want, _ := c.model.get(c.rest[0]); string(got) != want {
			w.Fatalf("value of %q = %.40q (%d bytes), want %.40q (%d bytes)", c.rest[0], got, len(got), want, len(want))
		}
		c.rest = c.rest[1:]
	}
}
