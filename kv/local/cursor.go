package local

import (
	"bytes"
	"errors"
	"slices"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

var errNoKey = errors.New("the cursor is not on a key")

// bounds are a range and the direction in which it is read.
type bounds struct {
	kv.Range
	reverse bool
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
//	skipper → mergeCursor (buffer) → skipper → readAhead → diskCursor (the tree)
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
func (r *reader) scan(keys kv.Range, reverse bool) *cursor {
	if err := r.handle.awaitSpill(); err != nil || keys.Empty() {
		return r.stoppedCursor(err)
	}
	ends := slices.Concat(keys.Start, keys.End)
	keys = kv.Range{Start: ends[:len(keys.Start)], End: ends[len(keys.Start):]}
	c := &cursor{owner: r, state: r.state, bounds: bounds{keys, reverse}}
	c.disk = diskCursor{bounds: &c.bounds, handle: r.handle, stage: r.stage, it: r.handle.files.Iterate(reverse)}
	c.ahead = readAhead{disk: &c.disk, commits: r.handle.store.commits.Load()}
	c.liveOnDisk = skipper{cursor: c, source: &c.ahead, known: &c.stage.dead, share: (*cursor).shareDead}
	if c.buffered() {
		c.merged = mergeCursor{cursor: c}
		c.liveOverall = skipper{cursor: c, source: &c.merged, known: &c.masked, share: (*cursor).shareMasked}
	}
	r.handle.cursors = append(r.handle.cursors, c)
	return c
}

func (r *reader) stoppedCursor(err error) *cursor {
	return &cursor{owner: r, stopped: true, err: err}
}

func (c *cursor) Next() bool {
	c.owner.handle.mu.Lock()
	defer c.owner.handle.mu.Unlock()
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
	h := c.owner.handle
	h.mu.Lock()
	defer h.mu.Unlock()
	if c.err != nil {
		return nil, c.err
	}
	if c.stopped || c.key == nil {
		return nil, errNoKey
	}
	if w := c.merged.write; w != nil {
		return h.valueOf(c.state, c.key, w.Entry)
	}
	return h.valueOf(c.state, c.key, c.ahead.entry())
}

func (c *cursor) NextBatch(batch []kv.Pair) int {
	if len(batch) == 0 || !c.Next() {
		return 0
	}
	value, err := c.Value()
	if err != nil {
		c.Close()
		c.err = err
		return 0
	}
	batch[0] = kv.Pair{Key: c.key, Value: value}
	return 1
}

func (c *cursor) Err() error {
	c.owner.handle.mu.Lock()
	defer c.owner.handle.mu.Unlock()
	return c.err
}

func (c *cursor) Close() {
	c.owner.handle.mu.Lock()
	defer c.owner.handle.mu.Unlock()
	c.stop(nil)
}

// stop gives the iterator back.
func (c *cursor) stop(err error) {
	if c.stopped {
		return
	}
	c.stopped, c.err = true, err
	h := c.owner.handle
	c.ahead.stop()
	c.disk.it.Close()
	i := slices.Index(h.cursors, c)
	h.cursors = slices.Delete(h.cursors, i, i+1)
}

// A mergeCursor lays the buffer over the live keys of the tree.
type mergeCursor struct {
	cursor  *cursor
	node    *writebuf.Node // the buffer's next key, or nil
	diskKey []byte         // the tree's next key, or nil

	onNode, onDisk bool            // which of them is the current key: it may be both
	write          *writebuf.Write // the current key's, unless its value is the tree's
}

func (m *mergeCursor) seek(bound []byte) (key []byte, live bool) {
	c := m.cursor
	node := c.stage.buffer.Below(bound)
	if !c.reverse {
		node = node.Next()
	}
	m.moveTo(node)
	m.diskKey = c.liveOnDisk.seek(bound)
	return m.choose()
}

func (m *mergeCursor) next() (key []byte, live bool) {
	if m.onNode && m.cursor.reverse {
		m.moveTo(m.node.Previous())
	} else if m.onNode {
		m.moveTo(m.node.Next())
	}
	if m.onDisk {
		m.diskKey = m.cursor.liveOnDisk.next()
	}
	return m.choose()
}

func (m *mergeCursor) moveTo(node *writebuf.Node) {
	if m.node = node; node == nil || m.cursor.passed(node.Key) {
		m.node = nil
		return
	}
	m.cursor.owner.handle.keysRead++
}

func (m *mergeCursor) choose() (key []byte, live bool) {
	c := m.cursor
	if c.disk.err != nil {
		return nil, false
	}
	m.onNode, m.onDisk, m.write = m.node != nil, m.diskKey != nil, nil
	if m.onNode && m.onDisk {
		order := bytes.Compare(m.node.Key, m.diskKey)
		if c.reverse {
			order = -order
		}
		m.onNode, m.onDisk = order <= 0, order >= 0
	}
	if !m.onNode {
		return m.diskKey, true
	}
	if m.write = c.stage.buffer.WriteAt(m.node, c.ts); m.write == nil {
		return m.node.Key, m.onDisk // written only after the cursor opened
	}
	return m.node.Key, m.write.Live()
}
