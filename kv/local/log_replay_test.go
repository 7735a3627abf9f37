package local

import (
	"errors"
	"reflect"
	"slices"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
	"github.com/settdb/sett/kv/local/lsm"
	"github.com/settdb/sett/kv/local/writebuf"
)

func encoded(key string, kind writebuf.Kind, value string) []byte {
	w := writebuf.NewWrite([]byte(key), writebuf.Entry{Kind: kind, Value: []byte(value)}, 0)
	return w.AppendEncoded(nil)
}

func TestReplayKeepsTheCommitsBeforeABadEntryAndGoesOn(t *testing.T) {
	leader := openLogged(t, kv.Options{})
	commitEach(t, leader, 0, 2, "value")
	good := readLog(t, leader, origin.Number)
	writes := func(data []byte) func(*commitlog.Entry) {
		return func(e *commitlog.Entry) { e.Writes = slices.Concat(e.Writes, data) }
	}
	for want, changes := range map[error][]func(*commitlog.Entry){
		kv.ErrDiverged: {
			func(e *commitlog.Entry) { e.Number++ },
			func(e *commitlog.Entry) { *e = good[0] },
			func(e *commitlog.Entry) { e.Part++ },
			func(e *commitlog.Entry) { e.Parent++ },
			func(e *commitlog.Entry) { e.Time = 0 },
		},
		commitlog.ErrMalformed: {
			func(e *commitlog.Entry) { e.Writes = e.Writes[:len(e.Writes)-1] },
			writes([]byte{3}),
			writes(encoded("", writebuf.Plain, "")),
			writes(encoded("\x00s", writebuf.Plain, "")),
			writes(encoded("\x01", writebuf.Plain, "12345678")),
			writes(encoded("\x03a", writebuf.Plain, "")),
			writes(encoded("a", writebuf.Chunked, "short")),
			writes(encoded("a", writebuf.Chunked, "\xff2345678")),
			writes(encoded("a", writebuf.Plain, string(make([]byte, chunkSize+1)))),
			writes(encoded("a"+string(make([]byte, kv.MaxKeySize)), writebuf.Absent, "")),
		},
	} {
		for i, change := range changes {
			s := openStore(t, kv.Options{})
			if i%2 == 0 {
				check(t, s.Log().Start(t.Context(), origin))
			}
			r, bad := replayOf(t, s), good[1]
			change(&bad)
			fails(t, "Apply", r.Apply(t.Context(), []commitlog.Entry{good[0], bad}), want)
			equal(t, "keys", 1, len(contentsNow(t, s)))
			check(t, r.Apply(t.Context(), good[1:]))
			equal(t, "keys in the end", 2, len(contentsNow(t, s)))
			check(t, s.Close())
		}
	}
}

func TestReplayWakesWatchersAndGoesOnAfterAFullDisk(t *testing.T) {
	leader := openLogged(t, kv.Options{SpillBytes: 1000})
	update(t, leader, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 40, "value") })
	entries := readLog(t, leader, origin.Number)
	for refused := 1; ; refused++ {
		s, r := openFollower(t, kv.Options{SpillBytes: 2000})
		wake, writes := make(chan struct{}, 1), 0
		s.Watch([]byte("a"), wake)
		s.persist = func(c change) error {
			s.mu.Lock()
			writes++
			refuse := writes == refused
			if s.mu.Unlock(); refuse {
				return sqlerr.ErrFull
			}
			return s.writeToTree(c)
		}
		err := r.Apply(t.Context(), entries)
		if err != nil {
			fails(t, "Apply", err, sqlerr.ErrFull)
			equal(t, "keys and bytes of entries", []int{0, 0}, []int{len(contentsNow(t, s)), int(entryBytes(s))})
			check(t, r.Apply(t.Context(), entries))
		}
		equal(t, "signals", 1, len(wake))
		equal(t, "the log", entries, readLog(t, s, origin.Number))
		sameContents(t, "the follower", contentsNow(t, leader), contentsNow(t, s))
		if check(t, s.Close()); err == nil {
			return
		}
	}
}

// The tree syncs a waived write when it lacks the room or a descriptor to note the waiver. A replayed
// part is stored at the last commit's timestamp, which lies below that of the spills before it.
func TestAReplayWhoseWaiversAreRefusedHidesNoKey(t *testing.T) {
	leader := openLogged(t, kv.Options{SpillBytes: 1000})
	update(t, leader, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 80, "value") })
	entries := readLog(t, leader, origin.Number)
	s, r := openFollower(t, kv.Options{Dir: t.TempDir(), SpillBytes: 2000})
	s.persist = func(c change) error {
		c.durability = lsm.Synced
		return s.writeToTree(c)
	}
	for i := range entries {
		s.cache.Drop(whole('a'))
		scanOnce(t, s, 'a', map[string]int{})
		check(t, r.Apply(t.Context(), entries[i:i+1]))
	}
	scanOnce(t, s, 'a', map[string]int{"value": 80})
}

// Until counts are asked for, a replay does not work out what its writes do to them.
func TestCountsAreRightWhenFirstAskedForDuringAReplay(t *testing.T) {
	leader := openLogged(t, kv.Options{SpillBytes: 1000})
	for n := range 4 {
		update(t, leader, func(tx kv.Tx) { putRange(t, tx, 'a', 40*n, 40*n+40, "value") })
	}
	entries := readLog(t, leader, origin.Number)
	count := func(r kv.Snapshot) {
		t.Helper()
		n, err := r.Count(t.Context(), []byte{'a'}, kv.Range{Start: []byte{'a'}, End: []byte{'z'}})
		check(t, err)
		equal(t, "count", int64(len(contentsOf(t, r))), n)
	}
	for first := range len(entries) / 2 {
		s, r := openFollower(t, kv.Options{SpillBytes: first % 2 * 1500})
		old := snap(t, s)
		for i := range entries {
			if i == first && first%3 == 0 {
				count(old)
			}
			if i >= first {
				count(snap(t, s))
			}
			check(t, r.Apply(t.Context(), entries[i:i+1]))
		}
		count(old)
		last := snap(t, s)
		count(last)
		equal(t, "the store keeps the counts", true, s.visible.Load().counts != nil)
		check(t, s.Close())
	}
}

func FuzzReplay(f *testing.F) {
	f.Add(slices.Concat(encoded("a", writebuf.Plain, "value"), encoded("b", writebuf.Absent, "")))
	f.Add(slices.Concat(encoded("\x02a", writebuf.Plain, ""), encoded("\x03a\x00\x00\x00\x00", writebuf.Plain, "chunk"),
		encoded("a", writebuf.Chunked, "\x00\x00\x00\x00\x00\x01\x00\x01")))
	f.Fuzz(func(t *testing.T, writes []byte) {
		e := commitlog.Entry{Number: origin.Number + 1, Last: true, Time: origin.Time, Parent: origin.Sum, Writes: writes}
		decoded, err := decodeWrites(nil, e)
		if err != nil {
			return
		}
		s, r := openFollower(t, kv.Options{})
		check(t, r.Apply(t.Context(), []commitlog.Entry{e}))
		equal(t, "the log", []commitlog.Position{e.Position()}, positionsOf(readLog(t, s, origin.Number)))
		last := map[string]writebuf.Entry{}
		for _, w := range decoded {
			last[string(w.Key())] = w.Entry
		}
		for key, want := range last {
			if key[0] < kv.MinKeyByte {
				continue
			}
			value, found, err := snap(t, s).Get([]byte(key))
			if want.Kind != writebuf.Chunked || err != nil && !errors.Is(err, sqlerr.ErrCorrupt) {
				check(t, err)
				equal(t, "the value", []any{want.Live(), string(want.Value)}, []any{found, string(value)})
			}
		}
	})
}

// FuzzDecodeWrites opens no store, and so tries far more inputs than FuzzReplay.
func FuzzDecodeWrites(f *testing.F) {
	f.Add(slices.Concat(encoded("a", writebuf.Plain, "value"), encoded("\x03a\x00\x00\x00\x00", writebuf.Absent, "")))
	f.Fuzz(func(t *testing.T, data []byte) {
		writes, err := decodeWrites(nil, commitlog.Entry{Number: 1, Writes: data})
		if err != nil {
			return
		}
		var again []byte
		for _, w := range writes {
			again = w.AppendEncoded(again)
		}
		decoded, err := writebuf.AppendDecoded(nil, again)
		check(t, err)
		equal(t, "the same writes", true, reflect.DeepEqual(writes, decoded))
	})
}
