package local

import (
	"strings"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/lsm"
)

// scanOnce scans a space in a snapshot of its own.
func scanOnce(t *testing.T, s *store, space byte, want map[string]int) {
	t.Helper()
	at := snap(t, s)
	defer at.Close()
	equal(t, "values", want, valuesIn(t, at, space))
}

func TestAScanSeesWritesMadeAfterAnotherSnapshotsIterator(t *testing.T) {
	s := openStore(t, kv.Options{})
	value := strings.Repeat("v", 32<<10)
	held := snap(t, s)
	valuesIn(t, held, 'a')
	for _, keys := range []int{3, 2 * lsm.MemtableSize / len(value)} { // in the same memtable, and in new ones
		update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, keys, value) })
		scanOnce(t, s, 'a', map[string]int{value: keys})
		equal(t, "the old snapshot", map[string]int{}, valuesIn(t, held, 'a'))
		scanOnce(t, s, 'a', map[string]int{value: keys})
	}
}

func TestAnOpenCursorsKeyAndValueOutliveTheStore(t *testing.T) {
	s := openStore(t, kv.Options{Dir: closedStore(t, 3)})
	c := snap(t, s).Scan(whole('a'), false)
	equal(t, "has a key", true, c.Next())
	key := c.Key()
	value, err := c.Value()
	check(t, err)

	scanOnce(t, s, 'a', map[string]int{"value": 3})
	check(t, s.Close())
	equal(t, "the key", numbered('a', 0), key)
	equal(t, "the value", "value", string(value))
}
