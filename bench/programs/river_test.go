package programs

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"github.com/riverqueue/river/rivertype"
)

// A payment is a job that adds a row to the table paid. Every tenth fails at its first attempt.
type payment struct {
	Number int `json:"number"`
}

func (payment) Kind() string { return "payment" }

type payer struct {
	river.WorkerDefaults[payment]
	db *sql.DB
}

func (*payer) NextRetry(*river.Job[payment]) time.Time { return time.Now().Add(time.Second) }

// Work completes the job in the transaction that does its work.
func (p *payer) Work(ctx context.Context, job *river.Job[payment]) error {
	if job.Args.Number%10 == 0 && job.Attempt == 1 {
		return errors.New("declined")
	}
	tx, err := p.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if _, err := tx.ExecContext(ctx, "INSERT INTO paid VALUES (?)", job.Args.Number); err != nil {
		return err
	}
	if err := river.RecordOutput(ctx, map[string]int{"receipt": job.Args.Number}); err != nil {
		return err
	}
	if _, err := river.JobCompleteTx[*riversqlite.Driver](ctx, tx, job); err != nil {
		return err
	}
	return tx.Commit()
}

// riverLog fails the test at an error of River's background work, which it would only log.
type riverLog struct {
	slog.Handler
	t *testing.T
}

func (riverLog) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelError }

func (l riverLog) Handle(ctx context.Context, record slog.Record) error {
	l.t.Fail()
	return l.Handler.Handle(ctx, record)
}

func migrateRiver(ctx context.Context, t *testing.T, db *sql.DB, direction rivermigrate.Direction, to int) {
	t.Helper()
	migrator, err := rivermigrate.New(riversqlite.New(db), &rivermigrate.Config{Logger: slog.New(slog.DiscardHandler)})
	check(t, err)
	_, err = migrator.Migrate(ctx, direction, &rivermigrate.MigrateOpts{TargetVersion: to})
	check(t, err)
}

const allMigrations, noMigrations = 0, -1

func newRiver(t *testing.T, db *sql.DB) *river.Client[*sql.Tx] {
	t.Helper()
	workers := river.NewWorkers()
	river.AddWorker(workers, &payer{db: db})
	client, err := river.NewClient(riversqlite.New(db), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: 8}},
		FetchCooldown: 5 * time.Millisecond, FetchPollInterval: 20 * time.Millisecond,
		Logger: slog.New(riverLog{slog.NewTextHandler(t.Output(), nil), t}),
	})
	check(t, err)
	return client
}

func TestRiverWorksEachJobOnce(t *testing.T) {
	onEachDriver(t, func(ctx context.Context, t *testing.T, db *sql.DB) {
		const jobs, batch = 200, 20
		migrateRiver(ctx, t, db, rivermigrate.DirectionUp, allMigrations)
		_, err := db.Exec("CREATE TABLE paid (number INTEGER)")
		check(t, err)
		clients := []*river.Client[*sql.Tx]{newRiver(t, db), newRiver(t, db)}
		for _, client := range clients {
			check(t, client.Start(ctx))
			defer func() { check(t, client.Stop(context.WithoutCancel(ctx))) }()
		}

		// Each client inserts every job, and River's unique index lets one of the two in.
		var inserting sync.WaitGroup
		for _, client := range clients {
			inserting.Go(func() {
				for first := 0; first < jobs; first += batch {
					var some []river.InsertManyParams
					for number := first; number < first+batch; number++ {
						some = append(some, river.InsertManyParams{Args: payment{number}, InsertOpts: &river.InsertOpts{UniqueOpts: river.UniqueOpts{ByArgs: true}}})
					}
					if _, err := client.InsertMany(ctx, some); err != nil {
						t.Error(err)
					}
				}
			})
		}
		inserting.Wait()
		await(ctx, t, db, "SELECT count(*) = 0 FROM river_job WHERE state <> 'completed'")
		await(ctx, t, db, "SELECT count(*) = 1 FROM river_leader")
		wantText(t, db, "SELECT count(*) || ' ' || count(DISTINCT number) FROM paid", fmt.Sprint(jobs, jobs))
		wantText(t, db, "SELECT count(*) FROM river_job WHERE metadata ->> '$.output.receipt' = args ->> 'number' AND typeof(args) = 'blob'", fmt.Sprint(jobs))
		wantText(t, db, "SELECT count(*) FROM river_job WHERE attempt = 2 AND errors ->> '$[0].error' = 'declined'", fmt.Sprint(jobs/10))
	})
}

func TestRiverManagesJobsAndMigratesBack(t *testing.T) {
	onEachDriver(t, func(ctx context.Context, t *testing.T, db *sql.DB) {
		migrateRiver(ctx, t, db, rivermigrate.DirectionUp, allMigrations)
		client := newRiver(t, db)
		inserted, err := client.Insert(ctx, payment{7}, &river.InsertOpts{ScheduledAt: time.Now().Add(time.Hour), Tags: []string{"rent"}})
		check(t, err)
		for _, step := range []struct {
			do   func(context.Context, int64) (*rivertype.JobRow, error)
			want rivertype.JobState
		}{
			{client.JobGet, rivertype.JobStateScheduled}, {client.JobCancel, rivertype.JobStateCancelled}, {client.JobRetry, rivertype.JobStateAvailable},
		} {
			job, err := step.do(ctx, inserted.Job.ID)
			if check(t, err); job.State != step.want {
				t.Errorf("the job is %s, want %s", job.State, step.want)
			}
		}

		// These migrations rebuild the table of jobs, and turn its JSONB into text and back.
		const beforeJSONB = 6
		migrateRiver(ctx, t, db, rivermigrate.DirectionDown, beforeJSONB)
		migrateRiver(ctx, t, db, rivermigrate.DirectionUp, allMigrations)
		listed, err := client.JobList(ctx, river.NewJobListParams().Kinds("payment"))
		if check(t, err); len(listed.Jobs) != 1 || fmt.Sprintf("%s %s", listed.Jobs[0].EncodedArgs, listed.Jobs[0].Tags) != `{"number":7} [rent]` {
			t.Errorf("the jobs are %+v", listed.Jobs)
		}
		_, err = client.JobDelete(ctx, inserted.Job.ID)
		check(t, err)
		migrateRiver(ctx, t, db, rivermigrate.DirectionDown, noMigrations)
		wantText(t, db, "SELECT count(*) FROM sqlite_master WHERE name LIKE 'river%'", "0")
	})
}
