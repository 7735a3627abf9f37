package systest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/repl"
)

var errBounced = errors.New("bounced")

func (c queueCase) putPayload(job, payload string) {
	c.Helper()
	zcheck(c, c.PutPayload(c.ctx, job, []byte(payload), time.Now()))
}

// takeAttempt waits as long as it must.
func (c queueCase) takeAttempt(attempt int, payload string) sett.Claim {
	c.Helper()
	claim, err := c.Claim(c.ctx, time.Second)
	if zcheck(c, err); claim.Attempt != attempt || string(claim.Payload()) != payload {
		c.Fatalf("claimed attempt %d with %q, want attempt %d with %q", claim.Attempt, claim.Payload(), attempt, payload)
	}
	return claim
}

func (c queueCase) wantEmpty() {
	c.Helper()
	wantRows(c, c.db, "SELECT key, member FROM zsets UNION ALL SELECT queue, job FROM sqlite_jobs")
	wantRows(c, c.db, "PRAGMA integrity_check", []any{"ok"})
}

func TestAJobKeepsItsPayloadAndCountsItsAttempts(t *testing.T) {
	queueTest(t, func(c queueCase) {
		const payload = "\x00\xff not text"
		c.putPayload("job", payload)
		c.takeAttempt(1, payload)
		zcheck(c, c.PutBack(c.ctx, c.takeAttempt(2, payload), time.Now()))
		failed := c.takeAttempt(2, payload)
		zcheck(c, c.Nack(c.ctx, failed, errBounced))
		zwantErr(c, c.Nack(c.ctx, failed, errors.New("late")), sett.ErrClaimLost)
		wantRows(c, c.db, "SELECT * FROM sqlite_jobs", []any{"q", "job", []byte(payload), 2, "bounced"})
		for attempt := 3; attempt < 80; attempt++ { // past where the doubling would overflow
			zcheck(c, c.Nack(c.ctx, c.takeAttempt(attempt, payload), errBounced))
		}
		c.put("job", 0)
		c.takeAttempt(1, payload)
		c.putPayload("job", "")
		claim := c.takeAttempt(1, "")
		if held := map[sett.Claim]bool{claim: true}; !held[claim] || held[failed] {
			c.Error("claims do not compare")
		}
		c.finish(claim)
		c.wantEmpty()
	})
}

func TestBackoffDoublesUpToItsLimitWithJitter(t *testing.T) {
	queueTest(t, func(c queueCase) {
		const jobs = 60
		policy := sett.Policy{Backoff: time.Minute, MaxBackoff: 5 * time.Minute}
		zcheck(c, c.SetPolicy(c.ctx, policy))
		if got := must(c.Policy(c.ctx)); got != policy {
			c.Errorf("the policy is %+v", got)
		}
		exec(c, c.db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, 0 FROM series", 0, jobs)
		for i, seconds := range []float64{60, 120, 240, 300, 300} {
			for range jobs {
				zcheck(c, c.Nack(c.ctx, c.takeAttempt(i+1, ""), errBounced))
			}
			var least, most float64
			zcheck(c, c.db.QueryRow(c.ctx, "SELECT min(score) - ?1, max(score) - ?1 FROM zsets", time.Now().Unix()).Scan(&least, &most))
			if least < seconds/2-0.001 || most > seconds || most-least < seconds/4 {
				c.Errorf("after attempt %d the jobs wait from %v to %v seconds, want a spread from %v to %v", i+1, least, most, seconds/2, seconds)
			}
			time.Sleep(time.Hour)
		}
	})
}

func TestDeadJobsAreListedRetriedAndPurged(t *testing.T) {
	queueTest(t, func(c queueCase) {
		zcheck(c, c.SetPolicy(c.ctx, sett.Policy{MaxAttempts: 1}))
		var want []sett.DeadJob
		for _, job := range []string{"c", "a", "b"} {
			time.Sleep(time.Second)
			c.putPayload(job, "for "+job)
			zcheck(c, c.Nack(c.ctx, c.takeAttempt(1, "for "+job), errBounced))
			want = append(want, sett.DeadJob{Job: job, Payload: []byte("for " + job), Attempts: 1, Error: "bounced", Died: time.Now()})
		}
		c.wantEmpty()
		for limit, want := range map[int][]sett.DeadJob{-1: want, 2: want[:2], 0: nil} {
			if diff := cmp.Diff(want, must(c.Dead(c.ctx, limit))); diff != "" {
				c.Errorf("limit %d (-want +got):\n%s", limit, diff)
			}
		}

		c.putPayload("b", "newer")
		wantError(c, c.Retry(c.ctx, "b", time.Now()), "a newer job of that name")
		c.finish(c.takeAttempt(1, "newer"))
		zcheck(c, c.Retry(c.ctx, "b", time.Now()))
		zwantErr(c, c.Retry(c.ctx, "b", time.Now()), sett.ErrNoRows)
		c.finish(c.takeAttempt(1, "for b"))

		if others, ours := must(c.db.Queue("other").Purge(c.ctx, time.Now())), must(c.Purge(c.ctx, want[0].Died)); others != 0 || ours != 1 {
			c.Errorf("purged %d of another queue and %d of this one, want 0 and 1", others, ours)
		}
		wantRows(c, c.db, "SELECT job FROM sqlite_dead_jobs", []any{"a"})
	})
}

func TestAJobWhoseWorkersKeepDyingIsBuried(t *testing.T) {
	queueTest(t, func(c queueCase) {
		zcheck(c, c.SetPolicy(c.ctx, sett.Policy{MaxAttempts: 2}))
		c.putPayload("poison", "p")
		c.put("next", time.Minute)
		c.takeAttempt(1, "p")
		last := c.takeAttempt(2, "p")
		c.finish(c.take("next", 59*time.Second))
		c.wantLost(last)
		wantRows(c, c.db, "SELECT job, payload, attempts, error LIKE 'the lease ended%' FROM sqlite_dead_jobs", []any{"poison", []byte("p"), 2, 1})
		c.wantEmpty()
	})
}

func TestAStricterPolicyBuriesAJobWithItsOwnError(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		zcheck(c, c.Nack(c.ctx, c.takeAttempt(1, ""), errors.New(strings.Repeat("é", 1<<20))))
		exec(c, c.db, `INSERT INTO sqlite_queues (queue, max_attempts) VALUES ('q', 1); CREATE CHANGEFEED deaths ON sqlite_dead_jobs;
			CREATE TABLE alerts (job); CREATE TRIGGER alert AFTER INSERT ON sqlite_dead_jobs BEGIN INSERT INTO alerts VALUES (new.job); END`)
		time.Sleep(time.Second)
		zcheck(c, c.db.Update(c.ctx, func(tx *sett.Tx) error {
			zwantErr(c, zerr(tx.Queue("q").Claim(c.ctx, time.Second)), sett.ErrNoRows)
			return nil
		}))
		wantRows(c, c.db, "SELECT job, error FROM sqlite_dead_jobs", []any{"job", strings.Repeat("é", 4<<10)})
		wantRows(c, c.db, "SELECT job, new ->> 'job' FROM alerts, deaths", []any{"job", "job"})
		c.wantEmpty()
	})
}

func TestAQueueRefusesBadInputAndKeepsItsJob(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.put("job", 0)
		wantError(c, zerr(c.Claim(c.ctx, -time.Second)), "lease must be longer than zero", "-1s")
		claim := c.takeAttempt(1, "")
		wantError(c, c.Nack(c.ctx, claim, nil), "needs an error")
		for want, policy := range map[string]sett.Policy{
			"MaxAttempts must not be negative":          {MaxAttempts: -1},
			"back-off must not be negative, but is -1s": {Backoff: -time.Second},
			"back-off must not be negative, but is -2s": {MaxBackoff: -2 * time.Second},
			"less than the Backoff":                     {Backoff: 2, MaxBackoff: 1},
		} {
			wantError(c, c.SetPolicy(c.ctx, policy), want)
		}
		for statement, want := range map[string]string{
			"INSERT INTO sqlite_queues (queue, backoff) VALUES ('q', -1)":      "backoff >= 0",
			"CREATE TRIGGER g AFTER DELETE ON sqlite_jobs BEGIN SELECT 1; END": "system table",
			"CREATE CHANGEFEED f ON sqlite_jobs":                               "built in",
			"CREATE INDEX i ON sqlite_jobs (attempts)":                         "built in",
			"DROP TABLE sqlite_dead_jobs":                                      "built in",
		} {
			wantError(c, zerr(c.db.Exec(c.ctx, statement)), want)
		}
		wantRows(c, c.db, "SELECT * FROM sqlite_queues")

		zcheck(c, c.SetPolicy(c.ctx, sett.Policy{Backoff: math.MaxInt64}))
		zcheck(c, c.Nack(c.ctx, claim, errBounced))
		wantRows(c, c.db, "SELECT member FROM zsets WHERE score > unixepoch('2100-01-01')", []any{"job"})
	})
}

func TestAJobThatIsRemovedLeavesNothingBehind(t *testing.T) {
	for _, removal := range []string{
		"DELETE FROM zsets WHERE key = 'q'",
		"DELETE FROM zsets",
		"PRAGMA foreign_keys = off; ZREMRANGEBYRANK q 0 -1",
		"ZPOPMIN q 39; ZPOPMAX q",
		"ZREM q 0 1 2; ZREMRANGEBYSCORE q -inf +inf",
		"ZUNIONSTORE q 1 empty",
		"DEL q",
		"RENAME plain q; RENAME q plain",
		"EXPIRE q 0; PRAGMA remove_expired",
		"CREATE TEMP VIEW v AS SELECT 1; CREATE TEMP TRIGGER g INSTEAD OF DELETE ON v BEGIN DELETE FROM zsets WHERE key = 'q'; END; DELETE FROM v",
	} {
		queueTest(t, func(c queueCase) {
			c.Log(removal)
			// The set before the queue is long enough for a statement to stop looking up each member.
			exec(c, c.db, rankedSeries+"INSERT INTO zsets SELECT 'plain', n, n FROM series", 0, 40)
			for job := range 40 {
				if c.putPayload(fmt.Sprint(job), "p"); job%2 == 0 {
					c.takeAttempt(1, "p")
				}
			}
			exec(c, c.db, removal)
			wantRows(c, c.db, "SELECT key FROM zsets WHERE key <> 'plain' UNION ALL SELECT job FROM sqlite_jobs")
		})
	}
}

func TestANewJobInheritsNothingFromAQueueThatExpiredAndIsNotYetRemoved(t *testing.T) {
	clock := heldClock()
	db := openWithClock(t, ":memory:", clock)
	c := queueCase{t, db.Queue("q"), t.Context(), db}
	exec(t, db, rankedSeries+"INSERT INTO zsets SELECT 'q', n, 1e12 FROM series", 0, 300)
	c.putPayload("job", "p")
	old := c.takeAttempt(1, "p")
	exec(t, db, "EXPIRE q 10")
	clock.Advance(time.Minute)
	c.wantLost(old)
	c.put("job", 0)
	c.finish(c.takeAttempt(1, ""))
	c.wantEmpty()
}

func TestAJobThatSQLMovesTakesItsPayloadAlong(t *testing.T) {
	queueTest(t, func(c queueCase) {
		c.putPayload("job", "p")
		claim := c.takeAttempt(1, "p")
		exec(c, c.db, "UPDATE zsets SET key = 'other', member = 'renamed' WHERE key = 'q'")
		c.wantLost(claim)
		c.Queue = c.db.Queue("other")
		c.finish(c.takeAttempt(2, "p"))
		c.wantEmpty()
	})
}

func TestPlainClaimsLeaveFormat1(t *testing.T) {
	ownertest.InProcessOnly(t, "it opens the store itself")
	dir := t.TempDir()
	db := openDB(t, dir)
	c := queueCase{t, db.Queue("q"), t.Context(), db}
	exec(t, db, "CREATE TABLE t (a)")
	c.put("job", 0)
	c.takeAttempt(1, "")
	zcheck(t, db.Close())
	if format := storedFormat(t, dir); format != 1 {
		t.Errorf("the format is %d", format)
	}
}

func TestJobsAndReceiptsOfRelease1GoOnWorking(t *testing.T) {
	for name, finish := range map[string]func(queueCase){
		"removed": func(c queueCase) { exec(c, c.db, "ZREM mail claimed") },
		"buried": func(c queueCase) {
			zcheck(c, c.SetPolicy(c.ctx, sett.Policy{MaxAttempts: 1}))
			zcheck(c, c.Nack(c.ctx, c.takeAttempt(1, ""), errBounced))
			wantRows(c, c.db, "SELECT queue, job, error FROM sqlite_dead_jobs", []any{"mail", "claimed", "bounced"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := openDB(t, unzip(t, "testdata/format1/plain.zip"))
			const stored = "SELECT count(*) FROM zsets WHERE key LIKE '%mail'"
			wantRows(t, db, stored, []any{2})
			finish(queueCase{t, db.Queue("mail"), t.Context(), db})
			wantRows(t, db, stored, []any{0})
		})
	}
}

func TestQueuesSurviveABackupAndADump(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	db := openDB(t, dir)
	c := queueCase{t, db.Queue("q"), ctx, db}
	zcheck(t, c.SetPolicy(ctx, sett.Policy{MaxAttempts: 1, Backoff: time.Millisecond}))
	c.putPayload("dead", "\x00d")
	zcheck(t, c.Nack(ctx, c.takeAttempt(1, "\x00d"), errBounced))
	c.putPayload("held", "\xffh")
	held := must(c.Claim(ctx, time.Hour))

	var backup, dump bytes.Buffer
	fromBackup, fromDump := t.TempDir(), t.TempDir()
	zcheck(t, db.Backup(ctx, &backup))
	zcheck(t, sett.Restore(ctx, fromBackup, &backup))
	zcheck(t, repl.Run(ctx, repl.Options{Database: dir, Scripts: []string{".dump"}, Stdout: &dump, Stderr: t.Output()}))
	exec(t, openDB(t, fromDump), dump.String())
	for _, restored := range []string{fromBackup, fromDump} {
		db := openDB(t, restored)
		wantRows(t, db, "SELECT * FROM sqlite_queues", []any{"q", 1, 0.001, 0.0})
		wantRows(t, db, "SELECT * FROM sqlite_jobs", []any{"q", "held", []byte("\xffh"), 1, nil})
		zcheck(t, db.Queue("q").Nack(ctx, held, errors.New("later")))
		wantRows(t, db, "SELECT job, payload, attempts, error FROM sqlite_dead_jobs ORDER BY died",
			[]any{"dead", []byte("\x00d"), 1, "bounced"}, []any{"held", []byte("\xffh"), 1, "later"})
	}
}

func TestNoForeignKeyRefersToTheRowsThatGoWithTheirJobs(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (a)")
	for _, definition := range []string{
		"CREATE TABLE notes (queue, job, FOREIGN KEY (queue, job) REFERENCES sqlite_jobs ON DELETE CASCADE)",
		"ALTER TABLE t ADD job REFERENCES SQLITE_JOBS (job)",
	} {
		if _, err := db.Exec(t.Context(), definition); err == nil || !strings.Contains(err.Error(), "refer to the job itself") {
			t.Errorf("%s: %v", definition, err)
		}
	}
	wantRows(t, db, "SELECT sql FROM sqlite_schema", []any{"CREATE TABLE t (a)"})
}

func TestAJobThatIsPutInItsPlaceAgainIsNoChangeToAFeed(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE CHANGEFEED moves ON zsets")
	for _, due := range []int64{1, 1, 2, 2} {
		succeed(t, db.Queue("q").Put(t.Context(), "job", time.Unix(due, 0)))
	}
	wantRows(t, db, "SELECT op, new ->> 'score' FROM moves", []any{"insert", 1.0}, []any{"update", 2.0})
}
