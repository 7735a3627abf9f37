package kv

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// scanOnce scans a space in a snapshot of its own, and returns the iterator that it used.
func scanOnce(t *testing.T, s *store, space byte, want map[string]int) *iterator {
	t.Helper()
	at := snap(t, s)
	defer at.Close()
	equal(t, "values", want, valuesIn(t, at, space))
	return at.(snapshot).session.spare[0]
}

func TestSnapshotsShareAnIteratorForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, Options{})
		update(t, s, func(tx Tx) { putRange(t, tx, 'a', 0, 3, "v") })
		want := map[string]int{"v": 3}
		first := scanOnce(t, s, 'a', want)
		equal(t, "reused for its space", true, scanOnce(t, s, 'a', want) == first)
		equal(t, "reused for another", false, scanOnce(t, s, 'b', map[string]int{}) == first)
		time.Sleep(2 * shelfLife)
		equal(t, "reused later", false, scanOnce(t, s, 'a', want) == first)
	})
}

func TestAScanSeesWritesMadeAfterAnotherSnapshotsIterator(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // where no time passes, so only a write clears the shelf
		s := openStore(t, Options{})
		value := strings.Repeat("v", 32<<10)
		perMemtable := int(s.disk.db.Opts().MemTableSize) / len(value)
		held := snap(t, s)
		valuesIn(t, held, 'a')
		scanOnce(t, s, 'a', map[string]int{})

		update(t, s, func(tx Tx) { putRange(t, tx, 'a', 0, 2*perMemtable, value) })
		want := map[string]int{value: 2 * perMemtable}
		scanOnce(t, s, 'a', want)
		held.Close() // shelves an iterator from before the write
		scanOnce(t, s, 'a', want)
	})
}

func TestAnOpenCursorsKeyOutlivesItsSnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := openStore(t, Options{})
		update(t, s, func(tx Tx) { putRange(t, tx, 'a', 0, 3, "v") })
		at := snap(t, s)
		c := at.Scan(whole('a'), false)
		defer c.Close()
		equal(t, "has a key", true, c.Next())
		key := c.Key()

		at.Close()
		scanOnce(t, s, 'a', map[string]int{"v": 3})
		equal(t, "the key", numbered('a', 0), key)
	})
}
