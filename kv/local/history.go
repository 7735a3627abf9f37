package local

import (
	"cmp"
	"slices"

	"github.com/settdb/sett/kv/local/writebuf"
)

// A history holds the latest writes, so that what a reader has learned about its
// own state can be carried to a newer one.
type history struct {
	spans []span // each follows the one before
	size  int

	// A replay has to look up each key to learn what its write does to a count. It spares itself that until
	// counts are first asked for. The writes up to blindUpTo then cannot carry any.
	counted   bool
	blindUpTo uint64
}

// A span is the writes of one commit or spill.
type span struct {
	writes []writebuf.Write
	end    uint64 // the timestamp of the last
	size   int
}

func newSpan(writes []writebuf.Write, end uint64) span {
	return span{writes: writes, end: end, size: writebuf.SizeOf(writes)}
}

func (s span) start() uint64 { return s.end - uint64(len(s.writes)) }

const (
	historyLimit = 8 << 20
	// buildHistoryLimit holds while counts are built: to fall behind wastes the build.
	buildHistoryLimit = 128 << 20
)

func (h *history) add(s span) {
	h.spans = append(h.spans, s)
	h.size += s.size
}

// trim drops the spans that the oldest reader has seen, and those beyond limit.
func (h *history) trim(oldest uint64, limit int) {
	for len(h.spans) > 0 && (h.spans[0].end <= oldest || h.size > limit) {
		h.size -= h.spans[0].size
		h.spans[0] = span{}
		h.spans = h.spans[1:]
	}
}

// dropAfter drops the spans that end after ts.
func (h *history) dropAfter(ts uint64) {
	for n := len(h.spans) - 1; n >= 0 && h.spans[n].end > ts; n-- {
		h.size -= h.spans[n].size
		h.spans = h.spans[:n]
	}
}

// deltasBetween is between for a caller that carries counts.
func (h *history) deltasBetween(a, b uint64) (batches [][]writebuf.Write, ok bool) {
	if h.counted = true; min(a, b) < h.blindUpTo {
		return nil, false
	}
	return h.between(a, b)
}

// between returns the writes between two timestamps at which spans end, given in
// either order, if the history reaches back that far.
func (h *history) between(a, b uint64) (batches [][]writebuf.Write, ok bool) {
	from, to := min(a, b), max(a, b)
	if from == to {
		return nil, true
	}
	i, ok := slices.BinarySearchFunc(h.spans, from, func(s span, ts uint64) int { return cmp.Compare(s.start(), ts) })
	for ; ok && i < len(h.spans) && h.spans[i].end <= to; i++ {
		batches = append(batches, h.spans[i].writes)
	}
	return batches, ok
}
