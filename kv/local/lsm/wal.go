package lsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/y"
)

// A wal is the bytes of a write-ahead log: a header (the id of its key, and an IV), entries,
// then zeros. An entry is two flag bytes, three varints (the lengths of key and value, and an
// expiry), the key with its timestamp, the value, and a checksum. Only key and value are ever
// encrypted. Badger never reuses a log.
//
// The first entry is the link, which Badger takes for the end of an empty commit. Its timestamp
// is the highest written before the log began, and its expiry is the length of the log before,
// or zero. Recovery tells from the one whether the log has been flushed, and from the other
// whether the log before is whole. Logs written by Sett's first release have no link.
type wal []byte

const (
	linkValue  = "0"
	sectorSize = 512
)

// commitStart begins the entry that ends a commit: its flags, and the length of its key.
var commitStart = []byte{flagEndsCommit, 0, byte(len(commitKey) + 8)}

func isLog(file fs.DirEntry) bool { return filepath.Ext(file.Name()) == logSuffix }

func logName(id int) string { return fmt.Sprintf("%05d%s", id, logSuffix) }

func logID(path string) int {
	id, _ := strconv.Atoi(strings.TrimSuffix(filepath.Base(path), logSuffix))
	return id
}

// A walEntry is an entry as it lies in a log.
type walEntry struct {
	key  []byte // with its timestamp; nil if the entry is bad
	data y.ValueStruct
	end  int // where it ends, or claims to
}

func (w wal) entry(at int) walEntry {
	end := at + 2
	var numbers [3]uint64
	for i := range numbers {
		n, size := binary.Uvarint(w[min(end, len(w)):])
		if size <= 0 || i < 2 && n > uint64(len(w)) {
			return walEntry{end: len(w)}
		}
		numbers[i], end = n, end+size
	}
	keyAt, valueAt := end, end+int(numbers[0])
	sumAt := valueAt + int(numbers[1])
	end = sumAt + crc32.Size
	if end > len(w) || valueAt-keyAt <= 8 || binary.BigEndian.Uint32(w[sumAt:]) != crc32.Checksum(w[at:sumAt], y.CastagnoliCrcTable) {
		return walEntry{end: end}
	}
	return walEntry{w[keyAt:valueAt], y.ValueStruct{Meta: w[at], UserMeta: w[at+1], ExpiresAt: numbers[2], Value: w[valueAt:sumAt]}, end}
}

// iv returns the IV of the entry that starts at an offset.
func (w wal) iv(at int) []byte {
	return binary.BigEndian.AppendUint32(slices.Clone(w[keyIDSize:walHeaderSize]), uint32(at))
}

// clearEntry is entry with its key and value decrypted.
func (w wal) clearEntry(at int, secret *pb.DataKey) (walEntry, error) {
	e := w.entry(at)
	if e.key == nil || secret == nil {
		return e, nil
	}
	text, err := y.XORBlockAllocate(slices.Concat(e.key, e.data.Value), secret.GetData(), w.iv(at))
	if err != nil {
		return e, err
	}
	e.key, e.data.Value = text[:len(e.key)], text[len(e.key):]
	return e, nil
}

// replay returns the entries up to the first bad one, without those of a commit that has no end, and their length in the log.
func (w wal) replay(secret *pb.DataKey) (entries []walEntry, length int, err error) {
	whole := 0
	for at := walHeaderSize; ; {
		e, err := w.clearEntry(at, secret)
		if e.key == nil || err != nil {
			return entries[:whole], length, err
		}
		if at = e.end; e.data.Meta&flagEndsCommit == 0 {
			entries = append(entries, e)
		}
		if e.data.Meta&flagInCommit == 0 {
			whole, length = len(entries), at
		}
	}
}

// check refuses a log that is damaged before its last commits, which a replay would drop without a word.
// Beyond the length that is known to be synced, it allows the gaps of a power cut.
func (w wal) check(synced int) error {
	bad := walHeaderSize
	e := w.entry(bad)
	for e.key != nil {
		bad = e.end
		e = w.entry(bad)
	}
	// The first may end the very commit that a crash tore.
	first := w.commitEnd(bad)
	if w.commitEnd(first+1) >= len(w) || bad >= synced && w.unwritten(bad, min(e.end, first)) {
		return nil
	}
	return fmt.Errorf("the entry at byte %d is damaged, and commits follow it", bad)
}

// checkHeader makes up for the header's lack of a checksum: under a wrong one, a known key decrypts to noise.
func (w wal) checkHeader(secret *pb.DataKey) error {
	e, err := w.clearEntry(w.commitEnd(walHeaderSize), secret)
	if err == nil && e.key != nil && !bytes.HasPrefix(e.key, []byte(commitKey)) {
		return errors.New("its header is changed")
	}
	return err
}

// commitEnd finds the next whole entry that ends a commit, or else the end of the log.
func (w wal) commitEnd(from int) int {
	for ; from < len(w); from++ {
		i := bytes.Index(w[from:], commitStart)
		if i < 0 {
			break
		}
		if from += i; w.entry(from).key != nil {
			return from
		}
	}
	return len(w)
}

// unwritten reports whether zeros run from among these bytes to the end of a sector.
// Without syncs, a power cut can leave such a sector before later ones that are whole.
func (w wal) unwritten(from, to int) bool {
	for sector := from - from%sectorSize; sector < to; sector += sectorSize {
		end := min(sector+sectorSize, len(w))
		if isZero(w[min(to, end)-1 : end]) {
			return true
		}
	}
	return false
}

func isZero(data []byte) bool { return len(bytes.TrimLeft(data, "\x00")) == 0 }
