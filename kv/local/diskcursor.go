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
// is live at a timestamp. The tree gives a key's versions newest first, and oldest first in reverse.
//
// What it hands out is valid until it moves, and only under its handle's lock: a value may lie
// in a mapped file, which Close takes away.
type diskCursor struct {
	bounds
	store *store
	ts    uint64
	it    *lsm.Iterator
	at    lsm.Entry // under the iterator; its key is nil at the end
	steps int       // counts the versions that it has been on

	stored, sought []byte         // the current key, and the last that it went to
	resting        bool           // on the current key's entry; otherwise the iterator has left the key
	passing        writebuf.Entry // the current key's entry, copied on the way past
	err            error
}

// diskCursor returns one that must be closed. It has no range yet.
func (h *handle) diskCursor(ts uint64, reverse bool) diskCursor {
	return diskCursor{bounds: bounds{reverse: reverse}, store: h.store, ts: ts, it: h.files.Iterate(reverse)}
}

func (d *diskCursor) close() { d.it.Close() }

// seek goes to the first key beyond an edge. A nil key is the end.
func (d *diskCursor) seek(edge []byte) (key []byte, live bool) {
	if d.reverse {
		d.jump(edge)
	} else {
		d.jumpToStored(edge)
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

// advanceTo returns the entry of a stored key. Each call must have a higher key than the one before.
func (d *diskCursor) advanceTo(stored []byte) writebuf.Entry {
	isBefore := func() bool {
		order := bytes.Compare(d.at.Key, stored)
		return d.at.Key != nil && (order < 0 || order == 0 && d.at.Timestamp > d.ts)
	}
	for steps := 0; steps < maxVersionSteps && isBefore(); steps++ {
		d.step()
	}
	if d.steps == 0 || isBefore() {
		d.it.SeekVersion(stored, d.ts)
		d.arrive()
	}
	if !bytes.Equal(d.at.Key, stored) {
		return writebuf.Entry{Kind: writebuf.Absent}
	}
	return entryOf(d.at)
}

// read finds the entry of the key whose first version is under the iterator.
func (d *diskCursor) read() (key []byte, live bool) {
	if d.store.closed.Load() {
		d.err = sqlerr.ErrClosed
	}
	if d.err != nil || d.at.Key == nil || d.passed(writebuf.BareKey(d.at.Key)) {
		return nil, false
	}
	d.stored = append(d.stored[:0], d.at.Key...)
	key = writebuf.BareKey(d.stored)
	d.resting, d.passing.Kind = false, writebuf.Absent
	for steps := 0; ; steps++ {
		visible := d.at.Timestamp <= d.ts
		switch {
		case visible && !d.reverse:
			d.resting = true
			return key, !d.at.Deleted
		case steps == maxVersionSteps:
			d.steps++
			d.passing = entryOf(d.it.Files().Get(d.stored, d.ts))
			d.leaveKey()
			return key, d.passing.Live()
		case visible:
			e := entryOf(d.at)
			d.passing = writebuf.Entry{Value: append(d.passing.Value[:0], e.Value...), Kind: e.Kind}
		}
		if !d.step() {
			return key, d.passing.Live()
		}
	}
}

// entry returns the current key's.
func (d *diskCursor) entry() writebuf.Entry {
	if d.resting {
		return entryOf(d.at)
	}
	return d.passing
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
	d.sought = writebuf.AppendStored(d.sought[:0], key)
	d.jump(d.sought)
}

func (d *diskCursor) jump(target []byte) {
	d.it.Seek(target)
	d.arrive()
}

func (d *diskCursor) arrive() {
	d.steps++
	if d.at.Key = nil; d.it.Valid() {
		d.at = d.it.Entry()
	}
}
