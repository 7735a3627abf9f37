package kv

import (
	"bytes"

	"github.com/dgraph-io/badger/v4"

	"github.com/settdb/sett/internal/sqlerr"
)

// maxVersionSteps is how many versions of a key cost about as much as a seek past them all.
const maxVersionSteps = 8

// A diskCursor visits each key that Badger has any version of, and says whether it
// is live at the stage's timestamp. Badger gives a key's versions newest first,
// and oldest first in reverse.
type diskCursor struct {
	*bounds
	session *session
	stage   *stage
	it      *iterator
	item    *badger.Item // under the iterator, or nil at its end

	resting bool  // on the current key's entry; otherwise the iterator has left the key
	passing entry // the current key's entry, copied on the way past
	err     error
}

func (d *diskCursor) seek(bound []byte) (key []byte, live bool) {
	if d.passed(bound) {
		return nil, false
	}
	if d.reverse {
		d.jump(bound)
	} else {
		d.it.target = appendStored(d.it.target[:0], bound)
		d.jump(d.it.target)
	}
	return d.read()
}

func (d *diskCursor) next() (key []byte, live bool) {
	for steps := 0; d.resting && d.step(); steps++ {
		if steps == maxVersionSteps {
			d.leaveKey()
			break
		}
	}
	return d.read()
}

// read finds the entry of the key whose first version is under the iterator.
func (d *diskCursor) read() (key []byte, live bool) {
	if d.session.store.closed.Load() {
		d.err = sqlerr.ErrClosed
	}
	if d.err != nil || d.item == nil || d.passed(bareKey(d.item.Key())) {
		return nil, false
	}
	d.it.stored = append(d.it.stored[:0], d.item.Key()...)
	key = bareKey(d.it.stored)
	d.resting, d.passing = false, entry{kind: absent}
	for steps := 0; d.err == nil; steps++ {
		visible := d.item.Version() <= d.stage.diskTs
		switch {
		case visible && !d.reverse:
			d.resting = true
			return key, !d.item.IsDeletedOrExpired()
		case steps == maxVersionSteps:
			d.passing, d.err = d.session.getStored(d.stage, d.it.stored)
			d.leaveKey()
		case visible:
			d.passing, d.err = d.copyEntry()
		}
		if d.err == nil && (steps == maxVersionSteps || !d.step()) {
			return key, d.passing.live()
		}
	}
	return nil, false
}

// entry returns the current key's, which is valid until the cursor moves.
func (d *diskCursor) entry() (entry, error) {
	if !d.resting {
		return d.passing, nil
	}
	return entryOf(d.item)
}

func (d *diskCursor) copyEntry() (entry, error) {
	e, err := readItem(d.item, d.it.value)
	d.it.value = e.value
	return e, err
}

// step moves on by one version, and reports whether that is still the current key's.
func (d *diskCursor) step() bool {
	d.it.Next()
	d.arrive()
	return d.item != nil && bytes.Equal(d.item.Key(), d.it.stored)
}

// leaveKey seeks past the remaining versions of the current key.
func (d *diskCursor) leaveKey() {
	if d.reverse {
		d.jump(bareKey(d.it.stored))
		return
	}
	d.it.target = appendStored(d.it.target[:0], d.it.stored)
	d.jump(d.it.target)
}

func (d *diskCursor) jump(target []byte) {
	d.it.Seek(target)
	d.arrive()
}

func (d *diskCursor) arrive() {
	d.session.keysRead++
	if d.item = nil; d.it.Valid() {
		d.item = d.it.Item()
	}
}
