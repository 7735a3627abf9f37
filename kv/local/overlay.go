package local

import (
	"bytes"

	"github.com/settdb/sett/kv/local/writebuf"
)

// minDeadRun is the number of keys read in passing dead ones from which their range is remembered.
const minDeadRun = 8

// An overlay lays a transaction's buffer over the live keys of the tree.
type overlay struct {
	cursor  *cursor
	started bool
	node    *writebuf.Node // the buffer's next key, or nil
	treeKey []byte         // the tree's next key, or nil

	onNode, onTree bool            // which of them is the current key: it may be both
	write          *writebuf.Write // the current key's, unless its value is the tree's
}

// nextLive returns the next live key, or nil. It jumps the ranges known to be dead, and adds those that it finds.
func (o *overlay) nextLive() []byte {
	c := o.cursor
	var key []byte
	var live bool
	if o.started {
		key, live = o.next()
	} else {
		key, live = o.seek(c.leaves.near())
	}
	for o.started = true; c.direct && key != nil && !live; {
		key, live = o.next()
	}
	if key == nil || live {
		return key
	}
	keysRead := &c.owner.handle.reads.keys
	readBefore := *keysRead
	// The run's ends are dead keys, not the live ones around it, so that
	// inserts at a queue's tail fall outside it.
	run := deadRange{start: string(key), end: keyAfter(key)}
	var last []byte // the last dead key stepped over, which is the buffer's and so stays valid
	jumps := 0
	for key != nil && !live {
		known, found := c.dead.find(key)
		if !found {
			last = key
			key, live = o.next()
			continue
		}
		jumps++
		run = deadRange{min(run.start, known.start), max(run.end, known.end), run.worth + known.worth}
		if c.leaves.reverse {
			key, live = o.seek([]byte(known.start))
		} else {
			key, live = o.seek([]byte(known.end))
		}
	}
	cost := *keysRead - readBefore
	if jumps == 0 && cost < minDeadRun || jumps == 1 && last == nil {
		return key
	}
	if last != nil {
		run.start, run.end = min(run.start, string(last)), max(run.end, keyAfter(last))
	}
	run.worth += cost
	c.noteDead(run)
	return key
}

// noteDead gives a range to the cursor, and carries it to the cursor's view and transaction.
func (c *cursor) noteDead(r deadRange) {
	c.dead = c.dead.add(r)
	writer := c.owner.handle.writer
	if owner := &c.owner.state; owner != writer {
		owner.dead = owner.dead.add(r)
	}
	if writer.stage == c.stage {
		writer.dead = writer.dead.carry(r, c.stage.buffer.Between(c.ts, writer.ts))
	}
}

// seek goes to the first key beyond an edge, dead or not. A nil key is the end.
func (o *overlay) seek(edge []byte) (key []byte, live bool) {
	c := o.cursor
	node := c.stage.buffer.Below(edge)
	if !c.leaves.reverse {
		node = node.Next()
	}
	o.moveTo(node)
	c.leaves.seek(edge)
	o.treeKey = c.leaves.next()
	return o.choose()
}

func (o *overlay) next() (key []byte, live bool) {
	leaves := &o.cursor.leaves
	if o.onNode && leaves.reverse {
		o.moveTo(o.node.Previous())
	} else if o.onNode {
		o.moveTo(o.node.Next())
	}
	if o.onTree {
		o.treeKey = leaves.next()
	}
	return o.choose()
}

func (o *overlay) moveTo(node *writebuf.Node) {
	if o.node = node; node == nil || o.cursor.leaves.passed(node.Key) {
		o.node = nil
		return
	}
	o.cursor.owner.handle.reads.keys++
}

func (o *overlay) choose() (key []byte, live bool) {
	c := o.cursor
	if c.leaves.err != nil {
		return nil, false
	}
	o.onNode, o.onTree, o.write = o.node != nil, o.treeKey != nil, nil
	if o.onNode && o.onTree {
		order := bytes.Compare(o.node.Key, o.treeKey)
		if c.leaves.reverse {
			order = -order
		}
		o.onNode, o.onTree = order <= 0, order >= 0
	}
	if !o.onNode {
		return o.treeKey, true
	}
	if o.write = c.stage.buffer.WriteAt(o.node, c.ts); o.write == nil {
		return o.node.Key, o.onTree // written only after the cursor opened
	}
	return o.node.Key, o.write.Live()
}
