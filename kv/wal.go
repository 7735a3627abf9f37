package kv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"

	"github.com/dgraph-io/badger/v4/y"
)

// A wal is one of Badger's write-ahead logs: a header, entries, then zeros. An entry
// is two flag bytes, three varints (the lengths of key and value, and an expiry), the
// key with its timestamp, the value, and a checksum. Badger never reuses a log.
type wal []byte

const (
	walHeaderSize = 20
	sectorSize    = 512
	// commitKey is that of the entry that ends a commit, and lies at commitKeyAt in it.
	commitKey, commitKeyAt = "!badger!txn", 5
)

// checkLogs refuses a log that is damaged before its last commits, which Badger would
// drop without a word. It returns the earliest timestamp at which a log starts.
func checkLogs(dir string, files []fs.DirEntry) (logged uint64, err error) {
	logged = math.MaxUint64
	for _, file := range files {
		if filepath.Ext(file.Name()) != ".mem" {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return 0, err
		}
		if err := wal(data).check(); err != nil {
			return 0, damaged(file.Name(), err)
		}
		if key, _ := wal(data).entry(walHeaderSize); key != nil {
			logged = min(logged, y.ParseTs(key))
		}
	}
	return logged, nil
}

func (w wal) check() error {
	bad := walHeaderSize
	key, end := w.entry(bad)
	for key != nil {
		bad = end
		key, end = w.entry(bad)
	}
	// The first may end the very commit that a crash tore.
	first := w.commitEnd(bad)
	if w.commitEnd(first+1) >= len(w) || w.unwritten(bad, min(end, first)) {
		return nil
	}
	return fmt.Errorf("the entry at byte %d is damaged, and commits follow it", bad)
}

// entry returns the key of the entry at an offset, or nil if that is bad, and where it claims to end.
func (w wal) entry(at int) (key []byte, end int) {
	end = at + 2
	var numbers [3]int
	for i := range numbers {
		n, size := binary.Uvarint(w[min(end, len(w)):])
		if size <= 0 || n > uint64(len(w)) {
			return nil, len(w)
		}
		numbers[i], end = int(n), end+size
	}
	keyAt, sumAt := end, end+numbers[0]+numbers[1]
	end = sumAt + crc32.Size
	if end > len(w) || binary.BigEndian.Uint32(w[sumAt:]) != crc32.Checksum(w[at:sumAt], y.CastagnoliCrcTable) {
		return nil, end
	}
	return w[keyAt : keyAt+numbers[0]], end
}

// commitEnd finds the next whole entry that ends a commit, or else the end of the log.
func (w wal) commitEnd(from int) int {
	for ; from+commitKeyAt < len(w); from++ {
		i := bytes.Index(w[from+commitKeyAt:], []byte(commitKey))
		if i < 0 {
			break
		}
		from += i
		if key, _ := w.entry(from); key != nil {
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
		if len(bytes.TrimLeft(w[min(to, end)-1:end], "\x00")) == 0 {
			return true
		}
	}
	return false
}
