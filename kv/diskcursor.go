package kv

import (
	"bytes"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/lsm"
)

// maxVersionSteps is how many versions of a key cost about as much as a seek past them all.
const maxVersionSteps = 8

// A diskCursor visits each key that the tree has any version of, and says whether it
// is live at the stage's timestamp. The tree gives a key's versions newest first,
// and oldest first in reverse.
//
// It copies the keys and values that it hands out. The tree's own lie in mapped files,
// which Close may take away while a caller still reads them.
type diskCursor struct {
	*bounds
	session *session
	stage   *stage
	it      *lsm.Iterator
	at      lsm.Entry // under the iterator; its key is nil at the end

	stored, value []byte // of the current key
	resting       bool   // on the current key's entry; otherwise the iterator has left the key
	passing       entry  // the current key's entry, copied on the way past
	err           error
}

func (d *diskCursor) seek(bound []byte) (key []byte, live bool) {
	if d.passed(bound) {
		return nil, false
	}
	if d.reverse {
		d.jump(bound)
	} else {
		d.jumpToStored(bound)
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
	if d.err != nil || d.at.Key == nil || d.passed(bareKey(d.at.Key)) {
		return nil, false
	}
	d.stored = append(d.stored[:0], d.at.Key...)
	key = bareKey(d.stored)
	d.resting, d.passing = false, entry{kind: absent}
	for steps := 0; ; steps++ {
		visible := d.at.Timestamp <= d.stage.diskTs
		switch {
		case visible && !d.reverse:
			d.resting = true
			return key, !d.at.Deleted
		case steps == maxVersionSteps:
			d.session.keysRead++
			d.passing = entryOf(d.it.Files().Get(d.stored, d.stage.diskTs))
			d.leaveKey()
			return key, d.passing.live()
		case visible:
			d.passing = d.copyEntry()
		}
		if !d.step() {
			return key, d.passing.live()
		}
	}
}

// entry returns the current key's, which is valid until the cursor moves.
func (d *diskCursor) entry() entry {
	if !d.resting {
		return d.passing
	}
	return d.copyEntry()
}

func (d *diskCursor) copyEntry() entry {
	e := copyOf(d.at, d.value)
	d.value = e.value
	return e
}

// step moves on by one version, and reports whether that is still the current key's.
func (d *diskCursor) step() bool {
	d.it.Next()
	d.arrive()
	return bytes.Equal(d.at.Key, d.stored)
}

// leaveKey seeks past the remaining versions of the current key.
func (d *diskCursor) leaveKey() {
	if d.reverse {
		d.jump(bareKey(d.stored))
		return
	}
	d.jumpToStored(d.stored)
}

// jumpToStored goes to the first version at or above the stored form of key.
func (d *diskCursor) jumpToStored(key []byte) {
	se := d.session
	se.scratch = appendStored(se.scratch[:0], key)
	d.jump(se.scratch)
}

func (d *diskCursor) jump(target []byte) {
	d.it.Seek(target)
	d.arrive()
}

func (d *diskCursor) arrive() {
	d.session.keysRead++
	if d.at.Key = nil; d.it.Valid() {
		d.at = d.it.Entry()
	}
}
