package lsm

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/skl"
	"github.com/dgraph-io/badger/v4/y"
)

// randomEntries have short keys over a small alphabet, so that many are equal or start with one another. Half the time they are in order.
func randomEntries(random *rand.Rand) []Entry {
	entries := make([]Entry, 1+random.IntN(1<<random.IntN(9)))
	for i := range entries {
		key := make([]byte, 1+random.IntN(7))
		for i := range key {
			key[i] = []byte{0, 'a', 0xff}[random.IntN(3)]
		}
		entries[i] = Entry{Key: key, Timestamp: 2 + random.Uint64N(3), Deleted: random.IntN(5) == 0}
		if !entries[i].Deleted {
			entries[i].Value, entries[i].Meta = bytes.Repeat([]byte{byte(i)}, random.IntN(200)), byte(random.IntN(2))
		}
	}
	if random.IntN(2) == 0 {
		slices.SortStableFunc(entries, func(a, b Entry) int { return bytes.Compare(a.Key, b.Key) })
	}
	return entries
}

func contentsOf(list *skl.Skiplist, reverse bool) (contents []string) {
	it := list.NewUniIterator(reverse)
	defer it.Close()
	for it.Rewind(); it.Valid(); it.Next() {
		contents = append(contents, fmt.Sprintf("%x %v %v", it.Key(), it.Value(), list.Get(it.Key())))
	}
	return contents
}

func TestAnInserterBuildsWhatBadgersPutDoes(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		ours, theirs := skl.NewSkiplist(MemtableSize), skl.NewSkiplist(MemtableSize)
		for range 40 {
			in := newInserter(skipListOf(ours))
			for _, e := range randomEntries(random) {
				flags := batch{}.flags(&e)
				in.put(&e, flags)
				theirs.Put(y.KeyWithTs(e.Key, e.Timestamp), y.ValueStruct{Meta: flags, UserMeta: e.Meta, Value: e.Value})
			}
		}
		for _, reverse := range []bool{false, true} {
			equal(t, "contents", contentsOf(theirs, reverse), contentsOf(ours, reverse))
		}
	}
}

func TestReadersKeepTheirStateBesideWrites(t *testing.T) {
	const keys = 300
	tree := open(t, Options{})
	tree.put(0, keys, "old")
	files, ts := tree.Files(), tree.Newest()
	defer files.Release()
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for n := range keys {
			if err := tree.try(n, n+100, "new"); err != nil {
				t.Error(err)
			}
		}
	})
	for range 20 {
		equal(t, "values", map[string]int{"old": keys}, valuesAt(t, files, ts))
	}
}

// walk returns the first versions that an iterator finds from a key on.
func walk(files *FileSet, key []byte, ts uint64, reverse bool) (versions []string) {
	it := files.Iterate(reverse)
	defer it.Close()
	for it.SeekVersion(key, ts); it.Valid() && len(versions) < 5; it.Next() {
		versions = append(versions, fmt.Sprint(it.Entry()))
	}
	return versions
}

func TestEntriesReadAlikeAtEachStepToTheMemtable(t *testing.T) {
	const keys = 200
	tree := open(t, Options{})
	l := tree.current.Load()
	commit := func(step int) {
		var entries []Entry
		for n := 0; n < keys; n += step {
			entries = append(entries, Entry{Key: numbered(n), Value: numbered(step), Meta: byte(n % 2), Deleted: n%7 == step})
		}
		check(t, tree.Commit(tree.Newest()+1, entries, Synced, nil))
	}
	commit(2)
	l.mergeAll()
	commit(3)
	l.closeBacklog()
	commit(5)
	check(t, tree.Commit(tree.Newest()-1, []Entry{{Key: numbered(3), Value: []byte("the same version again")}}, Synced, nil))
	files := tree.Files()
	defer files.Release()
	readAll := func() (results []string) {
		for n := range keys + 1 {
			for ts := range tree.Newest() + 1 {
				key := numbered(n)
				results = append(results, fmt.Sprint(files.Get(key, ts), walk(files, key, ts, false), walk(files, key, ts, true)))
			}
		}
		return results
	}
	inThreePlaces, merging := readAll(), l.merging.Load()
	l.merge()
	l.merging.Store(merging) // as just before the merge ends
	twice := readAll()
	l.mergeAll()
	equal(t, "a backlog is left", false, l.open.Load() != nil || l.merging.Load() != nil)
	equal(t, "the version that was written twice", "the same version again", string(files.Get(numbered(3), math.MaxUint64).Value))
	want := readAll()
	equal(t, "in three places", want, inThreePlaces)
	equal(t, "with one backlog also in the memtable", want, twice)
}

func TestAReaderFindsEveryAnsweredCommitWhileBacklogsMove(t *testing.T) {
	const commits = 20_000
	tree := open(t, Options{})
	var answered atomic.Int64
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for n := range commits {
			if err := tree.try(n, n+1, row[:500]); err != nil { // so the memtable fills too
				t.Error(err)
			}
			answered.Add(1)
		}
	})
	for n := 0; n < commits; n = int(answered.Load()) {
		files := tree.Files()
		it := files.Iterate(false)
		first := max(0, n-300)
		it.Seek(numbered(first))
		for i := first; i < n; i++ {
			if !it.Valid() || !bytes.Equal(it.Key(), numbered(i)) || files.Get(numbered(i), math.MaxUint64).Deleted {
				t.Errorf("key %d of %d is missing", i, n)
				break
			}
			it.Next()
		}
		it.Close()
		files.Release()
	}
}

// Sett's first release leaves the replay of a log to Badger.
func TestBadgerReplaysTheLogs(t *testing.T) {
	for _, key := range [][]byte{nil, testKey} {
		random := rand.New(rand.NewPCG(1, 0))
		tree := open(t, Options{Dir: t.TempDir(), Key: key})
		want := map[string]string{}
		for n := range 60 {
			if n%7 == 3 {
				check(t, tree.Commit(tree.Newest()+1, nil, Synced, nil))
			}
			entries, ts := randomEntries(random), tree.Newest()+1
			for i, e := range entries {
				entries[i].Timestamp = ts
				if want[string(e.Key)] = fmt.Sprintf("%d %x", e.Meta, e.Value); e.Deleted {
					delete(want, string(e.Key))
				}
			}
			if n%5 == 0 {
				check(t, tree.Append(ts, entries))
			} else {
				check(t, tree.Commit(ts, entries, n%2 == 0, nil))
			}
		}
		dir := folderOf(t, imageOf(t, tree.opts.Dir, "*"))
		db, err := badger.OpenManaged(tree.badgerOptions().WithDir(dir).WithValueDir(dir).WithLogger(nil))
		check(t, err)
		got := map[string]string{}
		it := db.NewTransactionAt(tree.Newest(), false).NewIterator(badger.IteratorOptions{})
		for it.Rewind(); it.Valid(); it.Next() {
			value, err := it.Item().ValueCopy(nil)
			check(t, err)
			got[string(it.Item().Key())] = fmt.Sprintf("%d %x", it.Item().UserMeta(), value)
		}
		it.Close()
		check(t, db.Close())
		equal(t, "contents", want, got)
	}
}

func TestTheLargestWriteFitsAMemtableThatIsNearlyFull(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		tree := open(t, Options{Dir: dir, NoSync: true})
		rows := 0
		for ; tree.current.Load().filled.Load() < MemtableSize-2*int64(len(row)); rows++ {
			tree.put(rows, rows+1, row)
		}
		small := MaxWriteSize / (len(numbered(0)) + 1 + EntryOverhead)
		check(t, tree.try(rows, rows+small, "s"))
		equal(t, "values", map[string]int{row: rows, "s": small}, tree.values())
		if tree.try(0, 3*MaxWriteSize/len(row), row) == nil {
			t.Error("a write of three times the limit was taken")
		}
	}
}

func TestBadgerCanReplayAFullLogOfReplacedValues(t *testing.T) {
	tree := open(t, Options{Dir: t.TempDir(), NoSync: true})
	for n := 0; !tree.current.Load().isFull(); {
		entries := []Entry{{Key: []byte("replaced"), Value: make([]byte, 20_000)}, {Key: []byte("replaced")}}
		for ; len(entries) < 1000; n++ {
			entries = append(entries, Entry{Key: numbered(n)[6:]})
		}
		check(t, tree.Commit(tree.Newest()+1, entries, Synced, nil))
	}
	dir := folderOf(t, imageOf(t, tree.opts.Dir, "*"))
	db, err := badger.OpenManaged(tree.badgerOptions().WithDir(dir).WithValueDir(dir).WithLogger(nil))
	check(t, err) // it would have ended the process
	equal(t, "the last commit", tree.Newest(), db.MaxVersion())
	check(t, db.Close())
}
