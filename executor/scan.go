package executor

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner"
)

// A source is the state that an operator reads: the statement's frozen one, or the transaction's latest.
type source struct {
	m    *machine
	live bool
}

func (s source) reader() kv.Reader {
	if s.live {
		return s.m.Tx
	}
	return s.m.Reader
}

// get looks up a key. After an error it finds nothing.
func (m *machine) get(r kv.Reader, key []byte) (record []byte, found bool) {
	record, found, err := r.Get(key)
	return record, m.check(err) && found
}

type scan struct {
	source
	plan    *planner.Scan
	ranges  *ranges
	isGet   bool
	decoder *catalog.Decoder
	row     []value.Value
	cursor  kv.Cursor
}

func (m *machine) newScan(plan *planner.Scan) *scan {
	return &scan{
		source: source{m, m.live}, plan: plan, ranges: m.newRanges(plan), isGet: plan.IsGet(),
		decoder: plan.Index.NewDecoder(plan.Columns), row: m.row(plan.Row, len(plan.Index.Table.Fields())),
	}
}

func (s *scan) open() { s.ranges.open() }

func (s *scan) next() bool {
	if s.isGet {
		return s.nextByKey()
	}
	if !s.step() {
		return false
	}
	if len(s.plan.Columns) == 0 {
		return true
	}
	record, err := s.cursor.Value()
	return s.m.check(err) && s.m.check(s.decoder.Decode(s.cursor.Key(), record, s.row))
}

func (s *scan) nextByKey() bool {
	for s.m.tick() {
		key, ok := s.ranges.nextPrefix()
		if !ok {
			break
		}
		if record, found := s.m.get(s.reader(), key); found {
			return s.m.check(s.decoder.Decode(key, record, s.row))
		}
	}
	return false
}

// step moves the cursor to the next key, in whichever range that lies.
func (s *scan) step() bool {
	for s.m.tick() {
		if s.cursor != nil {
			if s.cursor.Next() {
				return true
			}
			s.m.check(s.cursor.Err())
			s.close()
		}
		r, ok := s.ranges.next()
		if !ok {
			break
		}
		if !isEmpty(r) {
			s.cursor = s.reader().Scan(r, s.plan.Reverse)
		}
	}
	return false
}

func (s *scan) skip(rows int64) {
	// A few steps cost less than a seek by rank, and spare building the counts.
	const mostStepped = 16
	if s.plan.ByRank && rows > mostStepped {
		s.skipByRank(rows)
		return
	}
	for rows > 0 && (s.isGet && s.nextByKey() || !s.isGet && s.step()) {
		rows--
	}
}

func (s *scan) skipByRank(rows int64) {
	for r, ok := s.ranges.next(); ok && s.m.tick(); r, ok = s.ranges.next() {
		if isEmpty(r) {
			continue
		}
		if !s.ranges.isLast() {
			if n := s.m.count(s.reader(), s.plan.Index, r); n <= rows {
				rows -= n
				continue
			}
		}
		s.cursor = s.reader().ScanFrom(s.m.ctx, s.plan.Index.Prefix(), r, s.plan.Reverse, rows)
		return
	}
}

func (s *scan) close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}

// count returns the number of a ranked index's keys in r.
func (m *machine) count(reader kv.Reader, index *catalog.Index, r kv.Range) int64 {
	if isEmpty(r) {
		return 0
	}
	n, err := reader.Count(m.ctx, index.Prefix(), r)
	m.check(err)
	return n
}

type count struct {
	m      *machine
	plan   *planner.Count
	ranges *ranges
	done   bool
}

func (m *machine) newCount(plan *planner.Count) *count {
	return &count{m: m, plan: plan, ranges: m.newRanges(plan.Scan)}
}

func (c *count) open()  { c.done = false }
func (c *count) close() {}

func (c *count) next() bool {
	if c.done {
		return false
	}
	c.done = true
	var total int64
	c.ranges.open()
	for r, ok := c.ranges.next(); ok && c.m.tick(); r, ok = c.ranges.next() {
		total += c.m.count(c.m.Reader, c.plan.Scan.Index, r)
	}
	for _, slot := range c.plan.Slots {
		c.m.values[slot] = value.Int(total)
	}
	return c.m.err == nil
}

type fetch struct {
	over
	source
	rows    *catalog.Index
	decoder *catalog.Decoder
	row     []value.Value
	entry   catalog.Entry
}

func (m *machine) newFetch(plan *planner.Fetch) *fetch {
	rows := plan.Table.Rows
	return &fetch{
		over: over{m.compile(plan.Input)}, source: source{m, m.live},
		rows: rows, decoder: rows.NewDecoder(plan.Columns), row: m.row(plan.Row, len(plan.Table.Fields())),
	}
}

func (f *fetch) skip(rows int64) { skip(f.input, rows) }

func (f *fetch) next() bool {
	if !f.input.next() {
		return false
	}
	f.rows.EncodeKey(&f.entry, f.row)
	record, found := f.m.get(f.reader(), f.entry.Key)
	if !found {
		return f.m.check(errNoRow(f.rows.Table))
	}
	return f.m.check(f.decoder.Decode(f.entry.Key, record, f.row))
}

func errNoRow(table *catalog.Table) error {
	return fmt.Errorf("%w: an index of %s has an entry without a row; run PRAGMA integrity_check", sqlerr.ErrCorrupt, table.Name)
}
