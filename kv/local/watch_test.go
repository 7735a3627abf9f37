package local

import (
	"fmt"
	"testing"

	"github.com/settdb/sett/kv"
)

func TestASpilledTransactionWakesOnlyItsWatchersAndOnlyAtItsCommit(t *testing.T) {
	s := openStore(t, kv.Options{SpillBytes: 1 << 10})
	fed, other, late := make(chan struct{}, 1), make(chan struct{}, 1), make(chan struct{}, 1)
	defer s.Watch([]byte("fed"), fed)()
	defer s.Watch([]byte("other"), other)()
	update(t, s, func(tx kv.Tx) {
		check(t, tx.Put([]byte("fed1"), nil))
		check(t, tx.Delete([]byte("other1")))
		check(t, tx.Put([]byte("late1"), nil))
		for i := range 1000 {
			check(t, tx.Put(fmt.Appendf(nil, "row%d", i), nil))
		}
		t.Cleanup(s.Watch([]byte("late"), late))
		equal(t, "signals before the commit", 0, len(fed)+len(late))
	})
	equal(t, "signals", []int{1, 0, 1}, []int{len(fed), len(other), len(late)})
}
