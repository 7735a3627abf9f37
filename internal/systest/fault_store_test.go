package systest

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/settdb/sett/kv"
)

// A faultyStore asks its hook before each call that can fail, and counts what is left open.
// It does so either for the catalog's background work or for all else, so that each is repeatable.
type faultyStore struct {
	kv.Store
	background bool
	hook       atomic.Pointer[func(call string) error]
	open       atomic.Int64 // snapshots, views and transactions
	// duringLoad, if set, runs unhooked in the middle of an online build.
	duringLoad func()
}

func (s *faultyStore) setHook(hook func(call string) error) { s.hook.Store(&hook) }

func (s *faultyStore) ask(call string) error {
	if hook := s.hook.Load(); hook != nil && *hook != nil {
		return (*hook)(call)
	}
	return nil
}

func (s *faultyStore) concerned() bool { return inBackgroundWork.here() == s.background }

func (s *faultyStore) Snapshot() (kv.Snapshot, error) {
	if !s.concerned() {
		return s.Store.Snapshot()
	}
	if err := s.ask("Snapshot"); err != nil {
		return nil, err
	}
	snapshot, err := s.Store.Snapshot()
	if err != nil {
		return nil, err
	}
	return s.wrap(snapshot), nil
}

func (s *faultyStore) wrap(snapshot kv.Snapshot) kv.Snapshot {
	s.open.Add(1)
	return &faultySnapshot{faultyReader: faultyReader{Reader: snapshot, store: s}, inner: snapshot}
}

func (s *faultyStore) Begin(ctx context.Context) (kv.Tx, error) {
	if !s.concerned() {
		return s.Store.Begin(ctx)
	}
	if err := s.ask("Begin"); err != nil {
		return nil, err
	}
	tx, err := s.Store.Begin(ctx)
	if err != nil {
		return nil, err
	}
	s.open.Add(1)
	return &faultyTx{faultyReader: faultyReader{Reader: tx, store: s}, innerTx: innerTx{tx}}, nil
}

func (s *faultyStore) Load(at kv.Snapshot, pairs []kv.Pair) error {
	if s.duringLoad != nil {
		hook := s.hook.Swap(nil)
		s.duringLoad()
		s.hook.Store(hook)
	}
	if wrapped, ok := at.(*faultySnapshot); ok {
		if at = wrapped.inner; len(pairs) > 0 {
			// A load is not atomic.
			if err := s.ask("Load"); err != nil {
				return errors.Join(err, s.Store.Load(at, pairs[:len(pairs)/2]))
			}
		}
	}
	return s.Store.Load(at, pairs)
}

func (s *faultyStore) Vacuum(ctx context.Context) error {
	if err := s.ask("Vacuum"); err != nil {
		return err
	}
	return s.Store.Vacuum(ctx)
}

type faultyReader struct {
	kv.Reader
	store *faultyStore
	ended bool
}

func (r *faultyReader) end() {
	if !r.ended {
		r.ended = true
		r.store.open.Add(-1)
	}
}

func (r *faultyReader) Get(key []byte) ([]byte, bool, error) {
	if err := r.store.ask("Get"); err != nil {
		return nil, false, err
	}
	return r.Reader.Get(key)
}

func (r *faultyReader) Count(ctx context.Context, space []byte, keys kv.Range) (int64, error) {
	if err := r.store.ask("Count"); err != nil {
		return 0, err
	}
	return r.Reader.Count(ctx, space, keys)
}

func (r *faultyReader) Scan(keys kv.Range, reverse bool) kv.Cursor {
	return &faultyCursor{Cursor: r.Reader.Scan(keys, reverse), store: r.store}
}

func (r *faultyReader) ScanFrom(ctx context.Context, space []byte, keys kv.Range, reverse bool, skip int64) kv.Cursor {
	return &faultyCursor{Cursor: r.Reader.ScanFrom(ctx, space, keys, reverse, skip), store: r.store}
}

func (r *faultyReader) Direct() kv.Reader {
	return &faultyReader{Reader: r.Reader.Direct(), store: r.store}
}

func (r *faultyReader) Fork() kv.Snapshot {
	if fork := r.Reader.Fork(); fork != nil {
		return r.store.wrap(fork)
	}
	return nil
}

type faultySnapshot struct {
	faultyReader
	inner kv.Snapshot
}

func (s *faultySnapshot) Close() {
	s.end()
	s.inner.Close()
}

// innerTx lies deeper than faultyReader's own methods, so those win.
type innerTx struct{ kv.Tx }

type faultyTx struct {
	faultyReader
	innerTx
}

func (t *faultyTx) Direct() kv.Reader               { return t.Tx.Direct() }
func (t *faultyTx) CacheUse() kv.CacheUse           { return t.Tx.CacheUse() }
func (t *faultyTx) Divide(keys kv.Range) []kv.Range { return t.Tx.Divide(keys) }
func (t *faultyTx) Prefetch(keys [][]byte) bool     { return t.Tx.Prefetch(keys) }
func (t *faultyTx) Epoch() uint64                   { return t.Tx.Epoch() }
func (t *faultyTx) Timestamp() uint64               { return t.Tx.Timestamp() }
func (t *faultyTx) KeysRead() int64                 { return t.Tx.KeysRead() }
func (t *faultyTx) View() kv.Snapshot               { return t.store.wrap(t.Tx.View()) }

func (t *faultyTx) Put(key, value []byte) error {
	if err := t.store.ask("Put"); err != nil {
		return err
	}
	return t.Tx.Put(key, value)
}

func (t *faultyTx) Delete(key []byte) error {
	if err := t.store.ask("Delete"); err != nil {
		return err
	}
	return t.Tx.Delete(key)
}

func (t *faultyTx) RollbackTo(s kv.Savepoint) error {
	if err := t.store.ask("RollbackTo"); err != nil {
		return err
	}
	return t.Tx.RollbackTo(s)
}

// Commit and Rollback end the transaction even if they fail, as the real ones do.
func (t *faultyTx) Commit() error {
	err := t.store.ask("Commit")
	if t.end(); err != nil {
		return errors.Join(err, t.Tx.Rollback())
	}
	return t.Tx.Commit()
}

func (t *faultyTx) Rollback() error {
	if t.ended {
		return nil
	}
	t.end()
	return errors.Join(t.Tx.Rollback(), t.store.ask("Rollback"))
}

type faultyCursor struct {
	kv.Cursor
	store *faultyStore
	steps int
	err   error
}

// deep marks the calls in the middle of a long scan, which are all alike.
const deep = "deep "

func (c *faultyCursor) ask(call string, last bool) error {
	if c.steps > 20 && !last {
		call = deep + call
	}
	return c.store.ask(call)
}

func (c *faultyCursor) Next() bool {
	if c.err != nil {
		return false
	}
	c.steps++
	more := c.Cursor.Next()
	c.err = c.ask("Next", !more)
	return more && c.err == nil
}

func (c *faultyCursor) NextBatch(batch []kv.Pair) int {
	if c.err != nil {
		return 0
	}
	n := c.Cursor.NextBatch(batch)
	c.steps += n
	if c.err = c.ask("NextBatch", n == 0); c.err != nil {
		return 0
	}
	return n
}

func (c *faultyCursor) Value() ([]byte, error) {
	if err := c.ask("Value", false); err != nil {
		return nil, err
	}
	return c.Cursor.Value()
}

func (c *faultyCursor) Err() error { return errors.Join(c.err, c.Cursor.Err()) }
