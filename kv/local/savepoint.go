package local

import (
	"cmp"
	"errors"
	"slices"

	"github.com/settdb/sett/kv"
)

type savepoint struct {
	id        kv.Savepoint
	ts, epoch uint64
}

func (t *tx) Savepoint() kv.Savepoint {
	t.lastID++
	t.savepoints = append(t.savepoints, savepoint{id: t.lastID, ts: t.ts, epoch: t.epoch})
	return t.lastID
}

func (t *tx) findSavepoint(id kv.Savepoint) (int, bool) {
	return slices.BinarySearchFunc(t.savepoints, id, func(p savepoint, id kv.Savepoint) int { return cmp.Compare(p.id, id) })
}

func (t *tx) Release(id kv.Savepoint) {
	if i, found := t.findSavepoint(id); found {
		t.savepoints = t.savepoints[:i]
	}
}

func (t *tx) RollbackTo(id kv.Savepoint) error {
	t.handle.mu.Lock()
	defer t.handle.mu.Unlock()
	if err := t.usable(); err != nil {
		return err
	}
	i, found := t.findSavepoint(id)
	if !found {
		return errors.New("the savepoint is gone: it was released or rolled back past")
	}
	t.savepoints = t.savepoints[:i+1]
	err := t.undo(t.savepoints[i])
	t.savepoints[i].ts = t.ts // the same state, with less to undo next time
	return t.breakOn(err)
}
