package systest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"

	"github.com/settdb/sett"
)

// staleSnapshots counts the deferred transactions that were refused as busy.
var staleSnapshots atomic.Int64

// deferredOperations run under compat=sqlite. They compute in the client, so a write that
// was let through on a stale snapshot would store a number that no serial order gives.
func deferredOperations(k, n int) []operation {
	from := (k + n) % historyKeys
	copyRow := func(begin, end string) operation {
		return operation{fmt.Sprintf("%s; row %d = row %d + %d; %s", begin, k, from, n, end), func(ctx context.Context, db *sett.DB) ([][]any, error) {
			for {
				read, err := copyRowOnce(ctx, db, begin, end, from, k, n)
				if !errors.Is(err, sett.ErrBusy) {
					return [][]any{{read}}, err
				}
				staleSnapshots.Add(1)
			}
		}, func(w *world) ([][]any, string) {
			read := w.rows[from]
			w.rows[k] = read + n
			return [][]any{{read}}, ""
		}}
	}
	return []operation{
		copyRow("BEGIN", "COMMIT"),
		copyRow("SAVEPOINT a; SAVEPOINT b", "SAVEPOINT c; DELETE FROM zsets; ROLLBACK TO c; RELEASE a"),
		{"a deferred transaction that only reads", func(ctx context.Context, db *sett.DB) ([][]any, error) {
			conn := db.Conn()
			defer conn.Close()
			_, beginErr := conn.Exec(ctx, "PRAGMA compat = sqlite; BEGIN")
			table, tableErr := tryQuery(ctx, conn, readTable)
			runtime.Gosched()
			set, setErr := tryQuery(ctx, conn, "ZRANGE z 0 -1 WITHSCORES")
			return append(table, set...), errors.Join(beginErr, tableErr, setErr)
		}, func(w *world) ([][]any, string) { return append(w.table(), w.set()...), "" }},
	}
}

func copyRowOnce(ctx context.Context, db *sett.DB, begin, end string, from, to, more int) (read int, _ error) {
	conn := db.Conn()
	defer conn.Close()
	if _, err := conn.Exec(ctx, "PRAGMA compat = sqlite;"+begin); err != nil {
		return 0, err
	}
	if err := conn.QueryRow(ctx, "SELECT coalesce(max(v), 0) FROM t WHERE k = ?", from).Scan(&read); err != nil {
		return 0, err
	}
	runtime.Gosched()
	_, err := conn.Exec(ctx, "REPLACE INTO t (k, v) VALUES (?, ?);"+end, to, read+more)
	return read, err
}
