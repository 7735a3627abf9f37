package bench

import (
	"database/sql"
	"testing"

	"github.com/dgraph-io/badger/v4"
)

// BenchmarkOpenInMemory opens a database, commits once and closes it, as a user's test does.
func BenchmarkOpenInMemory(b *testing.B) {
	const rounds = 200
	var ours, bare float64
	for range rounds {
		ours += secondsOf(func() {
			db := must(sql.Open("sett", ":memory:"))
			must(db.Exec("CREATE TABLE t (v)"))
			check(db.Close())
		})
		bare += secondsOf(func() {
			db := must(badger.Open(badger.DefaultOptions("").WithInMemory(true).WithMemTableSize(16 << 20).WithLogger(nil)))
			check(db.Update(func(txn *badger.Txn) error { return txn.Set([]byte("k"), []byte("v")) }))
			check(db.Close())
		})
	}
	report(b, map[string]float64{"sett-ms": ours * 1000 / rounds, "badger-ms": bare * 1000 / rounds, "sett:badger": ours / bare})
}
