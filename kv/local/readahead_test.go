package local

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// storeOfManyTables holds keys in several of the tree's tables, and may read ahead on any machine.
func storeOfManyTables(t *testing.T) (s *store, model []string) {
	s, model = openStore(t, kv.Options{Dir: t.TempDir(), NoSync: true}), make([]string, 4*longScan)
	s.spareCores = make(chan struct{}, 1)
	update(t, s, func(tx kv.Tx) {
		for n := range model {
			model[n] = fmt.Sprintf("%0200d", n)
			check(t, tx.Put(numbered('a', n), []byte(model[n])))
		}
		putRange(t, tx, 'b', 0, 10, "beyond the range")
	})
	check(t, s.Vacuum(t.Context()))
	if tables := len(filesOf(t, s).TableStarts()); tables < 3 {
		t.Fatalf("the keys lie in %d tables", tables)
	}
	return s, model
}

// scramble deletes runs of keys and overwrites others, a few of them often or with a large value.
func scramble(t *testing.T, tx kv.Tx, model []string, random *rand.Rand) (changed []string) {
	changed = append(changed, model...)
	for round := range 300 {
		n := random.IntN(len(model) - 50)
		for i := range random.IntN(20) {
			changed[n] = strings.Repeat(fmt.Sprint(i), 1+chunkSize*max(0, 2-round))
			check(t, tx.Put(numbered('a', n), []byte(changed[n])))
		}
		for dead := n + 1; dead < n+round%50; dead++ {
			changed[dead] = ""
			check(t, tx.Delete(numbered('a', dead)))
		}
	}
	return changed
}

func TestALongScanReadsAheadAndGivesItsOwnState(t *testing.T) {
	s, first := storeOfManyTables(t)
	random, early := rand.New(rand.NewPCG(1, 1)), snap(t, s)
	tx := begin(t, s)
	second := scramble(t, tx, first, random)
	check(t, tx.Commit())
	tx = begin(t, s)
	third := scramble(t, tx, second, random)
	for _, test := range []struct {
		r     kv.Reader
		model []string
	}{{early, first}, {snap(t, s), second}, {tx, third}, {snap(t, s), second}} {
		c, readAhead := test.r.Scan(whole('a'), false), false
		for n, want := range test.model {
			if want == "" {
				continue
			}
			c.Next()
			if value, err := c.Value(); string(c.Key()) != string(numbered('a', n)) || string(value) != want {
				t.Fatalf("at key %d, got %q with %.20q (%v), want %.20q", n, c.Key(), value, err, want)
			}
			readAhead = readAhead || len(s.spareCores) > 0
		}
		equal(t, "a key past the end", false, c.Next())
		check(t, c.Err())
		if test.r == early && !readAhead {
			t.Error("the scan did not read ahead")
		}
		equal(t, "prefetchers at work", 0, len(s.spareCores))
	}
}

func TestReadingAheadTakesNoLoneDeadKeyForARun(t *testing.T) {
	s, model := storeOfManyTables(t)
	update(t, s, func(tx kv.Tx) {
		for n := 0; n < len(model); n += 4 {
			deleteRange(t, tx, 'a', n, n+1)
		}
	})
	equal(t, "keys", len(model)*3/4, len(valuesIn(t, snap(t, s), 'a')))
	equal(t, "size of the dead ranges", 0, s.visible.Load().dead.byStart.Sum())
}

func TestReadingAheadGivesWayToWritersAndLosesNoKey(t *testing.T) {
	s, model := storeOfManyTables(t)
	c := snap(t, s).Scan(whole('a'), false)
	var prefetchers []int
	for n := range model {
		if c.Next(); string(c.Key()) != string(numbered('a', n)) {
			t.Fatalf("at key %d, got %q", n, c.Key())
		}
		if n%longScan == 100 {
			prefetchers = append(prefetchers, len(s.spareCores))
		}
		if n == longScan+200 {
			update(t, s, func(tx kv.Tx) { putRange(t, tx, 'b', 0, 1, "new") })
		}
	}
	equal(t, "prefetchers at work", []int{0, 1, 0, 1}, prefetchers)
}

func TestClosingTheStoreStopsAScanThatReadsAhead(t *testing.T) {
	before := runtime.NumGoroutine()
	s, _ := storeOfManyTables(t)
	c := snap(t, s).Scan(whole('a'), false)
	for range longScan + 2 {
		c.Next()
	}
	equal(t, "prefetchers at work", 1, len(s.spareCores))
	check(t, s.Close())
	equal(t, "a key after Close", false, c.Next())
	fails(t, "the cursor", c.Err(), sqlerr.ErrClosed)
	eventually(t, "the goroutines end", func() bool { return runtime.NumGoroutine() <= before })
}
