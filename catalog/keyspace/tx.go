package keyspace

import (
	"errors"
	"slices"

	"github.com/settdb/sett/kv"
)

// A Tx is a transaction as [Hide] shows it, for the length of one statement. Its puts and deletes go to a set's present
// generation, even if that has expired. So an expired set must be emptied, or discarded, before a member is added to it.
type Tx struct {
	lens
	storedTx
}

// NewTx takes the time as a Unix millisecond.
func NewTx(tx kv.Tx, now int64) *Tx { return &Tx{lens{stored: tx, now: now}, storedTx{tx}} }

// Put implements kv.Tx.
func (t *Tx) Put(key, value []byte) error {
	key, _, err := t.storedKey(key)
	if err != nil {
		return err
	}
	return t.Tx.Put(key, value)
}

// Delete implements kv.Tx.
func (t *Tx) Delete(key []byte) error {
	key, _, err := t.storedKey(key)
	if err != nil {
		return err
	}
	return t.Tx.Delete(key)
}

// View implements kv.Tx.
func (t *Tx) View() kv.Snapshot { return t.over(t.Tx.View()) }

// State returns a set's state.
func (t *Tx) State(set string) (State, error) { return t.state(nameOf(set)) }

// Members returns a cursor on a set's rows, which it gives even if the set has expired.
func (t *Tx) Members(set string) kv.Cursor {
	return Hide(t.Tx, 0).Scan(kv.PrefixRange(append([]byte{memberSpace}, nameOf(set)...)), false)
}

// update changes a set's state, and its place among those that are due.
func (t *Tx) update(set string, change func(*State) error) error {
	n := nameOf(set)
	old, err := t.state(n)
	if err != nil {
		return err
	}
	state := old
	if err := change(&state); err != nil || state == old {
		return err
	}
	t.lastName = t.lastName[:0]
	if at, ok := old.due(); ok {
		err = t.Tx.Delete(n.dueKey(at))
	}
	if at, ok := state.due(); ok {
		err = errors.Join(err, t.Tx.Put(n.dueKey(at), nil))
	}
	if state == (State{}) {
		return errors.Join(err, t.Tx.Delete(n.stateKey()))
	}
	return errors.Join(err, t.Tx.Put(n.stateKey(), state.record()))
}

// noteDeletion is update for a change that frees space, and so is let through on a full disk.
func (t *Tx) noteDeletion(set string, change func(*State) error) (err error) {
	t.Incidental(func() { err = t.update(set, change) })
	return err
}

// SetDeadline gives a set the Unix millisecond at which it expires, or with zero none. A set that has expired stays so.
func (t *Tx) SetDeadline(set string, deadline int64) error {
	return t.update(set, func(s *State) error {
		if !s.ExpiredAt(t.now) {
			s.Deadline = deadline
		}
		return nil
	})
}

// Discard leaves a set with no members and no deadline. Its keys stay until Reclaim has deleted them.
func (t *Tx) Discard(set string) error {
	return t.noteDeletion(set, func(s *State) error {
		*s = State{generation: s.generation + 1, Remains: true}
		return nil
	})
}

// ForgetIfEmpty takes away the deadline of a set that has no members, and its whole state once it has no keys either.
func (t *Tx) ForgetIfEmpty(set string) error {
	return t.noteDeletion(set, func(s *State) error {
		if *s == (State{}) {
			return nil
		}
		head := append([]byte{memberSpace}, nameOf(set)...)
		filled, err := hasKeys(t.Tx, kv.Range{Start: s.appendGeneration(slices.Clip(head)), End: kv.PrefixEnd(head)})
		if !filled {
			if s.Deadline = 0; !s.Remains {
				s.generation = 0
			}
		}
		return err
	})
}

// Reclaim deletes the keys of a set's earlier generations, for as long as more allows another, and reports whether none is left.
func (t *Tx) Reclaim(set string, more func() bool) (done bool, _ error) {
	state, err := t.State(set)
	if err != nil || !state.Remains {
		return err == nil, err
	}
	for _, space := range []byte{memberSpace, scoreSpace} {
		head := append([]byte{space}, nameOf(set)...)
		if done, err := t.deleteSome(kv.Range{Start: head, End: state.appendGeneration(slices.Clip(head))}, more); !done || err != nil {
			return false, err
		}
	}
	err = t.noteDeletion(set, func(s *State) error {
		s.Remains = false
		return nil
	})
	return true, errors.Join(err, t.ForgetIfEmpty(set))
}

func (t *Tx) deleteSome(keys kv.Range, more func() bool) (done bool, _ error) {
	cursor := t.Tx.Scan(keys, false)
	defer cursor.Close()
	for cursor.Next() {
		if !more() {
			return false, nil
		}
		if err := t.Tx.Delete(cursor.Key()); err != nil {
			return false, err
		}
	}
	return true, cursor.Err()
}
