package systest

import (
	"context"
	"database/sql"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/sqlite3"
	_ "github.com/settdb/sett/sqlite3/sqlite"
)

// A driver that a program registers itself has no connector, so each connection opens the database anew.
func init() { sql.Register("registered-by-a-program", &sqlite3.SQLiteDriver{}) }

func onEachPool(t *testing.T, test func(*testing.T, *sql.DB)) {
	for _, driver := range []string{"sett", "sett-sqlite3", "sett-sqlite", "registered-by-a-program"} {
		t.Run(driver, func(t *testing.T) {
			pool := must(sql.Open(driver, t.TempDir()))
			defer func() { zcheck(t, pool.Close()) }()
			test(t, pool)
		})
	}
}

func TestHandlesOnASQLTxCommitAndRollBackWithIt(t *testing.T) {
	onEachPool(t, func(t *testing.T, pool *sql.DB) {
		ctx := t.Context()
		for member, end := range map[string]func(*sql.Tx) error{"kept": (*sql.Tx).Commit, "undone": (*sql.Tx).Rollback} {
			tx := must(pool.Begin())
			q := sett.QueueOn(tx, "q")
			zcheck(t, q.PutPayload(ctx, member, []byte("p"), time.Now()))
			zwantErr(t, zerr(sett.QueueOn(tx, "empty").Claim(ctx, time.Second)), sett.ErrNoRows)
			must(sett.SortedSetOn(tx, "board").Increment(ctx, member, 7))
			zcheck(t, end(tx))
			zwantErr(t, q.Put(ctx, "late", time.Now()), sql.ErrTxDone)
		}
		conn := must(pool.Conn(ctx))
		must(conn.ExecContext(ctx, "BEGIN"))
		zcheck(t, sett.QueueOn(conn, "q").Put(ctx, "undone too", time.Now()))
		must(conn.ExecContext(ctx, "ROLLBACK"))
		zcheck(t, conn.Close())

		board := sett.SortedSetOn(pool, "board")
		if diff := cmp.Diff([]sett.Member{{Name: "kept", Score: 7}}, must(board.Slice(ctx, 0, -1))); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		zwantErr(t, zerr(board.Score(ctx, "undone")), sett.ErrNoRows)
		claim := must(sett.QueueOn(pool, "q").Claim(ctx, time.Second))
		if claim.Job != "kept" || string(claim.Payload()) != "p" {
			t.Errorf("claimed %+v", claim)
		}
		tx := must(pool.Begin())
		zcheck(t, sett.QueueOn(tx, "q").Ack(ctx, claim))
		zwantErr(t, sett.QueueOn(tx, "q").Ack(ctx, claim), sett.ErrClaimLost)
		zcheck(t, tx.Commit())
		if left := must(sett.SortedSetOn(pool, "q").Slice(ctx, 0, -1)); len(left) > 0 {
			t.Errorf("the queue still has %v", left)
		}
	})
}

func TestWorkOnAPoolHoldsNoConnectionWhileItWaits(t *testing.T) {
	onEachPool(t, func(t *testing.T, pool *sql.DB) {
		pool.SetMaxOpenConns(1)
		pool.SetMaxIdleConns(0)
		c := queueCase{T: t, Queue: sett.QueueOn(pool, "q"), ctx: t.Context()}
		handled := make(chan string, 1)
		stop := c.work(2, func(_ context.Context, claim sett.Claim) error {
			handled <- claim.Job
			return nil
		})
		time.Sleep(50 * time.Millisecond) // so that Work is probably waiting
		c.put("job", 10*time.Millisecond)
		if job := <-handled; job != "job" {
			t.Errorf("handled %q", job)
		}
		zcheck(t, stop())
		zwantErr(t, zerr(sett.SortedSetOn(pool, "q").Score(c.ctx, "job")), sett.ErrNoRows)
	})
}

// A foreignHandle runs any statement without complaint, as another driver would run the one that it is given.
type foreignHandle struct{}

func (foreignHandle) ExecContext(context.Context, string, ...any) (sql.Result, error) {
	return nil, nil
}

func TestHandlesRefuseAnotherDriver(t *testing.T) {
	for _, handle := range []sett.SQLHandle{foreignHandle{}, nil} {
		wantError(t, sett.QueueOn(handle, "q").Put(t.Context(), "job", time.Now()), "Sett's drivers")
		wantError(t, zerr(sett.SortedSetOn(handle, "s").Rank(t.Context(), "m")), "Sett's drivers")
	}
}
