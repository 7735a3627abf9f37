package sett_test

import (
	"context"
	"database/sql"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
)

// These benchmarks use a table so small that the time goes to the path between the caller and the plan.

const (
	orders      = 1000
	getOrder    = "SELECT * FROM orders WHERE id = ?"
	insertOrder = "INSERT INTO orders VALUES (?, ?, 'ann@example.com', 'paid', 12.5, 1700000000)"
)

type order struct {
	id, customer, placed int
	email, status        string
	total                float64
}

func (o *order) fields() []any {
	return []any{&o.id, &o.customer, &o.email, &o.status, &o.total, &o.placed}
}

func openOrders(tb testing.TB, dsn string) (*sett.DB, *sql.DB) {
	db := must(sett.Open(dsn))
	pool := db.SQL()
	pool.SetMaxIdleConns(64)
	tb.Cleanup(func() { check(tb, pool.Close()); check(tb, db.Close()) })
	must(db.Exec(tb.Context(), `CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER, email TEXT, status TEXT, total REAL, placed INTEGER);
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?)
		INSERT INTO orders SELECT i, 1000 + i, i || '@example.com', 'paid', 12.5, 1700000000 + i FROM n`, orders))
	return db, pool
}

func BenchmarkGet(b *testing.B) {
	db, pool := openOrders(b, ":memory:")
	prepared := must(pool.Prepare(getOrder))
	defer prepared.Close()
	ways := []struct {
		name string
		get  func(id int, into []any) error
	}{
		{"prepared", func(id int, into []any) error { return prepared.QueryRow(id).Scan(into...) }},
		{"text", func(id int, into []any) error { return pool.QueryRow(getOrder, id).Scan(into...) }},
		{"native", func(id int, into []any) error { return db.QueryRow(b.Context(), getOrder, id).Scan(into...) }},
	}
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			b.ReportAllocs()
			b.RunParallel(func(pb *testing.PB) {
				into := new(order).fields()
				for i := 0; pb.Next(); i++ {
					if err := way.get(i%orders, into); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
}

func BenchmarkTwentyRows(b *testing.B) {
	_, pool := openOrders(b, ":memory:")
	prepared := must(pool.Prepare("SELECT * FROM orders WHERE id >= ? LIMIT 20"))
	defer prepared.Close()
	into := new(order).fields()
	b.ReportAllocs()
	for b.Loop() {
		rows := must(prepared.Query(orders / 2))
		for rows.Next() {
			check(b, rows.Scan(into...))
		}
		check(b, rows.Err())
	}
}

func BenchmarkInsertInTransaction(b *testing.B) {
	_, pool := openOrders(b, b.TempDir()+"?sync=off")
	b.ReportAllocs()
	b.ResetTimer()
	for done := 0; done < b.N; {
		tx := must(pool.Begin())
		insert := must(tx.Prepare(insertOrder))
		for end := min(done+1000, b.N); done < end; done++ {
			must(insert.Exec(orders+done, done))
		}
		check(b, tx.Commit())
	}
}

func BenchmarkUpdateReturning(b *testing.B) {
	_, pool := openOrders(b, b.TempDir()+"?sync=off")
	update := must(pool.Prepare("UPDATE orders SET total = total + 1 WHERE id = ? RETURNING total"))
	defer update.Close()
	b.ReportAllocs()
	var total float64
	for i := 0; b.Loop(); i++ {
		check(b, update.QueryRow(i%orders).Scan(&total))
	}
}

// BenchmarkRateLimiter admits a request if its user has made fewer than 10 among the last 10,000.
func BenchmarkRateLimiter(b *testing.B) {
	const users, window, limit = 1000, 10_000, 10
	for name, mark := range map[string]func(context.Context) context.Context{"synced": context.WithoutCancel, "waived": sett.WithoutSync} {
		b.Run(name, func(b *testing.B) {
			db, ctx := openDB(b, b.TempDir()), mark(b.Context())
			for now := 0; b.Loop(); now++ {
				check(b, db.Update(ctx, func(tx *sett.Tx) error {
					requests := tx.SortedSet("user " + strconv.Itoa(now%users))
					must(requests.RemoveBand(ctx, 0, float64(now-window)))
					if must(requests.Count(ctx, 0, float64(now))) >= limit {
						return nil
					}
					return requests.Add(ctx, strconv.Itoa(now), float64(now))
				}))
			}
		})
	}
}

// BenchmarkCommandsBesideExpiry shows what a command pays once some set has had an expiry, and when its own set has one.
func BenchmarkCommandsBesideExpiry(b *testing.B) {
	const members = 1000
	for _, setup := range []struct{ name, script string }{{"none", ""}, {"other", "ZADD other 1 m; EXPIRE other 3600"}, {"own", "EXPIRE board 3600"}} {
		for _, command := range []string{"ZSCORE board ?", "ZRANK board ?", "ZINCRBY board 1 ?"} {
			b.Run(setup.name+"/"+strings.Fields(command)[0], func(b *testing.B) {
				db, ctx := openDB(b, b.TempDir()), sett.WithoutSync(b.Context())
				for i := range members {
					must(db.Exec(ctx, "ZADD board ? ?", i, i))
				}
				must(db.Exec(ctx, setup.script))
				for i := 0; b.Loop(); i++ {
					must(db.Exec(ctx, command, i%members))
				}
			})
		}
	}
}

// BenchmarkQueueCycle puts, claims and acknowledges a job that has no payload, in a queue that has no policy.
func BenchmarkQueueCycle(b *testing.B) {
	q, ctx := openDB(b, b.TempDir()+"?sync=off").Queue("q"), b.Context()
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		check(b, q.Put(ctx, strconv.Itoa(i), time.Now()))
		check(b, q.Ack(ctx, must(q.Claim(ctx, time.Minute))))
	}
}
