package local

import (
	"bytes"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

const (
	// longScan is the number of steps in a row after which a scan reads ahead.
	longScan = 16 << 10
	// A scan reads this many segments at once, each at most so many pages ahead.
	segmentsAhead, pagesAhead = 2, 64
	pageSize                  = 64 << 10
)

// A readAhead gives the keys of its diskCursor. The tree's iterator is most of the cost of
// a long scan, so it then cuts the rest of the range into segments, where the tree's tables
// start, and has other goroutines read those.
type readAhead struct {
	disk       *diskCursor
	steps      int
	commits    int64       // the store's count when it last looked
	prefetcher *prefetcher // nil while the diskCursor itself is read
}

func (a *readAhead) seek(bound []byte) (key []byte, live bool) {
	a.stop()
	return a.disk.seek(bound)
}

func (a *readAhead) next() (key []byte, live bool) {
	if a.steps++; a.steps%longScan == 0 && !a.disk.reverse {
		switch crowded := a.wouldCrowdWriters(); {
		case crowded && a.prefetcher != nil:
			return a.seek([]byte(keyAfter(a.prefetcher.key)))
		case !crowded && a.prefetcher == nil:
			a.start()
		}
	}
	if a.prefetcher != nil {
		return a.prefetcher.next()
	}
	return a.disk.next()
}

// wouldCrowdWriters holds while others commit, if one prefetcher can keep all cores busy.
// A commit passes through three goroutines, and each would wait for a core.
func (a *readAhead) wouldCrowdWriters() bool {
	s, before := a.disk.handle.store, a.commits
	a.commits = s.commits.Load()
	return a.commits != before && cap(s.spareCores) == 1
}

func (a *readAhead) start() {
	select {
	case a.disk.handle.store.spareCores <- struct{}{}:
		a.prefetcher = newPrefetcher(a.disk)
	default:
	}
}

// entry returns the current key's, which is valid until the cursor moves.
func (a *readAhead) entry() writebuf.Entry {
	if a.prefetcher != nil {
		return a.prefetcher.current
	}
	return a.disk.entry()
}

func (a *readAhead) stop() {
	if a.steps = 0; a.prefetcher != nil {
		close(a.prefetcher.dismissed)
		a.prefetcher.working.Wait()
		<-a.disk.handle.store.spareCores
		a.prefetcher = nil
	}
}

// A prefetcher reads the range of a diskCursor from after its current key.
type prefetcher struct {
	disk      *diskCursor
	edges     [][]byte     // of the segments that nobody reads yet
	segments  []chan *page // under way, in order
	spare     chan *page
	dismissed chan struct{}
	working   sync.WaitGroup

	page    *page
	taken   int // of its keys
	key     []byte
	current writebuf.Entry
}

// A page is a run of keys, dead ones too, each followed by its value.
type page struct {
	data  []byte
	items []pageItem
	err   error
}

type pageItem struct {
	key, value, end int32 // offsets in the data
	kind            writebuf.Kind
	keysRead        uint8 // to reach it
}

func newPrefetcher(d *diskCursor) *prefetcher {
	start := []byte(keyAfter(writebuf.BareKey(d.stored)))
	edges := [][]byte{start, d.End}
	for _, stored := range d.it.Files().TableStarts() {
		if key := writebuf.BareKey(stored); bytes.Compare(start, key) < 0 && !d.passed(key) {
			edges = append(edges, key)
		}
	}
	slices.SortFunc(edges, bytes.Compare)
	return &prefetcher{
		disk: d, edges: slices.CompactFunc(edges, bytes.Equal), page: new(page),
		spare: make(chan *page, segmentsAhead*pagesAhead), dismissed: make(chan struct{}),
	}
}

func (c *prefetcher) next() (key []byte, live bool) {
	for c.taken == len(c.page.items) {
		if !c.turnPage() {
			return nil, false
		}
	}
	item, data := c.page.items[c.taken], c.page.data
	c.taken++
	c.disk.handle.keysRead += int64(item.keysRead)
	c.current = writebuf.Entry{Value: data[item.value:item.end:item.end], Kind: item.kind}
	c.key = data[item.key:item.value:item.value]
	return c.key, c.current.Live()
}

func (c *prefetcher) turnPage() bool {
	for c.disk.err = c.page.err; c.disk.err == nil; c.segments = c.segments[1:] {
		for ; len(c.segments) < segmentsAhead && len(c.edges) > 1; c.edges = c.edges[1:] {
			keys, pages := kv.Range{Start: c.edges[0], End: c.edges[1]}, make(chan *page, pagesAhead)
			c.segments = append(c.segments, pages)
			c.working.Go(func() { c.read(keys, pages) })
		}
		if len(c.segments) == 0 {
			break
		}
		if next, more := <-c.segments[0]; more {
			select {
			case c.spare <- c.page:
			default:
			}
			c.page, c.taken = next, 0
			return true
		}
	}
	return false
}

// read sends the pages of one segment. It has a handle of its own, which the cursor's keeps valid.
func (c *prefetcher) read(keys kv.Range, pages chan<- *page) {
	defer close(pages)
	h := &handle{store: c.disk.handle.store, files: c.disk.it.Files()}
	d := &diskCursor{bounds: &bounds{Range: keys}, handle: h, stage: &stage{diskTs: c.disk.stage.diskTs}}
	defer func() {
		if d.it != nil {
			d.it.Close()
		}
	}()
	for more := true; more; {
		var p *page
		select {
		case <-c.dismissed:
			return
		case p = <-c.spare:
		default:
			p = &page{data: make([]byte, 0, pageSize+pageSize/16)}
		}
		more, p.err = p.fill(d)
		select {
		case <-c.dismissed:
			return
		case pages <- p:
		}
	}
}

// fill reads d's next keys, and reports whether more may follow.
func (p *page) fill(d *diskCursor) (more bool, err error) {
	defer sqlerr.Catch(&err)
	p.data, p.items = p.data[:0], p.items[:0]
	for len(p.data) < pageSize {
		var key []byte
		d.handle.keysRead = 0
		if d.it == nil {
			d.it = d.handle.files.Iterate(false)
			key, _ = d.seek(d.Start)
		} else {
			key, _ = d.next()
		}
		if key == nil {
			return false, d.err
		}
		e, start := d.entry(), len(p.data)
		p.data = append(append(p.data, key...), e.Value...)
		p.items = append(p.items, pageItem{int32(start), int32(start + len(key)), int32(len(p.data)), e.Kind, uint8(d.handle.keysRead)})
	}
	return true, nil
}
