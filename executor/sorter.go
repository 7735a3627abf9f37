package executor

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// A sorter orders records by key, and keeps those with equal keys in the order that they came. Keys
// compare as bytes. The caller adds all the records, calls finish, and reads them with next.
//
// The records may not fit in memory. Whenever the sorter passes its share of the limit, it sorts what it
// holds and writes that to a temporary file, as one run. Reading then merges the runs.
//
// Under ORDER BY ... LIMIT 10 only ten records are wanted. The sorter then drops all but its best ten from
// time to time, and refuses any record that sorts after those, so it holds few however many it sees.
type sorter struct {
	m      *machine
	memory account
	data   []byte
	items  []item
	// top is how many of the least records are wanted, and cutoff a key that is known to be too high.
	top    int64
	cutoff []byte
	runs   *runFile
	// longestRun is in bytes, and holds besides the memory limit.
	longestRun int64

	at          int
	key, record []byte // the current ones, valid until next
}

// An item is a key and its record, which lie side by side in data.
type item struct {
	head       uint64 // see kv.KeyStart; a sort may replace it by later bytes
	start      int
	keySize    uint32
	recordSize uint32
}

const itemSize = 24

func (m *machine) newSorter() *sorter {
	return &sorter{m: m, memory: account{m: m}, top: unlimited, longestRun: unlimited}
}

// admits reports whether a record with this key could be among the top.
func (s *sorter) admits(key []byte) bool { return s.cutoff == nil || bytes.Compare(key, s.cutoff) < 0 }

func (s *sorter) add(key, record []byte) {
	s.items = append(withRoom(s.items, 1), item{kv.KeyStart(key), len(s.data), uint32(len(key)), uint32(len(record))})
	s.data = append(append(withRoom(s.data, len(key)+len(record)), key...), record...)
	s.memory.add(len(key) + len(record) + itemSize)
	const slack = 64
	switch {
	case int64(len(s.items)-slack)/2 > s.top:
		s.dropAllButTop()
	case s.memory.shouldSpill() || s.memory.bytes > s.longestRun:
		s.spill()
	}
}

// withRoom doubles a full slice. Append would grow a long one by only a quarter.
func withRoom[T any](s []T, more int) []T {
	if cap(s)-len(s) >= more {
		return s
	}
	return slices.Grow(s, len(s)+more)
}

func (s *sorter) keyOf(it item) []byte { return s.data[it.start:][:it.keySize] }

func (s *sorter) recordOf(it item) []byte {
	return s.data[it.start+int(it.keySize):][:it.recordSize]
}

func (s *sorter) sort() { s.sortItems(s.items, 0) }

func (s *sorter) dropAllButTop() {
	s.sort()
	s.items = s.items[:s.top]
	kept := make([]byte, 0, len(s.data))
	for i, it := range s.items {
		s.items[i].start, s.items[i].head = len(kept), kv.KeyStart(s.keyOf(it))
		kept = append(append(kept, s.keyOf(it)...), s.recordOf(it)...)
	}
	s.data = kept
	s.cutoff = bytes.Clone(s.keyOf(s.items[s.top-1]))
	s.memory.release()
	s.memory.add(len(kept) + len(s.items)*itemSize)
}

func (s *sorter) spill() {
	if s.runs == nil {
		var err error
		if s.runs, err = newRunFile(); !s.m.check(err) {
			return
		}
	}
	s.sort()
	for i := 0; i < len(s.items) && s.m.tick(); i++ {
		s.runs.write(s.keyOf(s.items[i]), s.recordOf(s.items[i]))
	}
	s.m.check(s.runs.endRun())
	s.data, s.items = s.data[:0], s.items[:0]
	s.memory.release()
}

// finish ends the adding, and starts the reading.
func (s *sorter) finish() {
	if s.m.err != nil {
		return
	}
	if s.at = 0; s.runs == nil {
		s.sort()
		return
	}
	s.spill()
	s.data, s.items = nil, nil
	s.m.check(s.runs.startMerge())
}

func (s *sorter) next() bool {
	if !s.m.tick() {
		return false
	}
	if s.runs != nil {
		if !s.runs.merging.Next() {
			s.m.check(s.runs.merging.Err())
			return false
		}
		run := s.runs.merging.Current()
		s.key, s.record = run.key, run.record
		return true
	}
	if s.at == len(s.items) {
		return false
	}
	s.key, s.record = s.keyOf(s.items[s.at]), s.recordOf(s.items[s.at])
	s.at++
	return true
}

// largestKept bounds the bytes that a closed sorter keeps for its next use.
const largestKept = 16 << 10

// close empties the sorter, which can then be used again.
func (s *sorter) close() {
	if s.runs != nil {
		s.runs.close()
	}
	if cap(s.data) > largestKept {
		s.data, s.items = nil, nil
	}
	s.data, s.items, s.at, s.cutoff, s.runs, s.key, s.record = s.data[:0], s.items[:0], 0, nil, nil, nil, nil
	s.memory.release()
}

// A rowSorter sorts the values of some slots.
type rowSorter struct {
	*sorter
	slots  []plan.Slot
	buffer []byte
}

func (m *machine) newRowSorter(slots []plan.Slot) *rowSorter {
	return &rowSorter{sorter: m.newSorter(), slots: slots}
}

// add takes the row that is in the slots.
func (s *rowSorter) add(key []byte) {
	if !s.admits(key) {
		return
	}
	s.buffer = s.buffer[:0]
	for _, slot := range s.slots {
		// There are no column ids to skip, so that count carries the JSON mark.
		v, mark := s.m.values[slot], 0
		if v.IsJSON() {
			mark = 1
		}
		s.buffer = value.AppendField(s.buffer, mark, v)
	}
	s.sorter.add(key, s.buffer)
}

func (s *rowSorter) close() {
	if s.sorter.close(); cap(s.buffer) > largestKept {
		s.buffer = nil
	}
}

// next puts the next row in the slots.
func (s *rowSorter) next() bool { return s.sorter.next() && s.load(s.record) }

func (s *rowSorter) load(record []byte) bool {
	var field value.Field
	for _, slot := range s.slots {
		var err error
		if record, err = field.Read(record); err != nil {
			return s.m.check(err)
		}
		if s.m.values[slot] = field.Value(); field.Skipped > 0 {
			s.m.values[slot] = value.JSON(s.m.values[slot].Text())
		}
	}
	return true
}
