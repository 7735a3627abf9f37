//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

// retries takes job n through a queue that allows two attempts. It fails in step n, fails again and is buried
// ten steps later, and after ten more is retried, claimed and removed by a command. A back-off is random,
// so each step moves its job to a time that the model knows.
var retries = feature{
	name: "retries", pause: 10 * time.Millisecond,
	schema: "INSERT INTO sqlite_queues (queue, max_attempts) VALUES ('retries', 2)",
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		q := tx.Queue("retries")
		job := func(i int) string { return fmt.Sprint(i) }
		move := func(i int, due int64) error {
			_, err := tx.Exec(ctx, "ZADD retries XX ? ?", due, job(i))
			return err
		}
		claim := func() error {
			_, err := q.Claim(ctx, time.Hour)
			return err
		}
		fail := func() error {
			claim, err := q.Claim(ctx, time.Hour)
			if err != nil {
				return err
			}
			return q.Nack(ctx, claim, errors.New(fmt.Sprint("step ", n)))
		}
		calls := []func() error{
			func() error { return q.PutPayload(ctx, job(n), []byte(filler(n, 300)), time.Unix(0, 0)) },
			fail,
			func() error { return move(n, never) },
		}
		if n > 10 {
			calls = append(calls, func() error { return move(n-10, 0) }, fail)
		}
		if n > 20 {
			calls = append(calls, func() error { return q.Retry(ctx, job(n-20), time.Unix(0, 0)) }, claim, func() error {
				_, err := tx.Exec(ctx, "ZREM retries ?", job(n-20))
				return err
			})
		}
		for _, call := range calls {
			if err := call(); err != nil {
				return err
			}
		}
		return nil
	},
	model: func(n int) state {
		const jobsIn = "SELECT job + 0, CAST(payload AS TEXT), attempts, error FROM %s WHERE queue = 'retries' ORDER BY 1"
		return state{
			tables: results{"zsets": rowsFor(max(1, n-9), n, func(i int) row { return rowOf("retries", fmt.Sprint(i), float64(never)) })},
			queries: results{
				fmt.Sprintf(jobsIn, "sqlite_jobs"):      rowsFor(max(1, n-9), n, func(i int) row { return rowOf(i, filler(i, 300), 1, fmt.Sprint("step ", i)) }),
				fmt.Sprintf(jobsIn, "sqlite_dead_jobs"): rowsFor(max(1, n-19), n-10, func(i int) row { return rowOf(i, filler(i, 300), 2, fmt.Sprint("step ", i+10)) }),
			},
		}
	},
}

// never is a time in Unix seconds at which no job falls due.
const never int64 = 1 << 40
