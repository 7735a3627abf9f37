package executor

import (
	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// A prefetcher tells the store which rows a fetch will get next. The rows of an index range lie all over the
// table, and a get of each mostly waits for memory; told of a batch, the store waits for them all at once.
//
// It only peeks at the index, so a LIMIT reads no more keys for it. It starts at the second row, since many scans want just one.
type prefetcher struct {
	scan    *scan
	table   *catalog.Table
	locator *layout.Decoder
	wait    int // rows until the next batch
	size    int // of that batch

	row     []value.Value
	entries []kv.Pair
	keys    [][]byte
}

const firstPrefetch, largestPrefetch = 8, 32

// newPrefetcher returns nil unless the input is a scan that gives a row for each entry.
func newPrefetcher(input operator, table *catalog.Table) *prefetcher {
	s, isScan := input.(*scan)
	if !isScan || s.isGet || s.check != nil || s.terms != nil {
		return nil
	}
	return &prefetcher{scan: s, table: table, locator: s.index.NewDecoder(table.Locator())}
}

// open starts again with a small batch, unless the prefetcher is resting because the store had no use for its last.
func (p *prefetcher) open() {
	if p != nil && p.wait <= largestPrefetch {
		p.wait, p.size = 1, firstPrefetch
	}
}

// step comes before each get.
func (p *prefetcher) step(r kv.Reader) {
	if p == nil {
		return
	}
	if p.wait--; p.wait >= 0 {
		return
	}
	if p.row == nil {
		p.row, p.entries, p.keys = make([]value.Value, len(p.scan.row)), make([]kv.Pair, largestPrefetch), make([][]byte, largestPrefetch)
	}
	n := copy(p.entries[:p.size], p.scan.unread)
	if p.scan.cursor != nil {
		n += p.scan.cursor.Peek(p.entries[n:p.size])
	}
	for i, entry := range p.entries[:n] {
		if p.locator.Borrow(entry.Key, entry.Value, p.row) != nil {
			n = i // the scan will report it, if it gets that far
			break
		}
		e := layout.Entry{Key: p.keys[i]}
		p.table.Rows.EncodeKey(&e, p.row)
		p.keys[i] = e.Key
	}
	clear(p.entries[:p.size])
	clear(p.row)
	if p.wait, p.size = max(n-1, 0), min(2*p.size, largestPrefetch); n > 0 && !r.Prefetch(p.keys[:n]) {
		const rest = 1024
		p.wait = rest
	}
}
