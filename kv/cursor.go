package kv

import (
	"bytes"
	"errors"
	"slices"
)

var errNoKey = errors.New("the cursor is not on a key")

// bounds are a range and the direction in which it is read.
type bounds struct {
	Range
	reverse bool
}

func (r Range) empty() bool { return bytes.Compare(r.Start, r.End) >= 0 }

func (r Range) within(outer Range) Range {
	if bytes.Compare(r.Start, outer.Start) < 0 {
		r.Start = outer.Start
	}
	if bytes.Compare(r.End, outer.End) > 0 {
		r.End = outer.End
	}
	return r
}

// passed reports whether key lies beyond the far end.
func (b *bounds) passed(key []byte) bool {
	if b.reverse {
		return bytes.Compare(key, b.Start) < 0
	}
	return bytes.Compare(key, b.End) >= 0
}

// A cursor stacks its parts like this, leaving out the upper two if nothing is buffered:
//
//	skipper → mergeCursor (buffer) → skipper → readAhead → diskCursor (Badger)
type cursor struct {
	owner *reader
	state
	bounds
	impatient bool // it fails with errLongDeadRun rather than cross one

	disk        diskCursor
	ahead       readAhead
	liveOnDisk  skipper
	merged      mergeCursor
	liveOverall skipper

	key     []byte // nil before the first key and after the last
	stopped bool
	err     error
}

// scan opens a cursor on any keys, the store's own too.
func (r *reader) scan(keys Range, reverse bool) *cursor {
	if err := r.session.land(); err != nil || keys.empty() {
		return r.stoppedCursor(err)
	}
	ends := slices.Concat(keys.Start, keys.End)
	keys = Range{Start: ends[:len(keys.Start)], End: ends[len(keys.Start):]}
	c := &cursor{owner: r, state: r.state, bounds: bounds{keys, reverse}}
	c.disk = diskCursor{bounds: &c.bounds, session: r.session, stage: r.stage, it: r.session.files.Iterate(reverse)}
	c.ahead = readAhead{disk: &c.disk, commits: r.session.store.commits.Load()}
	c.liveOnDisk = skipper{cursor: c, source: &c.ahead, known: &c.stage.dead, share: (*cursor).shareDead}
	if c.buffered() {
		c.merged = mergeCursor{cursor: c}
		c.liveOverall = skipper{cursor: c, source: &c.merged, known: &c.masked, share: (*cursor).shareMasked}
	}
	r.session.cursors = append(r.session.cursors, c)
	return c
}

func (r *reader) stoppedCursor(err error) *cursor {
	return &cursor{owner: r, stopped: true, err: err}
}

func (c *cursor) Next() bool {
	c.owner.session.mu.Lock()
	defer c.owner.session.mu.Unlock()
	if !c.next() {
		c.key = nil
	}
	return c.key != nil
}

func (c *cursor) next() bool {
	if c.stopped {
		return false
	}
	top := &c.liveOnDisk
	if c.buffered() {
		top = &c.liveOverall
	}
	switch {
	case c.key != nil:
		c.key = top.next()
	case c.reverse:
		c.key = top.seek(c.End)
	default:
		c.key = top.seek(c.Start)
	}
	if c.key == nil || c.disk.err != nil {
		c.stop(c.disk.err)
	}
	return !c.stopped
}

func (c *cursor) Key() []byte { return c.key }

func (c *cursor) Value() ([]byte, error) {
	se := c.owner.session
	se.mu.Lock()
	defer se.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	if c.stopped || c.key == nil {
		return nil, errNoKey
	}
	if w := c.merged.write; w != nil {
		return se.valueOf(c.state, c.key, w.entry)
	}
	return se.valueOf(c.state, c.key, c.ahead.entry())
}

func (c *cursor) Err() error {
	c.owner.session.mu.Lock()
	defer c.owner.session.mu.Unlock()
	return c.err
}

func (c *cursor) Close() {
	c.owner.session.mu.Lock()
	defer c.owner.session.mu.Unlock()
	c.stop(nil)
}

// stop gives the iterator back.
func (c *cursor) stop(err error) {
	if c.stopped {
		return
	}
	c.stopped, c.err = true, err
	se := c.owner.session
	c.ahead.stop()
	c.disk.it.Close()
	i := slices.Index(se.cursors, c)
	se.cursors = slices.Delete(se.cursors, i, i+1)
}

// A mergeCursor lays the buffer over the live keys of Badger.
type mergeCursor struct {
	cursor  *cursor
	node    *bufferNode // the buffer's next key, or nil
	diskKey []byte      // Badger's next key, or nil

	onNode, onDisk bool   // which of them is the current key: it may be both
	write          *write // the current key's, unless its value is Badger's
}

func (m *mergeCursor) seek(bound []byte) (key []byte, live bool) {
	c := m.cursor
	node := c.stage.buffer.below(bound)
	if !c.reverse {
		node = node.next[0]
	}
	m.moveTo(node)
	m.diskKey = c.liveOnDisk.seek(bound)
	return m.choose()
}

func (m *mergeCursor) next() (key []byte, live bool) {
	if m.onNode && m.cursor.reverse {
		m.moveTo(m.node.prev)
	} else if m.onNode {
		m.moveTo(m.node.next[0])
	}
	if m.onDisk {
		m.diskKey = m.cursor.liveOnDisk.next()
	}
	return m.choose()
}

func (m *mergeCursor) moveTo(node *bufferNode) {
	if m.node = node; node == nil || m.cursor.passed(node.key) {
		m.node = nil
		return
	}
	m.cursor.owner.session.keysRead++
}

func (m *mergeCursor) choose() (key []byte, live bool) {
	c := m.cursor
	if c.disk.err != nil {
		return nil, false
	}
	m.onNode, m.onDisk, m.write = m.node != nil, m.diskKey != nil, nil
	if m.onNode && m.onDisk {
		order := bytes.Compare(m.node.key, m.diskKey)
		if c.reverse {
			order = -order
		}
		m.onNode, m.onDisk = order <= 0, order >= 0
	}
	if !m.onNode {
		return m.diskKey, true
	}
	if m.write = c.stage.buffer.writeAt(m.node, c.ts); m.write == nil {
		return m.node.key, m.onDisk // written only after the cursor opened
	}
	return m.node.key, m.write.live()
}
