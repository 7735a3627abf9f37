package local

import (
	"bytes"
	"hash/crc32"
	"maps"
	"slices"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/commitlog"
)

// origin is where the tests' logs start.
var origin = commitlog.Position{Number: 100, Sum: 7, Time: 1}

func openLogged(tb testing.TB, opts kv.Options) *store {
	tb.Helper()
	s := openStore(tb, opts)
	check(tb, s.Log().Start(tb.Context(), origin))
	return s
}

// openFollower returns a store with a log, and its replay.
func openFollower(tb testing.TB, opts kv.Options) (*store, kv.Replay) {
	tb.Helper()
	s := openLogged(tb, opts)
	s.Log().Follow()
	return s, replayOf(tb, s)
}

func replayOf(tb testing.TB, s kv.Store) kv.Replay {
	tb.Helper()
	r, err := s.Log().Replay()
	check(tb, err)
	return r
}

func tryRead(s kv.Store, after uint64) (entries []commitlog.Entry, _ error) {
	for e, err := range s.Log().Read(after) {
		if err != nil {
			return entries, err
		}
		entries = append(entries, e)
	}
	return entries, nil
}

func readLog(tb testing.TB, s kv.Store, after uint64) []commitlog.Entry {
	tb.Helper()
	entries, err := tryRead(s, after)
	check(tb, err)
	return entries
}

// valueSums are the checksums of a store's values, by key.
type valueSums map[string]uint32

func (c valueSums) put(key, value []byte) { c[string(key)] = crc32.ChecksumIEEE(value) }

func contentsOf(tb testing.TB, r kv.Reader) valueSums {
	tb.Helper()
	found := valueSums{}
	c := r.Scan(kv.Range{Start: []byte{0}, End: []byte{0xff}}, false)
	for c.Next() {
		value, err := c.Value()
		check(tb, err)
		found.put(c.Key(), value)
	}
	check(tb, c.Err())
	return found
}

func contentsNow(tb testing.TB, s kv.Store) valueSums {
	tb.Helper()
	r := snap(tb, s)
	defer r.Close()
	return contentsOf(tb, r)
}

func sameContents(tb testing.TB, what string, want, got valueSums) {
	tb.Helper()
	if !maps.Equal(want, got) { // which is far quicker than a diff
		equal(tb, what, want, got)
	}
}

// copyOf returns a store in memory with a reader's keys.
func copyOf(tb testing.TB, r kv.Reader) *store {
	tb.Helper()
	var saved bytes.Buffer
	check(tb, backup.Write(tb.Context(), r, nil, &saved))
	reader, err := backup.NewReader(&saved, nil)
	check(tb, err)
	s := openStore(tb, kv.Options{})
	check(tb, reader.CopyTo(tb.Context(), s))
	return s
}

// entryBytes adds up the live records of entries in a store's tree, whatever its log says of them.
func entryBytes(s *store) (size int64) {
	files := s.tree.Files()
	defer files.Release()
	it := files.Iterate(false)
	defer it.Close()
	var last []byte
	for it.Seek([]byte{0, 'e'}); it.Valid() && bytes.HasPrefix(it.Key(), []byte{0, 'e'}); it.Next() {
		if e := it.Entry(); !e.Deleted && !bytes.Equal(e.Key, last) {
			size += e.Size()
		}
		last = slices.Clone(it.Key())
	}
	return size
}

// appendFunc is a replicator.
type appendFunc func(commitlog.Entry) error

func (f appendFunc) Append(e commitlog.Entry) error { return f(e) }
