package leaf

import (
	"bytes"
	"sync/atomic"
)

// pastLeaves are the latest few leaves that only readers of earlier states can use. Without them, a reader
// that a commit has overtaken by a moment would go to the tree, and at the head of a queue a scan would
// step over every job ever done. Readers take no lock; the cache's guards the rest.
type pastLeaves struct {
	ring        [pastLeavesKept]atomic.Pointer[pastLeaf]
	first, next int // count from the cache's start
	size        int64
	newest      atomic.Int32 // the place in the ring of the last one added
}

// A get looks at only a few, since a look at all of them would take longer than its search of the tree.
const pastLeavesKept, pastLeavesForGet = 128, 16

type pastLeaf struct {
	*Leaf
	until uint64 // it lacks the writes after this
	size  int64
}

// add drops the oldest leaves to stay within limit bytes.
func (p *pastLeaves) add(l *Leaf, until uint64, limit int64) {
	size := l.size()
	if size > limit {
		return
	}
	for p.next-p.first == len(p.ring) || p.size+size > limit {
		p.dropOldest()
	}
	p.ring[p.next%len(p.ring)].Store(&pastLeaf{l, until, size})
	p.newest.Store(int32(p.next % len(p.ring)))
	p.next, p.size = p.next+1, p.size+size
}

func (p *pastLeaves) dropOldest() {
	p.size -= p.ring[p.first%len(p.ring)].Swap(nil).size
	p.first++
}

func (p *pastLeaves) clear() {
	for p.first < p.next {
		p.dropOldest()
	}
}

// find is directory.find among the leaves that are right at ts. It looks at only so many, the newest first.
func (p *pastLeaves) find(key []byte, reverse bool, ts uint64, most int) *Leaf {
	newest := int(p.newest.Load())
	for age := range most {
		l := p.ring[(newest+len(p.ring)-age)%len(p.ring)].Load()
		if l == nil || ts < l.from || ts > l.until || !l.reaches(key, reverse) {
			continue
		}
		if order := bytes.Compare(l.first(), key); order < 0 || order == 0 && !reverse {
			return l.Leaf
		}
	}
	return nil
}
