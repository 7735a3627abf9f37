package lsm

import (
	"crypto/cipher"
	"encoding/binary"
	"hash/crc32"
	"runtime"
	"strconv"

	"github.com/dgraph-io/badger/v4/y"
)

const pageSize = 4 << 10

// encode appends the bytes that a batch takes at the end of the log. wal.go describes them.
func (l *log) encode(record []byte, b batch) []byte {
	for i := range b.entries {
		record = l.encodeEntry(record, b.flags(&b.entries[i]), &b.entries[i])
	}
	if b.atomic && len(b.entries) > 0 { // an end without entries would stop the replay of Sett's first release
		var digits [20]byte
		end := Entry{Key: []byte(commitKey), Timestamp: b.newest, Value: strconv.AppendUint(digits[:0], b.newest, 10)}
		record = l.encodeEntry(record, flagEndsCommit, &end)
	}
	return record
}

func (l *log) encodeEntry(record []byte, flags byte, e *Entry) []byte {
	start := len(record)
	record = append(record, flags, e.Meta)
	record = binary.AppendUvarint(record, uint64(len(e.Key)+timestampSize))
	record = append(binary.AppendUvarint(record, uint64(len(e.Value))), noExpiry)
	keyAt := len(record)
	record = append(appendKey(record, e), e.Value...)
	if l.cipher != nil {
		cipher.NewCTR(l.cipher, wal(l.file.Data).iv(int(*l.length)+start)).XORKeyStream(record[keyAt:], record[keyAt:])
	}
	return binary.BigEndian.AppendUint32(record, crc32.Checksum(record[start:], y.CastagnoliCrcTable))
}

// appendKey appends an entry's key with its timestamp, as y.KeyWithTs makes it.
func appendKey(buf []byte, e *Entry) []byte {
	return binary.BigEndian.AppendUint64(append(buf, e.Key...), ^e.Timestamp)
}

// append writes a record at the end of the log, and is told whether a sync will follow.
//
// A copy into the mapping needs no system call, which suits a small record. But each page that it is the
// first to touch since a sync costs a fault, and Linux then takes the whole of a large page for changed,
// and writes all that at the sync. A system call has neither cost, and msync covers what it writes
// too. Other systems are left to the mapping, since not all of them keep it in step with the file.
func (l *log) append(record []byte, syncs bool) {
	at := int(*l.length)
	*l.length += uint32(len(record))
	if runtime.GOOS == "linux" && (syncs || len(record) >= pageSize) {
		if syncs && len(record) < zeroedAhead/8 { // for larger ones, writing each block twice costs more than it saves
			l.allocate()
		}
		if _, err := l.file.Fd.WriteAt(record, int64(at)); err == nil {
			if syncs && len(record) >= worthStarting {
				startWriteback(l.file.Fd, at, len(record))
			}
			return
		}
		// The disk may have been full for just a moment. An error would end all writing, so the mapping has
		// a try, over any part that was written. If the disk is still full, that ends the process.
	}
	copy(l.file.Data[at:], record)
}

// worthStarting is the least record whose writing is started ahead of its sync. The work that
// the writer can do meanwhile grows with the record, and for a smaller one would not pay for the call.
const worthStarting = 512

// zeroedAhead is how far beyond its end a log may take up the disk. The reserve's margin covers it.
const zeroedAhead = 256 << 10

var zeros [zeroedAhead]byte

// allocate writes zeros beyond the end of the log, where it reads as zeros already. The file is sparse, and a
// sync that gives it a new block takes twice as long as one that overwrites. This way, few syncs have to.
func (l *log) allocate() {
	if end := int(*l.length); end > l.allocated {
		ahead := min(4*end, zeroedAhead) // a program that makes one commit writes few
		l.allocated = end + ahead
		_, _ = l.file.Fd.WriteAt(zeros[:ahead], int64(end)) // without them, syncs are only slower
	}
}
