package redis_test

import (
	"bufio"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

func TestMain(m *testing.M) {
	ownertest.Main()
	m.Run()
}

const getKeys = 100_000

// A getter returns the value of a key. Each goroutine has its own.
type getter func(ctx context.Context, key int) (string, error)

func valueOf(key int) string { return fmt.Sprintf("%032d", key) }

// BenchmarkAttachedGet reads random keys from another process, over a Unix socket: from Sett by primary key, and
// from Redis with GET. go-redis is how a program would. "bare" is the least that any client of Redis can do.
func BenchmarkAttachedGet(b *testing.B) {
	succeed := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	db, err := sett.Open(ownertest.Attached(b, b.TempDir()))
	succeed(err)
	defer db.Close()
	_, err = db.Exec(b.Context(), `CREATE TABLE t (k INTEGER PRIMARY KEY, v TEXT);
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n) INSERT INTO t SELECT i, printf('%032d', i) FROM n LIMIT ?;
		SELECT max(v) FROM t`, getKeys)
	succeed(err)
	pool := db.SQL()
	defer pool.Close()
	pool.SetMaxIdleConns(8)

	client := startRedis(b)
	values, pairs := make([]string, getKeys), []string(nil)
	for key := range values {
		values[key] = valueOf(key)
		pairs = append(pairs, strconv.Itoa(key), values[key])
	}
	succeed(client.MSet(b.Context(), pairs).Err())

	const query = "SELECT v FROM t WHERE k = ?"
	shared := func(get getter) func() getter { return func() getter { return get } }
	engines := []struct {
		name      string
		newGetter func() getter
	}{
		{"sett", shared(func(ctx context.Context, key int) (v string, err error) {
			err = db.QueryRow(ctx, query, key).Scan(&v)
			return v, err
		})},
		{"sett-database-sql", shared(func(ctx context.Context, key int) (v string, err error) {
			err = pool.QueryRowContext(ctx, query, key).Scan(&v)
			return v, err
		})},
		{"go-redis", shared(func(ctx context.Context, key int) (string, error) { return client.Get(ctx, strconv.Itoa(key)).Result() })},
		{"redis-bare", func() getter {
			conn, err := net.Dial("unix", client.Options().Addr)
			succeed(err)
			b.Cleanup(func() { conn.Close() })
			return bareGetter(conn)
		}},
	}
	for _, clients := range []int{1, 8} {
		for _, engine := range engines {
			b.Run(fmt.Sprintf("clients=%d/%s", clients, engine.name), func(b *testing.B) {
				var group sync.WaitGroup
				for range clients {
					get := engine.newGetter()
					group.Go(func() {
						for range b.N / clients {
							key := rand.N(getKeys)
							if v, err := get(context.Background(), key); v != values[key] {
								b.Errorf("key %d has %q (%v)", key, v, err)
								return
							}
						}
					})
				}
				group.Wait()
			})
		}
	}
}

func bareGetter(conn net.Conn) getter {
	replies, request := bufio.NewReader(conn), []byte(nil)
	return func(_ context.Context, key int) (string, error) {
		name := strconv.Itoa(key)
		request = fmt.Appendf(request[:0], "*2\r\n$3\r\nGET\r\n$%d\r\n%s\r\n", len(name), name)
		if _, err := conn.Write(request); err != nil {
			return "", err
		}
		if _, err := replies.ReadSlice('\n'); err != nil {
			return "", err
		}
		line, err := replies.ReadString('\n')
		return strings.TrimSuffix(line, "\r\n"), err
	}
}
