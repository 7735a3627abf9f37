package local

import (
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestLoadNeedsNoTurnAndOutlivesAnotherWritersUndoAndReopening(t *testing.T) {
	const keys = 5000
	options := kv.Options{Dir: t.TempDir(), NoSync: true, SpillBytes: 4 << 10}
	s := openStore(t, options)
	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 0, 1, "row") })

	first, holder := snap(t, s), begin(t, s)
	putRange(t, holder, 'a', 1, 500, "spilled")
	var pairs []kv.Pair
	for n := range keys {
		pairs = append(pairs, kv.Pair{Key: numbered('x', n), Value: []byte("loaded")})
	}
	check(t, s.Load(first, pairs))
	check(t, holder.Rollback())

	update(t, s, func(tx kv.Tx) { putRange(t, tx, 'a', 1, 2, "row") })
	second := snap(t, s)
	check(t, s.Load(second, []kv.Pair{{Key: numbered('x', 0), Delete: true}, {Key: numbered('x', 1), Value: []byte("corrected")}}))
	check(t, s.Close())
	fails(t, "a load after Close", s.Load(second, pairs), sqlerr.ErrClosed)

	reopened := snap(t, openStore(t, options))
	equal(t, "loaded values", map[string]int{"loaded": keys - 2, "corrected": 1}, valuesIn(t, reopened, 'x'))
	equal(t, "rows", map[string]int{"row": 2}, valuesIn(t, reopened, 'a'))
}
