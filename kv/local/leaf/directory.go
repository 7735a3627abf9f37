package leaf

import (
	"bytes"
	"math/bits"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/settdb/sett/kv"
)

// A directory finds the cached leaves, whose ranges do not overlap. It is a tree of two levels: a root lists
// pages, and a page lists leaves. Readers take no lock, so its one writer never changes where a list's
// items start. It swaps an item for another with the same start, or else makes the list anew.
type directory struct {
	root atomic.Pointer[list[page, *page]]
}

type page struct{ list[Leaf, *Leaf] }

func (p *page) first() []byte { return p.start }

// A page has between a few leaves and pageSize. Each new leaf costs a copy of its page.
const pageSize = 128

// A list holds items in the order of their first keys.
type list[T any, P item[T]] struct {
	items []atomic.Pointer[T]
	// heads has eight bytes of each first key, from where they begin to differ. Those settle
	// most comparisons without a look at the item, which is seldom in the processor's cache.
	heads  []uint64
	start  []byte // the first item's first key
	shared int
}

type item[T any] interface {
	*T
	first() []byte
}

// splice returns a copy of the list with other items in place of those from low up to high.
func (s *list[T, P]) splice(low, high int, others ...*T) (made list[T, P]) {
	n := len(s.items) - (high - low) + len(others)
	if n == 0 {
		return made
	}
	made.items, made.heads = make([]atomic.Pointer[T], n), make([]uint64, n)
	for i := range made.items {
		switch old := i - len(others) + high - low; {
		case i < low:
			made.items[i].Store(s.items[i].Load())
			made.heads[i] = s.heads[i]
		case old < high:
			made.items[i].Store(others[i-low])
		default:
			made.items[i].Store(s.items[old].Load())
			made.heads[i] = s.heads[old]
		}
	}
	made.start = made.firstOf(0)
	made.shared = kv.CommonPrefix(made.start, made.firstOf(n-1))
	if high = low + len(others); made.shared != s.shared {
		low, high = 0, n
	}
	for i := low; i < high; i++ {
		made.heads[i] = kv.KeyStart(made.firstOf(i)[made.shared:])
	}
	return made
}

func (s *list[T, P]) firstOf(i int) []byte { return P(s.items[i].Load()).first() }

// count returns how many items start below key, or at it too if orAt is set.
func (s *list[T, P]) count(key []byte, orAt bool) int {
	if !bytes.HasPrefix(key, s.start[:s.shared]) {
		if bytes.Compare(key, s.start) < 0 {
			return 0
		}
		return len(s.items)
	}
	head := kv.KeyStart(key[s.shared:])
	low := countBelow(s.heads, head)
	if low == len(s.heads) || s.heads[low] != head {
		return low
	}
	return low + sort.Search(len(s.heads)-low, func(i int) bool {
		if s.heads[low+i] != head {
			return true
		}
		order := bytes.Compare(s.firstOf(low+i), key)
		return order > 0 || order == 0 && !orAt
	})
}

// countBelow returns how many of some sorted numbers are less than one. A binary search would wait for one line of
// memory after another, and mispredict half its branches. This looks at every 64th number, then at every 8th of 64, and
// then at 8, and the loads of each round wait neither for each other nor for a branch.
func countBelow(sorted []uint64, number uint64) (count int) {
	for step := 1 << ((bits.Len(uint(len(sorted))) - 1) / 3 * 3); step > 0; step /= 8 {
		var below uint64
		for i, end := count+step-1, min(count+8*step, len(sorted)); i < end; i += step {
			_, less := bits.Sub64(sorted[i], number, 0)
			below += less
		}
		count += step * int(below)
	}
	return count
}

// A place lies between two leaves of a page, or at one of its ends.
type place struct {
	root         *list[page, *page]
	page         *page // nil if the directory is empty
	number, leaf int   // of the page, and of the leaf after the place
}

// seek returns the place after the leaves that start below key, or at it too if orAt is set.
func (d *directory) seek(key []byte, orAt bool) place {
	root := d.root.Load()
	if root == nil || len(root.items) == 0 {
		return place{}
	}
	number := max(root.count(key, orAt)-1, 0)
	p := root.items[number].Load()
	return place{root, p, number, p.count(key, orAt)}
}

// before returns the leaf before the place, or nil. Only the first page's places can be at a page's start.
func (p place) before() *Leaf {
	if p.leaf == 0 {
		return nil
	}
	return p.page.items[p.leaf-1].Load()
}

// after returns the leaf after the place, or nil.
func (p place) after() *Leaf {
	switch {
	case p.page == nil:
		return nil
	case p.leaf < len(p.page.items):
		return p.page.items[p.leaf].Load()
	case p.number+1 < len(p.root.items):
		return p.root.items[p.number+1].Load().items[0].Load()
	}
	return nil
}

// find returns the leaf that holds key, or in reverse the one that holds the keys just below it, or nil.
func (d *directory) find(key []byte, reverse bool) *Leaf {
	if l := d.seek(key, !reverse).before(); l != nil && l.reaches(key, reverse) {
		return l
	}
	return nil
}

// A finger spares the search for keys that come in order, as a load's do. The directory must not change while it is in use.
type finger struct {
	directory *directory
	leaf      *Leaf    // the last answer
	same      kv.Range // keys that have that answer too
}

// floor returns the last leaf that starts at or below key, or nil. The key must stay as it is.
func (f *finger) floor(key []byte) *Leaf {
	if f.same.End != nil && f.same.Holds(key) {
		return f.leaf
	}
	at := f.directory.seek(key, true)
	// Learning where the next leaf starts means a wait for memory, which scattered keys would not repay.
	if l := at.before(); l != f.leaf {
		f.leaf, f.same = l, kv.Range{}
	} else if next := at.after(); next != nil {
		f.same = kv.Range{Start: key, End: next.first()}
	} else {
		f.same = kv.Range{Start: key, End: highKey}
	}
	return f.leaf
}

// highKey is above nearly all keys. Any others only take a search.
var highKey = []byte{0xff}

// lastIn returns the last leaf that overlaps a range, or nil.
func (d *directory) lastIn(keys kv.Range) *Leaf {
	if l := d.seek(keys.End, false).before(); l != nil && l.reaches(keys.Start, false) {
		return l
	}
	return nil
}

// reaches reports whether the range goes up to include key, or in reverse the keys just below it.
func (l *Leaf) reaches(key []byte, reverse bool) bool {
	order := bytes.Compare(key, l.Keys.End)
	return order < 0 || order == 0 && reverse
}

// replace puts leaves in place of one that is there, or of none. They must overlap no other.
func (d *directory) replace(old *Leaf, leaves ...*Leaf) {
	var at place
	var low int
	if old == nil {
		at = d.seek(leaves[0].first(), true)
		low = at.leaf
	} else {
		at = d.seek(old.first(), true)
		low = at.leaf - 1
	}
	switch {
	case at.page == nil:
		d.root.Store(new(new(list[page, *page]).splice(0, 0, paginate(leaves)...)))
	case old != nil && len(leaves) == 1 && bytes.Equal(old.first(), leaves[0].first()):
		at.page.items[low].Store(leaves[0])
	default:
		d.replacePage(at, &page{at.page.splice(low, at.leaf, leaves...)})
	}
}

// replacePage puts a page in place of at's. It splits one that is too long, and adds the next to one that is too short.
func (d *directory) replacePage(at place, p *page) {
	pages, next := []*page{p}, at.number+1
	if short := len(p.items) < pageSize/8; short && next < len(at.root.items) {
		pages, next = paginate(slices.Concat(p.leaves(), at.root.items[next].Load().leaves())), next+1
	} else if len(p.items) > pageSize || len(p.items) == 0 {
		pages = paginate(p.leaves())
	} else if bytes.Equal(p.start, at.page.start) {
		at.root.items[at.number].Store(p)
		return
	}
	d.root.Store(new(at.root.splice(at.number, next, pages...)))
}

func (p *page) leaves() []*Leaf {
	leaves := make([]*Leaf, len(p.items))
	for i := range leaves {
		leaves[i] = p.items[i].Load()
	}
	return leaves
}

// paginate spreads leaves evenly over as few pages as hold them.
func paginate(leaves []*Leaf) (pages []*page) {
	for left := (len(leaves) + pageSize - 1) / pageSize; left > 0; left-- {
		n := len(leaves) / left
		pages, leaves = append(pages, &page{new(page).splice(0, 0, leaves[:n]...)}), leaves[n:]
	}
	return pages
}
