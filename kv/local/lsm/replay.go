package lsm

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/y"
)

// A foundLog is a log that a crash has left.
type foundLog struct {
	name    string
	secret  *pb.DataKey   // nil in the clear
	entries *skl.Skiplist // of its whole commits
	length  int           // of those in the file
	synced  int           // the length within which a gap is damage, or wholeLog
	newest  uint64        // their highest timestamp
	// after is the highest timestamp before the log. Without a link it is a guess, and zero in an empty log.
	after   uint64
	linked  bool
	follows int // the length that the log before must have, or zero
}

// readLogs returns a folder's logs, oldest first.
func readLogs(dir string, files []fs.DirEntry, keys *badger.KeyRegistry) (logs []*foundLog, _ error) {
	mark := readSyncMark(dir)
	for _, file := range files {
		if !isLog(file) {
			continue
		}
		data, err := os.ReadFile(filepath.Join(dir, file.Name()))
		if err != nil {
			return nil, err
		}
		l := &foundLog{name: file.Name(), synced: mark.syncedLength(logID(file.Name()))}
		if err := l.read(data, keys); err != nil {
			return nil, damaged(l.name, err)
		}
		logs = append(logs, l)
	}
	slices.SortFunc(logs, func(a, b *foundLog) int { return cmp.Compare(logID(a.name), logID(b.name)) })
	return logs, nil
}

func (l *foundLog) read(w wal, keys *badger.KeyRegistry) (err error) {
	if len(w) < walHeaderSize || l.synced == 0 && isZero(w[:min(sectorSize, len(w))]) {
		w = make(wal, walHeaderSize) // nothing of its start reached the disk
	}
	if l.secret, err = dataKey(keys, binary.BigEndian.Uint64(w)); err != nil {
		return err
	}
	if err := cmp.Or(w.checkHeader(l.secret), w.check(l.synced)); err != nil {
		return err
	}
	first, err := w.clearEntry(walHeaderSize, l.secret)
	if err != nil {
		return err
	}
	if l.linked = first.data.Meta == flagEndsCommit && string(first.data.Value) == linkValue; l.linked {
		l.after, l.follows = y.ParseTs(first.key), int(first.data.ExpiresAt)
	} else if first.key != nil {
		l.after = y.ParseTs(first.key) - 1
	}
	entries, length, err := w.replay(l.secret)
	l.length, l.entries = length, skl.NewSkiplist(int64(length+(len(entries)+2)*(EntryOverhead+8)))
	for _, e := range entries {
		l.entries.Put(e.key, e.data)
		l.newest = max(l.newest, y.ParseTs(e.key))
	}
	return err
}

// chooseLogs returns the logs that must be replayed over tables whose highest timestamp is newest.
//
// A log that has been flushed must be left out. Its rows would land in level 0 above the newer
// deletions of them, a compaction would drop those deletions first, and the rows would come back.
// A log that follows one whose end a power cut has lost must be left out too, since the state
// with it would be one that never was.
func chooseLogs(logs []*foundLog, newest uint64) ([]*foundLog, error) {
	logs = logs[countFlushed(logs, newest):]
	for i := 1; i < len(logs); i++ {
		before, l := logs[i-1], logs[i]
		switch {
		case l.follows == 0 || l.follows == before.length:
		case before.synced == wholeLog:
			return nil, damaged(before.name, fmt.Errorf("it has %d bytes of commits, and %s follows a log of %d", before.length, l.name, l.follows))
		default:
			return logs[:i], nil
		}
	}
	return logs, nil
}

// countFlushed returns how many of the first logs are known to be in tables. Logs are flushed in order.
// It may miss one with nothing but writes at past timestamps, which does no harm as the last one flushed.
func countFlushed(logs []*foundLog, newest uint64) (flushed int) {
	inTables := true // as far as the timestamps of the logs so far can tell
	for i, l := range logs {
		inTables = inTables && l.newest <= newest
		// Without a link, a missing successor shows it: Badger deleted that one after its flush.
		beforeGap := i+1 < len(logs) && logID(logs[i+1].name) > logID(l.name)+1
		if l.linked && newest > l.after || !l.linked && inTables && beforeGap {
			flushed = i + 1
		}
	}
	return flushed
}
