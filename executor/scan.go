package executor

import (
	"bytes"
	"sync/atomic"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/percore"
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
//
// If all its rows are wanted, it takes the entries in batches, and shares a long range with other cores (parallel.go).
type scan struct {
	source
	selection
	plan    *plan.Scan
	ranges  *ranges
	isGet   bool
	drained bool // all its rows are wanted
	needed  int  // so many more entries are, at least
	reads   *atomic.Int64

	cursor kv.Cursor
	keys   kv.Range  // the cursor's range
	taken  int       // the number of entries that it has given
	batch  []kv.Pair // the last of those
	unread []kv.Pair // the end of batch, which is still to be looked at
	newest []byte    // the key that batch ends with
	// The last key that a get found in this run. Neighbouring rows of a join often seek the same.
	lastKey, lastRecord []byte

	divisible     bool          // workers may read parts of a long range
	triedDividing bool          // the cursor's range has been considered for that
	hint          *groupHint    // nil unless a hash aggregate takes the rows
	parallel      *parallelScan // while a range is divided

	// check and the rest are for an asynchronous index.
	check *indexer
	whole *layout.Decoder
	entry layout.Entry
}

func (c *compiler) newScan(node *plan.Scan) *scan {
	table, columns := node.Index.Table, node.Columns
	s := &scan{source: source{c.m, c.live}, plan: node, ranges: c.newRanges(node), isGet: node.IsGet(), drained: c.drained && !c.naive}
	if node.Check != nil {
		s.check, s.whole, columns = c.newIndexer(node.Check), table.Rows.NewRowDecoder(), table.Locator()
	}
	s.selection = c.newSelection(node.Index, node.Row, columns)
	// EXPLAIN ANALYZE counts the keys of each operator as it goes, and another core's would come too late.
	s.divisible = s.drained && !s.live && s.check == nil && c.tracing == nil
	c.m.forget = append(c.m.forget, func() { s.lastKey, s.lastRecord = s.lastKey[:0], nil })
	return s
}

func (s *scan) where(c *compiler, terms []*plan.Expr) bool {
	return s.check == nil && s.selection.where(c, terms)
}

func (s *scan) lend(reads []plan.Slot, hint *groupHint) {
	if s.check == nil {
		s.lendOnly(reads)
		s.hint = hint
	}
}

// need reads only a few entries ahead, since a program may close its rows after the first.
func (s *scan) need(rows int64) {
	const mostAhead = 16
	s.needed = int(min(rows, mostAhead))
}

func (s *scan) open() {
	s.needed = 0
	s.bind()
	s.ranges.open()
	s.m.countRead(&s.reads, s.plan.Index)
}

// countRead adds to the reads that sett_indexes shows, through a part of their count that the caller keeps.
// A pooled run mostly stays on one core.
func (m *machine) countRead(part **atomic.Int64, index *catalog.Index) {
	if *part == nil {
		*part = m.Catalog.Tracker(index.Space).Reads.Part(percore.Slot())
	}
	(*part).Add(1)
}

func (s *scan) next() bool {
	if s.isGet {
		return s.nextByKey()
	}
	for more := true; more && s.m.tick(); {
		switch {
		case len(s.unread) > 0:
			if s.nextInBatch() {
				return true
			}
		case s.cursor != nil:
			if !s.divide() {
				s.readBatch()
			}
		case s.parallel == nil:
			more = s.openNextRange()
		case s.parallel.nextRow():
			return true
		default:
			s.parallel.nextPart()
		}
	}
	s.endLoan()
	return false
}

// nextInBatch looks at entries up to the first that meets the comparisons, and reports whether that one gives a row.
func (s *scan) nextInBatch() bool {
	if s.filter != nil {
		failed, err := s.filter.Skip(s.unread)
		if s.unread = s.unread[failed:]; !s.m.check(err) || len(s.unread) == 0 {
			return false
		}
	}
	entry := &s.unread[0]
	s.unread = s.unread[1:]
	return s.decode(s.m, entry.Key, entry.Value) && (s.check == nil || s.isCurrent(entry.Key))
}

// readBatch takes the cursor's next entries, or closes it at its end. Batches start small and double,
// since a program may close its rows after the first.
func (s *scan) readBatch() {
	const largestBatch = 128
	size := 1
	if s.drained {
		size = min(max(s.taken, 1), largestBatch)
	}
	if size = max(size, s.needed); size > len(s.batch) {
		s.batch = append(s.batch, make([]kv.Pair, size-len(s.batch))...)
	}
	n := 0
	if !s.keysSuffice() {
		n = s.cursor.NextBatch(s.batch[:size])
	} else if s.cursor.Next() { // which leaves a large value on the disk
		n, s.batch[0] = 1, kv.Pair{Key: s.cursor.Key()}
	}
	s.m.steps, s.needed = s.m.steps+int64(n), max(s.needed-n, 0)
	if s.taken, s.unread = s.taken+n, s.batch[:n]; n == 0 {
		s.endRange()
	} else {
		s.newest = s.batch[n-1].Key
	}
}

func (s *scan) endRange() {
	s.m.check(s.cursor.Err())
	s.closeCursor()
}

// isCurrent reads the row of an entry, and reports whether it would still give that entry.
func (s *scan) isCurrent(key []byte) bool {
	s.plan.Index.Table.Rows.EncodeKey(&s.entry, s.row)
	record, found := s.m.get(s.reader(), s.entry.Key)
	return found && s.m.check(s.whole.Decode(s.entry.Key, record, s.row)) &&
		s.check.encodeKey(&s.entry, s.check.virtual.fill(s.row)) && bytes.Equal(s.entry.Key, key)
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
		if s.load(s.m, key, s.lastRecord) {
			return true
		}
	}
	s.endLoan()
	return false
}

// openNextRange reports false if there is none. An empty one gets no cursor.
func (s *scan) openNextRange() bool {
	r, ok := s.ranges.next()
	if ok && !isEmpty(r) {
		reader := s.ranges.reader(s.reader())
		s.cursor, s.keys, s.m.seeks = reader.Scan(r, s.plan.Reverse), r, s.m.seeks+int64(reader.Seeks())
	}
	return ok
}

// step moves the cursor to the next key, in whichever range that lies.
func (s *scan) step() bool {
	for more := true; more && s.m.tick(); {
		switch {
		case s.cursor == nil:
			more = s.openNextRange()
		case s.cursor.Next():
			s.m.steps++
			return true
		default:
			s.endRange()
		}
	}
	return false
}

func (s *scan) skip(rows int64) {
	// A few steps cost less than a seek by rank, and spare building the counts.
	const mostStepped = 16
	if s.plan.ByRank && s.terms == nil && rows > mostStepped {
		s.skipByRank(rows)
		return
	}
	for everyKeyIsRow := !s.isGet && s.check == nil && s.terms == nil; rows > 0; rows-- {
		if everyKeyIsRow && !s.step() || !everyKeyIsRow && !s.next() {
			return
		}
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
		s.keys, s.m.seeks = r, s.m.seeks+int64(reader.Seeks())
		s.m.check(err)
		return
	}
}

func (s *scan) closeCursor() {
	if s.cursor != nil {
		s.cursor.Close()
		clear(s.batch[:min(s.taken, len(s.batch))])
		s.cursor, s.taken, s.unread, s.newest, s.triedDividing = nil, 0, nil, nil, false
	}
}

func (s *scan) close() {
	s.endLoan()
	s.closeCursor()
	if s.parallel != nil {
		s.parallel.close()
	}
}
