package leaf

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"sync/atomic"

	"github.com/settdb/sett/kv/local/writebuf"
)

// logSize weighs the cost of copying a leaf whenever its log is full against that of reading the log at each get.
const logSize = 1 << 10

// A change is one write to a leaf's range.
type change struct {
	key []byte
	writebuf.Entry
}

var seed = maphash.MakeSeed()

// bitOf spreads keys over the bits of a word.
func bitOf(key []byte) uint64 { return 1 << (maphash.Bytes(seed, key) % 64) }

// A changeLog lists the writes to a leaf's range since its run was made, each key's oldest first. One goroutine
// appends while others read without a lock: a record is whole before the length includes it. Nil is an empty log.
type changeLog struct {
	length atomic.Uint32
	data   [logSize - 4]byte // for each write: its timestamp, its length, and then as in a Run
}

const recordHeader = 10

// add reports false if the log lacks the room.
func (g *changeLog) add(c change, ts uint64) bool {
	length, size := int(g.length.Load()), entryHeader+len(c.key)+len(c.Value)
	if length+recordHeader+size > len(g.data) {
		return false
	}
	data := binary.LittleEndian.AppendUint64(g.data[:length], ts)
	data = pack(binary.LittleEndian.AppendUint16(data, uint16(size)), c.key, c.Entry)
	g.length.Store(uint32(len(data)))
	return true
}

func (g *changeLog) records() []byte {
	if g == nil {
		return nil
	}
	return g.data[:g.length.Load()]
}

func nextRecord(records []byte) (packed []byte, ts uint64, rest []byte) {
	end := recordHeader + int(binary.LittleEndian.Uint16(records[8:]))
	return records[recordHeader:end:end], binary.LittleEndian.Uint64(records), records[end:]
}

// find returns the last write of a key at or before ts.
func (g *changeLog) find(key []byte, ts uint64) (last writebuf.Entry, found bool) {
	for records := g.records(); len(records) > 0; {
		packed, at, rest := nextRecord(records)
		if written, e := unpack(packed); at <= ts && bytes.Equal(written, key) {
			last, found = e, true
		}
		records = rest
	}
	return last, found
}

// appendUpTo appends the writes at or before ts.
func (g *changeLog) appendUpTo(changes []change, ts uint64) []change {
	for records := g.records(); len(records) > 0; {
		packed, at, rest := nextRecord(records)
		if key, e := unpack(packed); at <= ts {
			changes = append(changes, change{key, e})
		}
		records = rest
	}
	return changes
}
