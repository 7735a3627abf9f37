//go:build linux || darwin

package live_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/internal/session"
)

// forEachEnd runs a test once with an owner that closes, and once with one that is killed.
func forEachEnd(t *testing.T, test func(t *testing.T, o owned, db *sett.DB, end func())) {
	t.Parallel()
	t.Run("close", func(t *testing.T) {
		o, db := attached(t)
		test(t, o, db, func() { check(t, o.Close(o.dsn)) })
	})
	t.Run("kill", func(t *testing.T) {
		o, db := attached(t)
		test(t, o, db, o.Kill)
	})
}

func TestASessionKeepsItsSettingsAndStatementsThroughATakeover(t *testing.T) {
	forEachEnd(t, func(t *testing.T, o owned, db *sett.DB, end func()) {
		conn, pool := connect(t, db), db.SQL()
		defer pool.Close()
		insert, err := pool.Prepare("INSERT INTO t VALUES (?)")
		check(t, err)
		run(t, conn, `PRAGMA compat = sqlite; PRAGMA case_sensitive_like = on; PRAGMA journal_mode = persist; PRAGMA cache_size = 9;
			CREATE TEMP TABLE gone (x); DROP TABLE gone; INSERT INTO t VALUES (1), (2)`)
		wantRow(t, conn, "PRAGMA data_version", "1")
		check(t, o.Exec(o.dsn, "INSERT INTO t VALUES (3)"))
		end()
		wantRow(t, conn, "SELECT 'a' LIKE 'A', last_insert_rowid(), changes(), total_changes()", "0 2 2 2")
		for pragma, want := range map[string]string{"compat": "sqlite", "foreign_keys": "0", "journal_mode": "persist", "cache_size": "9", "data_version": "2"} {
			wantRow(t, conn, "PRAGMA "+pragma, want)
		}
		_, err = insert.Exec(4)
		check(t, err)
		wantRow(t, db, "SELECT sum(x) FROM t", "10")
		if owner := ownerOf(t, db); owner != 0 {
			t.Errorf("process %d still seems to be the owner", owner)
		}
		wantError(t, ownertest.Start(t).Open(o.dir), fmt.Sprint("process ", os.Getpid()))
	})
}

func TestAnOpenTransactionFailsUntilItIsEnded(t *testing.T) {
	forEachEnd(t, func(t *testing.T, _ owned, db *sett.DB, end func()) {
		reading := connect(t, db)
		run(t, reading, "BEGIN READ ONLY; SELECT * FROM t")
		err := db.Update(t.Context(), func(tx *sett.Tx) error {
			run(t, tx, "INSERT INTO t VALUES (1)")
			end()
			wantIs(t, try(t, tx, "INSERT INTO t VALUES (2)"), sett.ErrSessionLost, "rolled back")
			wantIs(t, tx.Queue("q").Put(t.Context(), "job", time.Now()), sett.ErrSessionLost)
			return nil
		})
		wantIs(t, err, sett.ErrSessionLost)
		for range 2 {
			wantIs(t, try(t, reading, "INSERT INTO t VALUES (3)"), sett.ErrSessionLost)
		}
		if !reading.InTransaction() {
			t.Error("the lost transaction has ended by itself")
		}
		wantIs(t, reading.QueryRow(t.Context(), "ROLLBACK").Err(), sett.ErrNoRows)
		wantRow(t, reading, "SELECT count(*), (SELECT count(*) FROM zsets) FROM t", "0 0")
	})
}

func TestTheLossOfTemporaryObjectsIsReported(t *testing.T) {
	forEachEnd(t, func(t *testing.T, _ owned, db *sett.DB, end func()) {
		conn := connect(t, db)
		run(t, conn, "INSERT INTO t VALUES ('kept'); CREATE TEMP TABLE t (x)")
		end()
		_, err := conn.Exec(session.Aside(t.Context()), "SELECT 1")
		wantIs(t, err, sett.ErrSessionLost)
		wantIs(t, try(t, conn, "DELETE FROM t"), sett.ErrSessionLost, "temporary objects")
		wantRow(t, conn, "SELECT x FROM t", "kept")
	})
}

func TestOpenRowsEndWithAnError(t *testing.T) {
	forEachEnd(t, func(t *testing.T, _ owned, db *sett.DB, end func()) {
		rows, err := db.Query(t.Context(), endless+"SELECT i FROM n")
		check(t, err)
		end()
		for _, err = range rows.All() {
			continue
		}
		wantIs(t, err, sett.ErrSessionLost)
	})
}

func TestWaitsGoOnInTheNextOwner(t *testing.T) {
	forEachEnd(t, func(t *testing.T, _ owned, db *sett.DB, end func()) {
		run(t, db, "CREATE CHANGEFEED f ON t; INSERT INTO t VALUES (1)")
		var claim sett.Claim
		claiming := inBackground(func() (err error) {
			claim, err = db.Queue("q").Claim(t.Context(), time.Minute)
			return err
		})
		var seen []int64
		following := inBackground(func() error {
			for change, err := range db.Changes(t.Context(), "f") {
				if seen = append(seen, change.Seq); err != nil || len(seen) == 2 {
					return err
				}
			}
			return nil
		})
		pause()
		end()
		run(t, db, "INSERT INTO t VALUES (2); ZADD q 0 job")
		if check(t, errors.Join(claiming(), following())); claim.Job != "job" || fmt.Sprint(seen) != "[1 2]" {
			t.Errorf("the claim is of %q, and the feed gave %v", claim.Job, seen)
		}
	})
}

func TestWorkersDrainAQueueThroughATakeover(t *testing.T) {
	forEachEnd(t, func(t *testing.T, _ owned, db *sett.DB, end func()) {
		run(t, db, endless+"INSERT INTO zsets SELECT 'q', i, 0 FROM n LIMIT 200")
		ctx, stop := context.WithCancel(t.Context())
		var handled sync.Map
		working := inBackground(func() error {
			return db.Queue("q").Work(ctx, 4, 200*time.Millisecond, func(_ context.Context, claim sett.Claim) error {
				handled.Store(claim.Job, true)
				return nil
			})
		})
		eventually(t, "the work has begun", func() bool { _, ok := handled.Load("1"); return ok })
		end()
		eventually(t, "the queue is empty", func() bool { return errors.Is(db.QueryRow(ctx, "ZRANGE q 0 0").Err(), sett.ErrNoRows) })
		stop()
		check(t, working())
		for job := range 200 {
			if _, ok := handled.Load(fmt.Sprint(job + 1)); !ok {
				t.Errorf("job %d was lost", job+1)
			}
		}
	})
}

func TestAFeedThatIsMadeAgainIsNoticedAfterATakeover(t *testing.T) {
	o, db := attached(t)
	run(t, db, "CREATE CHANGEFEED f ON t; INSERT INTO t VALUES (1)")
	for change, err := range db.Changes(t.Context(), "f") {
		if change.Seq != 1 {
			wantError(t, err, "has been dropped")
			break
		}
		o.Kill()
		run(t, db, "DROP CHANGEFEED f; INSERT INTO t VALUES (2); CREATE CHANGEFEED f ON t; INSERT INTO t VALUES (3), (4)")
	}
}

func TestWhatIsUnderWayWhenTheOwnerDies(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name, before, fatal string
		want                error
	}{
		{"a read is sent again", "", "SELECT die()", nil},
		{"a lone write is in doubt", "", "INSERT INTO t VALUES (die())", sett.ErrCommitUnknown},
		{"a script is in doubt", "", "SELECT die(); INSERT INTO t VALUES (1)", sett.ErrCommitUnknown},
		{"a write in a transaction is undone", "BEGIN", "INSERT INTO t VALUES (die())", sett.ErrSessionLost},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			var ran atomic.Int32
			db := open(t, ownedWith(t, "").dir+"?attach=on", sett.WithFunction("die", func() int32 { return ran.Add(1) }))
			conn := connect(t, db)
			run(t, conn, test.before)
			wantIs(t, try(t, conn, test.fatal), test.want)
			if wantRow(t, db, "SELECT count(*) FROM t", "0"); ran.Load() == 1 != (test.want == nil) {
				t.Errorf("the new owner ran it %d times", ran.Load())
			}
		})
	}
}

// The commit cascades to the rows of a dropped table's children, and so reaches their trigger.
func TestACommitWithoutAnAnswerIsInDoubt(t *testing.T) {
	_, db := attached(t)
	run(t, db, `CREATE TABLE parent (id INTEGER PRIMARY KEY); CREATE TABLE child (id REFERENCES parent ON DELETE CASCADE);
		INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);
		CREATE TRIGGER fatal AFTER DELETE ON child BEGIN SELECT die(); END`)
	err := db.Update(t.Context(), func(tx *sett.Tx) error {
		run(t, tx, "DROP TABLE parent")
		return nil
	})
	wantIs(t, err, sett.ErrCommitUnknown)
	wantRow(t, db, "SELECT count(*) FROM parent", "1")
}

func TestACleanHandoverFailsNoStatementAndRepeatsNone(t *testing.T) {
	t.Parallel()
	o := ownedWith(t, "")
	dsn, other := o.dir+"?attach=on", ownertest.Start(t)
	check(t, other.Open(dsn))
	db := open(t, dsn)
	popping := inBackground(func() error { return db.QueryRow(t.Context(), "BZPOPMIN s 0").Err() })
	var acknowledged atomic.Int64
	var stop atomic.Bool
	var writers sync.WaitGroup
	for _, write := range []func() error{
		func() error { return try(t, db, "INSERT INTO t VALUES (1)") },
		func() error { return db.QueryRow(t.Context(), "INSERT INTO t VALUES (1) RETURNING x").Err() },
		func() error { return other.Exec(dsn, "INSERT INTO t VALUES (1)") },
	} {
		writers.Go(func() {
			for !stop.Load() {
				if err := write(); err != nil {
					t.Error(err)
				}
				acknowledged.Add(1)
			}
		})
	}
	eventually(t, "the writers are at work", func() bool { return acknowledged.Load() > 20 })
	check(t, o.Close(o.dsn))
	before := acknowledged.Load()
	eventually(t, "they work again", func() bool { return acknowledged.Load() > before+20 })
	stop.Store(true)
	writers.Wait()
	wantRow(t, db, "SELECT count(*) FROM t", fmt.Sprint(acknowledged.Load()))
	run(t, db, "ZADD s 1 a")
	check(t, popping())
}

func TestATakeoverMakesNoDatabaseWhereOneWasRemoved(t *testing.T) {
	o, db := attached(t)
	check(t, os.RemoveAll(o.dir))
	o.Kill()
	wantError(t, try(t, db, "SELECT 1"), "no database is there")
	_, err := os.Stat(o.dir)
	wantIs(t, err, fs.ErrNotExist)
}
