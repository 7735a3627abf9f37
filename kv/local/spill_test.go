package local

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"testing"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// ownRecords counts the live records of one of the store's own kinds.
func ownRecords(t *testing.T, s kv.Store, record byte) (n int) {
	c := snap(t, s).(snapshot).scan(whole(record), false)
	for c.Next() {
		n++
	}
	check(t, c.Err())
	return n
}

// upset overwrites, deletes and adds to the first keys of a space.
func upset(t *testing.T, tx kv.Tx, keys int) {
	putRange(t, tx, 'a', 0, keys/2, "new")
	deleteRange(t, tx, 'a', keys/2, keys)
	putRange(t, tx, 'a', keys, 2*keys, "new")
}

func TestTransactionLargerThanBadgersCommitsOrRollsBackWhole(t *testing.T) {
	s, keys := openStore(t, kv.Options{}), many()
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, "old") })
	old := map[string]int{"old": keys}

	tx := begin(t, s)
	savepoint := tx.Savepoint()
	upset(t, tx, keys)
	view := tx.View()
	equal(t, "a snapshot beside the transaction", old, valuesIn(t, snap(t, s), 'a'))
	check(t, tx.RollbackTo(savepoint))
	equal(t, "after RollbackTo", old, valuesIn(t, tx, 'a'))
	equal(t, "the view", map[string]int{"new": keys * 3 / 2}, valuesIn(t, view, 'a'))
	deleteRange(t, tx, 'a', 0, keys/2)
	check(t, tx.Rollback())
	equal(t, "after Rollback", old, valuesIn(t, snap(t, s), 'a'))
	equal(t, "undo records", 0, ownRecords(t, s, undoRecord))
}

func TestCursorOpenedAfterASpillSeesAllOfIt(t *testing.T) {
	s := openStore(t, kv.Options{})
	tx, value := begin(t, s), string(make([]byte, 50_000))
	open, spare := tx.Scan(whole('a'), false), tx.Scan(whole('a'), false)
	spare.Close()
	putRange(t, tx, 'a', 0, 400, value) // more than the memtable that their iterators know
	open.Close()
	equal(t, "keys", 400, valuesIn(t, tx, 'a')[value])
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the first only moves pooled objects aside
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestLongTransactionHoldsBoundedMemory(t *testing.T) {
	s := openStore(t, kv.Options{})
	s.persist = func(change) error { return nil } // the tree's memory is not the subject
	before := liveHeap()
	tx, value := begin(t, s), string(make([]byte, 500))
	for n := range 200_000 {
		savepoint := tx.Savepoint()
		putRange(t, tx, 'a', n, n+1, value)
		tx.Release(savepoint)
	}
	if grown := liveHeap() - before; grown > 2*historyLimit {
		t.Errorf("writing 100 MB grew the heap by %d bytes", grown)
	}
	check(t, tx.Commit())
}

func TestNoKeyIsWrittenTwiceAtOneTimestamp(t *testing.T) {
	s := openStore(t, kv.Options{SpillBytes: 1000})
	var stamps []uint64
	s.persist = func(c change) error {
		if len(stamps) > 0 && c.ts <= stamps[len(stamps)-1] {
			t.Errorf("a write at %d follows those at %v", c.ts, stamps)
		}
		stamps = append(stamps, c.ts)
		return s.writeToTree(c)
	}
	for _, end := range []func(kv.Tx) error{kv.Tx.Commit, kv.Tx.Rollback, kv.Tx.Commit} {
		tx := begin(t, s)
		for keys := 1; keys < 20; keys++ {
			savepoint := tx.Savepoint()
			tx.Savepoint()
			upset(t, tx, keys)
			if keys%2 == 0 {
				check(t, tx.RollbackTo(savepoint))
			}
		}
		check(t, end(tx))
	}
}

func TestOpenUndoesASpillWhereverItFailed(t *testing.T) {
	for allowed := 0; ; allowed += 2 {
		opts := kv.Options{Dir: t.TempDir(), SpillBytes: 1000, NoSync: true}
		s := openStore(t, opts)
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 30, "old") })
		writes := 0
		s.persist = func(c change) error {
			if writes++; writes > allowed {
				return errSync
			}
			return s.writeToTree(c)
		}
		tx := begin(t, s)
		for n := range 60 {
			if err := tx.Put(numbered('a', n), []byte("new")); err != nil {
				fails(t, "Put", err, errSync)
			}
		}
		err := tx.Rollback()
		equal(t, "Rollback failed", writes > allowed, err != nil)
		check(t, s.Close())
		s = openStore(t, opts)
		equal(t, "values", map[string]int{"old": 30}, valuesIn(t, snap(t, s), 'a'))
		check(t, s.Close())
		if err == nil {
			return
		}
	}
}

func TestLargeValueLeavesNoStaleChunks(t *testing.T) {
	size := effort.Pick(3<<20, 20<<20, 100<<20)
	data, key := make([]byte, size), []byte("key")
	_, err := rand.NewChaCha8([32]byte{}).Read(data)
	check(t, err)
	for _, opts := range []kv.Options{{}, {Dir: t.TempDir(), NoSync: true}} {
		s := openStore(t, opts)
		expect := func(value []byte, chunks int) {
			t.Helper()
			if opts.Dir != "" {
				check(t, s.Close())
				s = openStore(t, opts)
			}
			got, found, err := snap(t, s).Get(key)
			check(t, err)
			equal(t, "the value is as written", true, found == (value != nil) && bytes.Equal(got, value))
			equal(t, "records", []int{chunks, min(chunks, 1)}, []int{ownRecords(t, s, chunkRecord), ownRecords(t, s, largeRecord)})
		}
		for _, step := range []struct{ length, chunks int }{
			{size, size / chunkSize}, {1 << 20, 16}, {chunkSize, 0}, {0, 0}, {chunkSize + 1, 2},
		} {
			update(t, s, func(tx kv.Tx) { check(t, tx.Put(key, data[:step.length])) })
			expect(data[:step.length], step.chunks)
		}
		tx := begin(t, s)
		check(t, tx.Put(key, data[1:min(size, 10<<20)]))
		check(t, tx.Rollback())
		expect(data[:chunkSize+1], 2)
		update(t, s, func(tx kv.Tx) { check(t, tx.Delete(key)) })
		expect(nil, 0)
	}
}

const childDirVariable = "KV_TEST_CHILD_DIR"

// writeUntilKilled reports each commit on stdout. After the tenth it spills for ever.
func writeUntilKilled(t *testing.T, dir string) {
	s := openStore(t, kv.Options{Dir: dir, SpillBytes: 5000})
	first := valuesIn(t, snap(t, s), 'a')["kept"] / 100
	for n := first; n < first+10; n++ {
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', n*100, (n+1)*100, "kept") })
		fmt.Println(n + 1)
	}
	for tx := begin(t, s); ; fmt.Println(first + 10) {
		upset(t, tx, 300)
	}
}

func TestKilledProcessKeepsItsCommitsAndNothingElse(t *testing.T) {
	if dir := os.Getenv(childDirVariable); dir != "" {
		writeUntilKilled(t, dir)
	}
	dir := t.TempDir()
	var copied *store // follows the log, which the later children keep
	for round, reports := range []int{0, 3, 11, 14, 1, 12, 2} {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), childDirVariable+"="+dir)
		pipe, err := child.StdoutPipe()
		check(t, err)
		check(t, child.Start())
		acknowledged := readReports(t, pipe, reports)
		if reports == 0 {
			eventually(t, "the child starts to create the store", func() bool {
				files, err := os.ReadDir(dir)
				return err == nil && len(files) > 0
			})
		} else {
			_, err = Open(kv.Options{Dir: dir})
			fails(t, "Open beside the child", err, sqlerr.ErrLocked)
		}
		check(t, child.Process.Kill())
		equal(t, "the child was killed", true, child.Wait() != nil)

		s := openStore(t, kv.Options{Dir: dir})
		values := valuesIn(t, snap(t, s), 'a')
		if kept := values["kept"]; kept < acknowledged*100 || kept%100 != 0 || values["new"] > 0 {
			t.Fatalf("found %v after %d acknowledged commits of 100 keys", values, acknowledged)
		}
		if log := s.Log(); round == 3 {
			check(t, log.Start(t.Context(), origin))
			copied = copyOf(t, snap(t, s))
		} else if round > 3 {
			replay := replayOf(t, copied)
			check(t, replay.Apply(t.Context(), readLog(t, s, log.Span().Trimmed.Number)))
			check(t, replay.Close())
			sameContents(t, "the replayed log", contentsNow(t, s), contentsNow(t, copied))
			check(t, log.Trim(log.Span().End.Number))
			equal(t, "bytes of entries, void parts too", 0, entryBytes(s))
		}
		check(t, s.Close())
	}
}

func readReports(t *testing.T, pipe io.Reader, reports int) (last int) {
	for lines := bufio.NewScanner(pipe); reports > 0; reports-- {
		lines.Scan()
		var err error
		last, err = strconv.Atoi(lines.Text())
		check(t, err)
	}
	return last
}

func TestATransactionReadsItsWritesWhileTheyLand(t *testing.T) {
	s := openStore(t, kv.Options{SpillBytes: 10 << 10})
	tx, keys := begin(t, s).(*tx), 0
	fill := func() {
		for start := tx.stage; tx.stage == start; keys++ {
			putRange(t, tx, 'a', keys, keys+1, "value")
		}
	}
	fill()
	check(t, tx.handle.awaitSpill())
	held, persist := make(chan struct{}), s.persist
	s.persist = func(c change) error {
		<-held
		return persist(c)
	}
	fill()
	for n := range keys + 1 {
		_, found, err := tx.Get(numbered('a', n))
		check(t, err)
		equal(t, "found", n < keys, found)
	}
	close(held)
	equal(t, "a scan", map[string]int{"value": keys}, valuesIn(t, tx, 'a'))
}
