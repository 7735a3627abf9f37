package local

import (
	"math/rand/v2"
	"testing"

	"github.com/settdb/sett/kv"
)

func TestLookupsInAFreshRangeSkipBadgerAndMissNoKey(t *testing.T) {
	const keys = 20_000
	s := openStore(t, kv.Options{SpillBytes: 100 << 10})
	update(t, s, func(tx kv.Tx) {
		putRange(t, tx, 'a', 0, 1, "old")
		putRange(t, tx, 'b', keys, keys+1, "old")
	})
	tx := begin(t, s)
	wantFound := func(r kv.Reader, space byte, n int, want bool) {
		t.Helper()
		_, found, err := r.Get(numbered(space, n))
		if check(t, err); found != want {
			t.Fatalf("key %d of %c: found is %v", n, space, found)
		}
	}
	order := rand.New(rand.NewPCG(1, 1)).Perm(keys)
	var halfway kv.Savepoint
	for i, n := range order {
		if i == keys/2 {
			halfway = tx.Savepoint()
		}
		wantFound(tx, 'b', n, false)
		putRange(t, tx, 'b', n, n+1, "new")
	}
	if read := tx.KeysRead(); read > keys/10 {
		t.Errorf("%d lookups read %d keys", keys, read)
	}
	whole := tx.View()
	check(t, tx.RollbackTo(halfway))
	for i, n := range order {
		wantFound(whole, 'b', n, true)
		wantFound(tx, 'b', n, i < keys/2)
	}
	wantFound(tx, 'a', 0, true)
	wantFound(tx, 'b', keys, true)
}
