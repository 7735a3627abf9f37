package systest

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/settdb/sett"
)

// bystanders keep the database busy with what changes nothing.
var bystanders = []string{
	"PRAGMA integrity_check",
	"WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c) SELECT i FROM c ORDER BY -i", // which spills to files
	"CREATE TEMP TABLE mine AS SELECT * FROM progress",
	"SELECT count(*) FROM scores WHERE score > 3",
	"BZPOPMIN nothing 0",
	"WAIT FOR INDEX late4",
	"ANALYZE scores",
	"VACUUM",
}

func TestCloseWithWorkInFlightKeepsExactlyWhatItAnswered(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	roles := []role{scoring, building, rewriting(200), dropping, logging, logging}
	tr, temporary := newTrial(t, scenario{roles: roles}), t.TempDir()
	t.Setenv("TMPDIR", temporary)
	rounds := 6
	if *thorough {
		rounds = 300
	}
	for round := range rounds {
		db := must(openSpilling(tr.dir+"?memory=1MB", round%2*smallBuffer))
		var group sync.WaitGroup
		untilClosed := func(work func() error) {
			group.Go(func() {
				err := work()
				for err == nil {
					err = work()
				}
				if !errors.Is(err, sett.ErrClosed) {
					t.Errorf("round %d: %v", round, err)
				}
			})
		}
		stepped := make(chan struct{}, 1)
		for id, role := range roles {
			untilClosed(func() error {
				err := role.step(worker{db: db, id: id}, tr.promised[id]+1)
				if err == nil {
					tr.promised[id]++
					select {
					case stepped <- struct{}{}:
					default:
					}
				}
				return err
			})
		}
		for _, statement := range bystanders {
			untilClosed(func() error { return zerr(db.Exec(t.Context(), statement)) })
		}
		untilClosed(func() error { return db.Backup(t.Context(), io.Discard) })
		forgotten := must(db.Query(t.Context(), "SELECT * FROM scores"))
		for range 1 + tr.random.IntN(12) {
			<-stepped
		}
		time.Sleep(time.Duration(tr.random.Int64N(int64(5 * time.Millisecond))))
		mustDo(db.Close())
		group.Wait()
		mustDo(forgotten.Close())

		answered := slices.Clone(tr.promised)
		if tr.check(); tr.unanswered > 0 {
			t.Fatalf("round %d: steps %v were answered, and %v are there", round, answered, tr.promised)
		}
		if files := must(os.ReadDir(temporary)); len(files) > 0 {
			t.Fatalf("round %d left %v", round, files)
		}
	}
	t.Logf("steps %v", tr.promised)
}

// A stallingWriter calls its function in place of writing.
type stallingWriter func()

func (stall stallingWriter) Write(p []byte) (int, error) {
	stall()
	return len(p), nil
}

// stalls each stop in the user's own code, with something of the database in hand.
var stalls = map[string]func(ctx context.Context, db *sett.DB, stall func()) error{
	"Update": func(ctx context.Context, db *sett.DB, stall func()) error {
		return db.Update(ctx, func(tx *sett.Tx) error {
			defer stall()
			return zerr(tx.Exec(ctx, "UPDATE t SET n = 0")) // which spills
		})
	},
	"a loop over rows": func(ctx context.Context, db *sett.DB, stall func()) (err error) {
		for _, err = range must(db.Query(ctx, "SELECT * FROM t")).All() {
			stall()
		}
		return err
	},
	"a backup's writer": func(ctx context.Context, db *sett.DB, stall func()) error {
		return db.Backup(ctx, stallingWriter(stall))
	},
}

func TestCloseDoesNotWaitForTheUsersCode(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for name, work := range stalls {
		dsn := t.TempDir() + "?sync=off"
		db := must(openSpilling(dsn, smallBuffer))
		exec(t, db, "CREATE TABLE t AS SELECT i AS n, zeroblob(1000) FROM "+numbers(1, 2000))
		// The stalled code is what calls Close, so a Close that waited for it would never end.
		if err := work(t.Context(), db, func() { mustDo(db.Close()) }); !errors.Is(err, sett.ErrClosed) {
			t.Errorf("%s gave %v", name, err)
		}
		db = must(sett.Open(dsn))
		wantRows(t, db, "SELECT count(*), sum(n) FROM t", []any{2000, 2001000})
		mustDo(db.Close())
	}
}
