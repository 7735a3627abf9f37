package local

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local/writebuf"
)

// nest puts each of n keys after a savepoint of its own.
func nest(t *testing.T, tx kv.Tx, n int) (savepoints []kv.Savepoint) {
	for i := range n {
		savepoints = append(savepoints, tx.Savepoint())
		putRange(t, tx, 'a', i, i+1, "new")
	}
	return savepoints
}

func TestSpillSyncsOnceForAllSavepoints(t *testing.T) {
	opts := kv.Options{Dir: t.TempDir(), SpillBytes: 100_000, NoSync: true}
	s := openStore(t, opts)
	writes := 0
	s.persist = func(c change) error {
		writes++
		err := s.writeToTree(c)
		equal(t, "the tree has the undo record", true, hasUndoRecord(s))
		return err
	}
	open := begin(t, s)
	savepoints := nest(t, open, 3000)
	check(t, open.(*tx).handle.awaitSpill())
	spills := open.(*tx).footprint.puts * int64(new(writebuf.NewWrite(numbered('a', 0), writebuf.Entry{Value: []byte("new")}, 0)).Size()) / int64(opts.SpillBytes)
	equal(t, "writes", int(spills)+1, writes)
	for _, n := range []int{2000, 1999, 500} {
		check(t, open.RollbackTo(savepoints[n]))
		equal(t, "values", map[string]int{"new": n}, valuesIn(t, open, 'a'))
	}
	check(t, s.Close())
	equal(t, "after reopening", map[string]int{}, valuesIn(t, snap(t, openStore(t, opts)), 'a'))
}

func hasUndoRecord(s *store) bool {
	files := s.tree.Files()
	defer files.Release()
	return !files.Get(writebuf.AppendStored(nil, []byte{undoRecord}), math.MaxUint64).Deleted
}

func TestUnwindingSavepointsReadsEachKeyAFewTimes(t *testing.T) {
	const n = 3000
	for _, spillBytes := range []int{0, 50_000} {
		tx := begin(t, openStore(t, kv.Options{SpillBytes: spillBytes}))
		savepoints := nest(t, tx, n)
		for i := n - 1; i >= 0; i-- {
			check(t, tx.RollbackTo(savepoints[i]))
			tx.Release(savepoints[i])
			if read := tx.KeysRead(); read > 5*n {
				t.Fatalf("%d rollbacks of one write each read %d keys", n-i, read)
			}
		}
		equal(t, "values", map[string]int{}, valuesIn(t, tx, 'a'))
	}
}

func TestNestedRollbacksAgreeWithCopiesOfTheState(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		tx := begin(t, openStore(t, kv.Options{SpillBytes: 500 << seed}))
		var savepoints []kv.Savepoint
		var saved []map[int]string
		state := map[int]string{}
		for step := range 3000 {
			i := max(0, len(saved)-1-random.IntN(2))
			switch choice := random.IntN(10); {
			case choice < 3 || len(saved) == 0:
				savepoints, saved = append(savepoints, tx.Savepoint()), append(saved, maps.Clone(state))
			case choice < 8:
				n := random.IntN(40)
				state[n] = fmt.Sprint(step)
				putRange(t, tx, 'a', n, n+1, state[n])
			case choice < 9:
				tx.Release(savepoints[i])
				savepoints, saved = savepoints[:i], saved[:i]
			default:
				check(t, tx.RollbackTo(savepoints[i]))
				savepoints, saved, state = savepoints[:i+1], saved[:i+1], maps.Clone(saved[i])
				want := map[string]int{}
				for _, value := range state {
					want[value]++
				}
				equal(t, "values", want, valuesIn(t, tx, 'a'))
			}
		}
	}
}
