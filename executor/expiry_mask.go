package executor

import (
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/mask"
)

// expiredEntries is the mask of one index of an expiring table.
//
// In the expiring index, the expired entries are one range. In any other they lie scattered, and there are two ways to
// know them. One is to judge each entry that is read, by its row if need be. The other is to go through the expired rows and
// list their entries, which a count needs. It does the first until that has cost as much as the second would. So a statement
// pays for the entries that it reads or for the rows that have expired, whichever are fewer.
type expiredEntries struct {
	m     *machine
	index *catalog.Index

	// The rest holds for one state of the store.
	reader    kv.Reader
	timestamp uint64
	probed    bool
	runs      mask.List
	listed    bool  // runs is complete
	outgrown  int64 // the list is known to be longer than this
	judged    int64

	row       []value.Value
	decoder   *layout.Decoder
	needsRows bool // an entry alone does not tell
	entry     layout.Entry
}

func (h *expiredEntries) forget() {
	clear(h.row)
	h.reader, h.probed, h.runs, h.listed, h.outgrown, h.judged = nil, false, nil, false, 0, 0
}

// moveTo forgets what it knows, unless r shows the same state as before.
func (h *expiredEntries) moveTo(r kv.Reader) {
	if r != h.reader || r.Timestamp() != h.timestamp {
		h.forget()
		h.reader, h.timestamp = r, r.Timestamp()
	}
}

// areNone reports whether no row waits for a sweep, which is the usual case.
func (h *expiredEntries) areNone() bool {
	if !h.probed {
		h.probed = true
		h.list(0)
	}
	return h.listed && len(h.runs) == 0
}

// Hides implements mask.Mask.
func (h *expiredEntries) Hides(key, record []byte) (hidden bool, run kv.Range, _ error) {
	const fewJudged = 64
	if !h.m.tick() {
		return false, run, h.m.err
	}
	if h.judged++; !h.listed && h.judged >= max(fewJudged, 4*h.outgrown) {
		h.list(h.judged)
	}
	if h.listed {
		return h.runs.Hides(key, record)
	}
	return h.judge(key, record), run, h.m.err
}

// Runs implements mask.Mask.
func (h *expiredEntries) Runs(r kv.Range, most int64) (runs mask.List, ok bool, _ error) {
	if !h.listed && most > 2*h.outgrown {
		h.list(most)
	}
	if !h.listed {
		return nil, false, h.m.err
	}
	return h.runs.Runs(r, most)
}

// judge reports whether an entry's row has expired.
func (h *expiredEntries) judge(key, record []byte) bool {
	m, table := h.m, h.index.Table
	e := m.expiryOf(table)
	if e == nil {
		return false
	}
	if h.decoder == nil {
		h.row = make([]value.Value, len(table.Fields()))
		columns := e.columns
		switch {
		case h.index.HoldsRows() && e.expiring.virtual != nil:
			h.decoder = e.decoder
		case h.index.Async || e.expiring.virtual != nil || slices.ContainsFunc(columns, func(c int) bool { return !h.index.Holds(c) }):
			h.decoder, h.needsRows = h.index.NewDecoder(table.Locator()), true
		default:
			h.decoder = h.index.NewDecoder(columns)
		}
	}
	if !m.check(h.decoder.Decode(key, record, h.row)) {
		return false
	}
	return (!h.needsRows || h.loadRow(e, h.row)) && m.hasExpired(table, h.row)
}

// loadRow completes a row from its key's columns, and reports whether it exists.
func (h *expiredEntries) loadRow(e *expiry, row []value.Value) bool {
	e.table.Rows.EncodeKey(&h.entry, row)
	record, found := h.m.get(h.reader, h.entry.Key)
	return found && h.m.check(e.decoder.Decode(h.entry.Key, record, row))
}

// list finds the hidden entries, unless more than so many rows have expired, or their keys would take too much memory.
func (h *expiredEntries) list(most int64) {
	m, expiring := h.m, h.index.Table.Expiring
	expired := expiring.Expired(m.Time)
	cursor := expiring.OldestFirst(h.reader, expired, nil)
	defer cursor.Close()
	switch {
	case !cursor.Next():
		h.listed = m.check(cursor.Err())
	case h.index == expiring:
		for _, keys := range expiring.InEachPartition(expired) {
			h.runs = append(h.runs, mask.Run{Range: keys})
		}
		h.listed = true
	case most > 0:
		h.outgrown = most
		if runs, ok := h.entriesOf(cursor, most); ok {
			runs.Sort()
			h.runs, h.listed = runs, true
		}
	}
}

// entriesOf computes this index's entries for the rows of a cursor on the expiring index, which is at its first.
func (h *expiredEntries) entriesOf(cursor kv.Cursor, most int64) (runs mask.List, ok bool) {
	const runSize = 64
	m, table := h.m, h.index.Table
	e := m.expiryOf(table)
	if e == nil {
		return nil, false
	}
	x := e.indexerOf(h.index)
	if x == nil || x.Async { // whose entries need not match the rows
		return nil, false
	}
	locator, row := table.Expiring.NewDecoder(table.Locator()), make([]value.Value, len(table.Fields()))
	room := (m.MemoryLimit - m.memory) / 4
	for more := true; more; more = cursor.Next() {
		record, err := cursor.Value()
		if most--; most < 0 || room < 0 || !m.check(err) || !m.tick() || !m.check(locator.Decode(cursor.Key(), record, row)) {
			return nil, false
		}
		if !x.HoldsRows() && !h.loadRow(e, row) {
			return nil, m.check(errNoRow(table))
		}
		if x.encodeKey(&h.entry, x.virtual.fill(row)) {
			runs = append(runs, mask.Key(h.entry.Key))
			room -= runSize + int64(len(h.entry.Key))
		}
	}
	return runs, m.check(cursor.Err()) && m.check(e.own.err)
}
