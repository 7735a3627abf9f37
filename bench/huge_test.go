package bench

import (
	"database/sql"
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

// BenchmarkHugeUpdate changes an indexed column of every row in one statement.
func BenchmarkHugeUpdate(b *testing.B) {
	figures := map[string]float64{}
	small, large := updateAll(b, 1_000_000), updateAll(b, 10_000_000)
	for ending, cost := range large {
		figures[ending+"-s"], figures[ending+"-heap-MB"] = cost.seconds, cost.heapMB
		figures[ending+"-times-a-million"] = cost.seconds / small[ending].seconds
	}
	report(b, figures)
}

type cost struct{ seconds, heapMB float64 }

func updateAll(b *testing.B, rows int) map[string]cost {
	db := openSQL(b, "sett")
	defer db.Close()
	must(db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);"+
		series+"INSERT INTO t SELECT i, i * 7919 % 1000003 FROM n; CREATE INDEX by_v ON t (v)", rows))
	sum := func() (sum int) {
		check(db.QueryRow("SELECT sum(v) FROM t INDEXED BY by_v").Scan(&sum))
		return sum
	}
	want, costs := sum()+rows, map[string]cost{}
	for _, ending := range []struct {
		name string
		end  func(*sql.Tx) error
	}{{"commit", (*sql.Tx).Commit}, {"rollback", (*sql.Tx).Rollback}} {
		must(db.Exec("ANALYZE; VACUUM")) // so that no upkeep is owed for earlier writes
		costs[ending.name] = costOf(func() {
			tx := must(db.Begin())
			must(tx.Exec("UPDATE t SET v = v + 1"))
			check(ending.end(tx))
		})
		b.Logf("%d rows, %s: %+v", rows, ending.name, costs[ending.name])
		if got := sum(); got != want {
			b.Fatalf("after the %s, the sum is %d, want %d", ending.name, got, want)
		}
	}
	return costs
}

// costOf samples the heap, garbage included, while work runs.
func costOf(work func()) (c cost) {
	runtime.GC()
	started, done := time.Now(), make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for tick := time.Tick(10 * time.Millisecond); ; {
		select {
		case <-tick:
			metrics.Read(heap)
			c.heapMB = max(c.heapMB, float64(heap[0].Value.Uint64())/1e6)
		case <-done:
			c.seconds = time.Since(started).Seconds()
			return c
		}
	}
}

// BenchmarkRollback gives the time of a rollback as a multiple of that of the statement which it undoes.
func BenchmarkRollback(b *testing.B) {
	db := openSQL(b, "sett")
	defer db.Close()
	const rows = 1_000_000
	must(db.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY, v INTEGER);"+
		series+"INSERT INTO t SELECT i, i * 7919 % 1000003 FROM n; CREATE INDEX by_v ON t (v)", rows))
	figures := map[string]float64{}
	for _, statement := range []struct{ name, text string }{
		{"update", "UPDATE t SET v = v + 1"},
		{"delete", "DELETE FROM t WHERE id > 0"},
		{"insert", "INSERT INTO t SELECT -1 - id, v FROM t"},
	} {
		must(db.Exec("ANALYZE; VACUUM"))
		tx := must(db.Begin())
		done := costOf(func() { must(tx.Exec(statement.text)) })
		undone := costOf(func() { check(tx.Rollback()) })
		figures[statement.name+"-s"], figures[statement.name+"-undo-ratio"] = done.seconds, undone.seconds/done.seconds
		var count int
		if check(db.QueryRow("SELECT count(*) FROM t INDEXED BY by_v WHERE v = id * 7919 % 1000003").Scan(&count)); count != rows {
			b.Fatalf("after the %s is undone, %d rows are as they were", statement.name, count)
		}
	}
	report(b, figures)
}
