package bench

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// openBareBadger has the settings under which Badger reads fastest: no compression, cache or conflict checks.
func openBareBadger(b *testing.B, dir string, sync bool) *badger.DB {
	db := must(badger.OpenManaged(badger.DefaultOptions(dir).WithLogger(nil).WithSyncWrites(sync).WithMetricsEnabled(false).
		WithCompression(options.None).WithBlockCacheSize(0).WithDetectConflicts(false).WithCompactL0OnClose(true)))
	b.Cleanup(func() { check(db.Close()) })
	return db
}

func bareKey(id int) []byte { return binary.BigEndian.AppendUint64(nil, uint64(id)) }

func BenchmarkGetBesideBadger(b *testing.B) {
	const rows = 1_000_000
	email := func(id int) string { return "user" + strconv.Itoa(id) + "@example.com" }

	dir := b.TempDir()
	bare := openBareBadger(b, dir, false)
	batch := bare.NewWriteBatchAt(1)
	for id := range rows {
		check(batch.Set(bareKey(id), []byte(email(id))))
	}
	check(batch.Flush())
	check(bare.Close()) // leaves it compacted
	bare = openBareBadger(b, dir, false)

	db := openSQL(b, "sett")
	must(db.Exec("CREATE TABLE users (id INTEGER PRIMARY KEY, email TEXT)"))
	must(db.Exec(series+"INSERT INTO users SELECT i, 'user' || i || '@example.com' FROM n", rows))
	get := must(db.Prepare("SELECT email FROM users WHERE id = ?"))

	random := rand.New(rand.NewPCG(1, 1))
	checked := func(get func(id int) string) func() {
		return func() {
			if id := random.IntN(rows); get(id) != email(id) {
				b.Fatalf("row %d is wrong", id)
			}
		}
	}
	times := contest(time.Second, checked(func(id int) (got string) {
		check(get.QueryRow(id).Scan(&got))
		return got
	}), checked(func(id int) string {
		txn := bare.NewTransactionAt(1, false)
		defer txn.Discard()
		return string(must(must(txn.Get(bareKey(id))).ValueCopy(nil)))
	}))
	report(b, map[string]float64{"sett-µs": times[0] * 1e6, "badger-µs": times[1] * 1e6, "x-badger's-time": times[0] / times[1]})
}

func BenchmarkDurableWritersBesideBadger(b *testing.B) {
	const commits = 800 // in one call of a contender
	db := openSQL(b, "sett")
	db.SetMaxIdleConns(8)
	must(db.Exec("CREATE TABLE log (id INTEGER PRIMARY KEY, note TEXT)"))
	insert := must(db.Prepare("INSERT INTO log VALUES (?, 'a line of the log')"))
	bare := openBareBadger(b, b.TempDir(), true)

	next := 0
	among := func(writers int, commit func(id int)) func() {
		return func() {
			var group sync.WaitGroup
			for writer := range writers {
				group.Go(func() {
					for id := next + writer; id < next+commits; id += writers {
						commit(id)
					}
				})
			}
			group.Wait()
			next += commits
		}
	}
	sett := func(id int) {
		if n := must(must(insert.Exec(id)).RowsAffected()); n != 1 {
			panic(fmt.Sprint(n, " rows were inserted"))
		}
	}
	plain := func(id int) {
		txn := bare.NewTransactionAt(0, true)
		check(txn.Set(bareKey(id), []byte("a line of the log")))
		check(txn.CommitAt(uint64(id+1), nil))
	}
	times := contest(500*time.Millisecond, among(1, sett), among(8, sett), among(1, plain), among(8, plain))
	report(b, map[string]float64{
		"sett-1-commits/s": commits / times[0], "sett-8-commits/s": commits / times[1], "sett-8:1": times[0] / times[1],
		"badger-1-commits/s": commits / times[2], "badger-8:1": times[2] / times[3],
	})
}
