//go:build linux

package allatonce

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/settdb/sett"
)

const errandsAtOnce = 6

// errands puts some jobs in each step, which Work does before the next. A strike may find it anywhere among them, so the model
// says only that each job is in the queue with its payload or has a result, and that none has two.
var errands = feature{
	name: "errands", pause: 50 * time.Millisecond,
	schema:  "CREATE TABLE errands_done (job INTEGER); INSERT INTO sqlite_queues VALUES ('errands', 0, 0.001, 0.01)",
	prepare: workOffErrands,
	step: func(ctx context.Context, tx *sett.Tx, n int) error {
		for i := (n-1)*errandsAtOnce + 1; i <= n*errandsAtOnce; i++ {
			if err := tx.Queue("errands").PutPayload(ctx, fmt.Sprint(i), fmt.Append(nil, i), time.Unix(0, 0)); err != nil {
				return err
			}
		}
		_, err := tx.Exec(ctx, "DELETE FROM errands_done WHERE job <= ?", (n-3)*errandsAtOnce)
		return err
	},
	model: func(n int) state {
		const waitingOrDone = `SELECT CAST(payload AS INTEGER) FROM zsets LEFT JOIN sqlite_jobs ON queue = key AND job = member
			WHERE key = 'errands' UNION SELECT job FROM errands_done ORDER BY 1`
		return state{
			others: []string{"errands_done"},
			except: map[string]string{"zsets": "key IN ('errands', 'sett:claims:errands')"},
			queries: results{
				waitingOrDone: rowsFor(max(0, n-3)*errandsAtOnce+1, n*errandsAtOnce, func(i int) row { return rowOf(i) }),
				"SELECT job FROM errands_done GROUP BY job HAVING count(*) > 1":                                             nil,
				"SELECT job FROM sqlite_jobs WHERE queue = 'errands' EXCEPT SELECT member FROM zsets WHERE key = 'errands'": nil,
			},
		}
	},
}

// workOffErrands runs Work until the queue is empty.
func workOffErrands(ctx context.Context, w *worker, _ int) error {
	working, stop := context.WithCancel(ctx)
	emptied := make(chan error, 1)
	go func() {
		defer stop()
		var err error
		for left := true; left && err == nil; time.Sleep(5 * time.Millisecond) {
			err = cmp.Or(working.Err(), w.db.QueryRow(ctx, "EXISTS errands").Scan(&left))
		}
		emptied <- err
	}()
	err := w.db.Queue("errands").Work(working, 3, 100*time.Millisecond, func(ctx context.Context, claim sett.Claim) error {
		return runErrand(ctx, w.db, claim)
	})
	stop()
	return cmp.Or(err, <-emptied)
}

// runErrand ends a job in one of three ways, by its number.
func runErrand(ctx context.Context, db *sett.DB, claim sett.Claim) error {
	var job int
	if _, err := fmt.Sscan(string(claim.Payload()), &job); err != nil {
		return err
	}
	switch {
	case job%3 == 0: // Work acknowledges it, so it must bear being run again
		_, err := db.Exec(ctx, `INSERT INTO errands_done SELECT member FROM zsets
			WHERE key = 'errands' AND member = ? AND member NOT IN (SELECT job FROM errands_done)`, claim.Job)
		return err
	case job%3 == 1 && claim.Attempt == 1:
		return errors.New("not at the first attempt")
	}
	return db.Update(ctx, func(tx *sett.Tx) error {
		if _, err := tx.Exec(ctx, "INSERT INTO errands_done VALUES (?)", job); err != nil {
			return err
		}
		return tx.Queue("errands").Ack(ctx, claim)
	})
}
