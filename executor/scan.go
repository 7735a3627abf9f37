package executor

import (
	"bytes"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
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
	m.seeks++
	record, found, err := r.Get(key)
	return record, m.check(err) && found
}

// lookUp is get for a key that does not say which partition it lies in.
func (m *machine) lookUp(r layout.Reader, key []byte) (record []byte, found bool) {
	m.seeks += int64(r.Seeks())
	record, found, err := r.Get(key)
	return record, m.check(err) && found
}

// A scan reads an index's entries in the ranges that its plan gives, and decodes the wanted columns into
// their slots. Where each range is a single key, it uses gets and opens no cursor.
type scan struct {
	source
	plan    *plan.Scan
	ranges  *ranges
	isGet   bool
	decoder *layout.Decoder
	row     []value.Value
	cursor  kv.Cursor
	tracker *catalog.Tracker
	// The last key that was found in this run. Neighbouring rows of a join often seek the same.
	lastKey, lastRecord []byte

	// check and the rest are for an asynchronous index.
	check *indexer
	whole *layout.Decoder
	entry layout.Entry
}

func (c *compiler) newScan(node *plan.Scan) *scan {
	table := node.Index.Table
	s := &scan{
		source: source{c.m, c.live}, plan: node, ranges: c.newRanges(node), isGet: node.IsGet(),
		decoder: node.Index.NewDecoder(node.Columns), row: c.m.row(node.Row, len(table.Fields())),
	}
	c.m.forget = append(c.m.forget, func() { s.lastKey, s.lastRecord = s.lastKey[:0], nil })
	if node.Check != nil {
		s.check, s.decoder, s.whole = c.newIndexer(node.Check), node.Index.NewDecoder(table.Locator()), table.Rows.NewRowDecoder()
	}
	return s
}

func (s *scan) open() {
	s.ranges.open()
	s.m.countRead(&s.tracker, s.plan.Index)
}

// countRead adds to the reads that sett_indexes shows, through a tracker that the caller keeps.
func (m *machine) countRead(tracker **catalog.Tracker, index *catalog.Index) {
	if *tracker == nil {
		*tracker = m.Catalog.Tracker(index.Space)
	}
	(*tracker).Reads.Add(1)
}

func (s *scan) next() bool {
	if s.isGet {
		return s.nextByKey()
	}
	for s.step() {
		if len(s.plan.Columns) == 0 && s.check == nil {
			return true
		}
		record, err := s.cursor.Value()
		if s.m.check(err) && s.m.check(s.decoder.Decode(s.cursor.Key(), record, s.row)) && (s.check == nil || s.isCurrent()) {
			return true
		}
	}
	return false
}

// isCurrent reads the row of the cursor's entry, and reports whether it would still give that entry.
func (s *scan) isCurrent() bool {
	s.plan.Index.Table.Rows.EncodeKey(&s.entry, s.row)
	record, found := s.m.get(s.reader(), s.entry.Key)
	return found && s.m.check(s.whole.Decode(s.entry.Key, record, s.row)) &&
		s.check.encodeKey(&s.entry, s.row) && bytes.Equal(s.entry.Key, s.cursor.Key())
}

func (s *scan) nextByKey() bool {
	for s.m.tick() {
		key, ok := s.ranges.nextPrefix()
		if !ok {
			break
		}
		if s.live || len(s.plan.Partition) > 0 || !bytes.Equal(key, s.lastKey) {
			record, found := s.m.lookUp(s.ranges.reader(s.reader()), key)
			if !found {
				continue
			}
			s.lastKey, s.lastRecord = append(s.lastKey[:0], key...), record
		}
		return s.m.check(s.decoder.Decode(key, s.lastRecord, s.row))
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
			reader := s.ranges.reader(s.reader())
			s.cursor, s.m.seeks = reader.Scan(r, s.plan.Reverse), s.m.seeks+int64(reader.Seeks())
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
	advance := s.step
	if s.isGet || s.check != nil {
		advance = s.next
	}
	for rows > 0 && advance() {
		rows--
	}
}

func (s *scan) skipByRank(rows int64) {
	for r, ok := s.ranges.next(); ok && s.m.tick(); r, ok = s.ranges.next() {
		if isEmpty(r) {
			continue
		}
		reader := s.ranges.reader(s.reader())
		if !s.ranges.isLast() {
			if n := s.m.count(reader, r); n <= rows {
				rows -= n
				continue
			}
		}
		var err error
		s.cursor, err = reader.ScanFrom(s.m.ctx, r, s.plan.Reverse, rows)
		s.m.seeks += int64(reader.Seeks())
		s.m.check(err)
		return
	}
}

func (s *scan) close() {
	if s.cursor != nil {
		s.cursor.Close()
		s.cursor = nil
	}
}
