package kv

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/y"
)

// A wal is one of Badger's write-ahead logs: a header (the id of its key, and an IV),
// entries, then zeros. An entry is two flag bytes, three varints (the lengths of key and
// value, and an expiry), the key with its timestamp, the value, and a checksum. Only key
// and value are ever encrypted. Badger never reuses a log.
type wal []byte

const (
	keyIDSize     = 8
	walHeaderSize = keyIDSize + 12
	sectorSize    = 512
)

// commitKey is that of the entry that ends a commit.
const commitKey = "!badger!txn"

// commitStart begins that entry: its flags, and the length of its key.
var commitStart = []byte{flagEndsCommit, 0, byte(len(commitKey) + 8)}

// checkLogs refuses a log that is damaged before its last commits, which Badger would
// drop without a word. It returns the earliest timestamp at which a log starts.
func checkLogs(dir string, files []fs.DirEntry, keys *badger.KeyRegistry) (logged uint64, err error) {
	logged = math.MaxUint64
	synced := logIsSynced(dir)
	for _, file := range files {
		if !isLog(file) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return 0, err
		}
		start, err := wal(data).start(keys)
		if err := cmp.Or(err, wal(data).check(synced)); err != nil {
			return 0, damaged(file.Name(), err)
		}
		logged = min(logged, start)
	}
	return logged, nil
}

func (w wal) check(synced bool) error {
	bad := walHeaderSize
	key, end := w.entry(bad)
	for key != nil {
		bad = end
		key, end = w.entry(bad)
	}
	// The first may end the very commit that a crash tore.
	first := w.commitEnd(bad)
	if w.commitEnd(first+1) >= len(w) || !synced && w.unwritten(bad, min(end, first)) {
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
	for ; from < len(w); from++ {
		i := bytes.Index(w[from:], commitStart)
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

// start returns the timestamp of the first entry, or the highest there is if the log is empty.
func (w wal) start(keys *badger.KeyRegistry) (uint64, error) {
	if len(w) < walHeaderSize {
		return math.MaxUint64, nil
	}
	secret, err := dataKey(keys, binary.BigEndian.Uint64(w))
	if err != nil {
		return 0, err
	}
	// The header has no checksum, but under a wrong one this known key decrypts to noise.
	if key, err := w.clearKey(w.commitEnd(walHeaderSize), secret); err != nil || key != nil && !bytes.HasPrefix(key, []byte(commitKey)) {
		return 0, cmp.Or(err, errors.New("its header is changed"))
	}
	key, err := w.clearKey(walHeaderSize, secret)
	if key == nil {
		return math.MaxUint64, err
	}
	return y.ParseTs(key), err
}

// clearKey returns the decrypted key of the entry at an offset, or nil if that is bad.
func (w wal) clearKey(at int, secret *pb.DataKey) ([]byte, error) {
	key, _ := w.entry(at)
	if key == nil || secret == nil {
		return key, nil
	}
	iv := binary.BigEndian.AppendUint32(slices.Clone(w[keyIDSize:walHeaderSize]), uint32(at))
	return y.XORBlockAllocate(key, secret.GetData(), iv)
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
