package local

import (
	"math"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

func TestTheLogKeepsWithinItsLimit(t *testing.T) {
	const limit = 100_000
	opts := kv.Options{Dir: t.TempDir(), NoSync: true, SpillBytes: 10_000}
	s, value := openLogged(t, opts), strings.Repeat("v", 1000)
	check(t, s.Log().Limit(limit))
	for n := range 300 {
		commitEach(t, s, n, n+1, value)
		if span := s.Log().Span(); span.Bytes > limit || n > 100 && span.Bytes < limit*3/4 || entryBytes(s) > limit*11/10 {
			t.Fatalf("after commit %d the log says that it has %d bytes, and has %d", n, span.Bytes, entryBytes(s))
		}
	}
	span := s.Log().Span()
	equal(t, "entries", int(span.End.Number-span.Trimmed.Number), len(readLog(t, s, span.Trimmed.Number)))

	for _, commits := range []bool{false, true} {
		tx := begin(t, s)
		for n := range 1000 {
			if putRange(t, tx, 'b', n, n+1, value); n%50 == 0 && entryBytes(s) > limit*23/10 {
				t.Fatalf("a long transaction has brought the log to %d bytes", entryBytes(s))
			}
		}
		if commits {
			check(t, tx.Commit())
		} else {
			check(t, tx.Rollback())
			equal(t, "the span after a rollback", span, s.Log().Span())
		}
	}
	s = reopen(t, s, opts)
	after := s.Log().Span()
	equal(t, "the end and the gap", []uint64{span.End.Number + 1, span.End.Number + 1}, []uint64{after.End.Number, after.Trimmed.Number})
	equal(t, "rows", 1000, valuesIn(t, snap(t, s), 'b')[value])
	commitEach(t, s, 0, 1, value)
	equal(t, "entries after the gap", 1, len(readLog(t, s, after.End.Number)))
}

func TestAGapThatWasNotTrimmedIsNeverRead(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), NoSync: true, SpillBytes: 1000}
	s := openLogged(t, opts)
	tx := begin(t, s).(*tx)
	putRange(t, tx, 'a', 0, 100, "value")
	check(t, tx.handle.awaitSpill())
	s.log.dropParts()
	check(t, tx.end(tx.commit, nil)) // which is Commit up to where it trims
	entries, err := tryRead(s, origin.Number)
	fails(t, "Read", err, kv.ErrTrimmed)
	equal(t, "entries", 0, len(entries))
	equal(t, "trimmed after a crash there", origin.Number+1, reopen(t, s, opts).Log().Span().Trimmed.Number)
}

func TestATrimDuringAReadEndsItWithErrTrimmed(t *testing.T) {
	s := openLogged(t, kv.Options{})
	commitEach(t, s, 0, 60, strings.Repeat("v", 50_000))
	var last error
	read := 0
	for _, last = range s.Log().Read(origin.Number) {
		check(t, s.Log().Trim(math.MaxUint64))
		read++
	}
	fails(t, "Read", last, kv.ErrTrimmed)
	equal(t, "it held one batch at most", true, read <= 2+readBatchSize/50_000)
}

func TestABacklogsRoomComesBackThoughItsSweepWasCutShort(t *testing.T) {
	if !effort.Long() {
		t.Skip("it writes some tens of megabytes; set SETT_LONG=1")
	}
	opts := kv.Options{Dir: t.TempDir(), NoSync: true}
	s, value := openLogged(t, opts), strings.Repeat("v", 4000)
	for range 5000 {
		commitEach(t, s, 0, 1, value)
	}
	state, end := s.log.current()
	state.Trimmed = end
	check(t, s.log.amend(state.Record(s.written))) // a trim's first record, and then a crash
	s = reopen(t, s, opts)
	equal(t, "bytes of entries", 0, entryBytes(s))
	eventually(t, "the room is back", func() bool { return s.Counters().Size < 1<<20 })
}

// bytesIn adds up a folder's tables, and takes each write-ahead log to be full.
func bytesIn(dir string) (size int64) {
	files, _ := os.ReadDir(dir)
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			size += min(info.Size(), lsm.MemtableSize)
		}
	}
	return size
}

func TestTheLogGivesWayOnAFullDisk(t *testing.T) {
	var size atomic.Int64
	size.Store(120 << 20)
	dir, value := t.TempDir(), strings.Repeat("v", 50_000)
	s := openLogged(t, kv.Options{Dir: dir, NoSync: true, FreeSpace: func() (int64, error) { return size.Load() - bytesIn(dir), nil }})
	for s.Log().Span().Trimmed == origin { // all that grows is the log
		commitEach(t, s, 0, 1, value)
	}

	commitEach(t, s, 0, 30, value)
	span := s.Log().Span()
	size.Store(bytesIn(dir))
	tx := begin(t, s)
	putRange(t, tx, 'a', 0, 1, value)
	fails(t, "a commit that no dropping would make room for", tx.Commit(), sqlerr.ErrFull)
	equal(t, "the span after it", span, s.Log().Span())
}

func TestTheLogStaysIfTheRoomHasComeBackSinceARefusal(t *testing.T) {
	s := openLogged(t, kv.Options{Dir: t.TempDir(), NoSync: true, FreeSpace: func() (int64, error) { return 1 << 40, nil }})
	commitEach(t, s, 0, 30, strings.Repeat("v", 50_000))
	s.log.dropFor(lsm.Demand{Bytes: 1000, Leave: lsm.ForUpdating})
	equal(t, "the log's start", origin, s.Log().Span().Trimmed)
}

func TestALongTransactionThatFitsTheDiskWithoutALogFitsItWithOne(t *testing.T) {
	if !effort.Long() {
		t.Skip("it writes some tens of megabytes; set SETT_LONG=1")
	}
	value := strings.Repeat("v", 50_000)
	fill := func(logged bool, most int) (rows int) {
		dir := t.TempDir()
		s := openStore(t, kv.Options{Dir: dir, NoSync: true, FreeSpace: func() (int64, error) { return 200<<20 - bytesIn(dir), nil }})
		if logged {
			check(t, s.Log().Start(t.Context(), origin))
		}
		tx := begin(t, s).(*tx)
		for rows < most && tx.Put(numbered('a', rows), []byte(value)) == nil {
			rows++
		}
		_ = tx.handle.awaitSpill() // the rows tell of any failure
		equal(t, "the parts were dropped", logged, s.log.tail.Dropped && rows == most)
		check(t, s.Close())
		return rows
	}
	want := fill(false, math.MaxInt) * 3 / 4
	equal(t, "rows", want, fill(true, want))
}
