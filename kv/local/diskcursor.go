package local

import (
	"bytes"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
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
	handle *handle
	stage  *stage
	it     *lsm.Iterator
	at     lsm.Entry // under the iterator; its key is nil at the end

	stored, value []byte         // of the current key
	resting       bool           // on the current key's entry; otherwise the iterator has left the key
	passing       writebuf.Entry // the current key's entry, copied on the way past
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
	if d.handle.store.closed.Load() {
		d.err = sqlerr.ErrClosed
	}
	if d.err != nil || d.at.Key == nil || d.passed(writebuf.BareKey(d.at.Key)) {
		return nil, false
	}
	d.stored = append(d.stored[:0], d.at.Key...)
	key = writebuf.BareKey(d.stored)
	d.resting, d.passing = false, writebuf.Entry{Kind: writebuf.Absent}
	for steps := 0; ; steps++ {
		visible := d.at.Timestamp <= d.stage.diskTs
		switch {
		case visible && !d.reverse:
			d.resting = true
			return key, !d.at.Deleted
		case steps == maxVersionSteps:
			d.handle.keysRead++
			d.passing = entryOf(d.it.Files().Get(d.stored, d.stage.diskTs))
			d.leaveKey()
			return key, d.passing.Live()
		case visible:
			d.passing = d.copyEntry()
		}
		if !d.step() {
			return key, d.passing.Live()
		}
	}
}

// entry returns the current key's, which is valid until the cursor moves.
func (d *diskCursor) entry() writebuf.Entry {
	if !d.resting {
		return d.passing
	}
	return d.copyEntry()
}

func (d *diskCursor) copyEntry() writebuf.Entry {
	e := copyOf(d.at, d.value)
	d.value = e.Value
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
		d.jump(writebuf.BareKey(d.stored))
		return
	}
	d.jumpToStored(d.stored)
}

// jumpToStored goes to the first version at or above the stored form of key.
func (d *diskCursor) jumpToStored(key []byte) {
	h := d.handle
	h.scratch = writebuf.AppendStored(h.scratch[:0], key)
	d.jump(h.scratch)
}

func (d *diskCursor) jump(target []byte) {
	d.it.Seek(target)
	d.arrive()
}

func (d *diskCursor) arrive() {
	d.handle.keysRead++
	if d.at.Key = nil; d.it.Valid() {
		d.at = d.it.Entry()
	}
}
