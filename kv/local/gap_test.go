package local

import (
	"testing"

	"github.com/settdb/sett/kv"
)

func TestLookupsOfRisingKeysSkipBadgerAndMissNoKey(t *testing.T) {
	const keys, every = 5000, 1000
	s := openStore(t, kv.Options{SpillBytes: 200 << 10})
	update(t, s, func(tx kv.Tx) {
		for n := 0; n < keys; n += every {
			putRange(t, tx, 'a', n, n+1, "old")
		}
	})
	tx := begin(t, s)
	for _, filled := range []bool{false, true} {
		for n := range keys {
			_, found, err := tx.Get(numbered('a', n))
			if check(t, err); found != (filled || n%every == 0) {
				t.Fatalf("key %d: found is %v", n, found)
			}
			putRange(t, tx, 'a', n, n+1, "new")
		}
		if read := tx.KeysRead(); !filled && read > keys/10 {
			t.Errorf("%d lookups read %d keys", keys, read)
		}
	}
}
