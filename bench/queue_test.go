package bench

import (
	"context"
	"database/sql"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
	"github.com/riverqueue/river/rivermigrate"
	"maragu.dev/goqite"

	"github.com/settdb/sett"
)

var (
	queuedJobs  = flag.Int("jobs", 20_000, "the jobs in each round of BenchmarkWorkers")
	queueRounds = flag.Int("job-rounds", 3, "the rounds of BenchmarkWorkers")
)

const queueWorkers = 8

// A mailing counts how often each of its jobs has been handled. A job's payload is its number and an address.
type mailing struct {
	handled []atomic.Int32
	left    atomic.Int64
	done    chan struct{} // is closed at the last job
}

func newMailing(jobs int) *mailing {
	m := &mailing{handled: make([]atomic.Int32, jobs), done: make(chan struct{})}
	m.left.Store(int64(jobs))
	return m
}

func mailPayload(n int) string { return fmt.Sprintf("%d customer-%[1]d@example.com", n) }

func (m *mailing) handle(payload string) {
	number, _, _ := strings.Cut(payload, " ")
	m.handled[must(strconv.Atoi(number))].Add(1)
	if m.left.Add(-1) == 0 {
		close(m.done)
	}
}

// BenchmarkWorkers has eight workers with an empty handler drain a full queue. The time runs until the last job's
// completion is on the disk, and each library syncs every commit. They take turns, and the median round counts.
func BenchmarkWorkers(b *testing.B) {
	figures := map[string]float64{}
	rates := map[string][]float64{}
	for range *queueRounds {
		for name, drain := range map[string]func(*testing.B, *mailing) (seconds float64){"sett": drainSett, "goqite": drainGoqite, "river": drainRiver} {
			m := newMailing(*queuedJobs)
			rates[name] = append(rates[name], float64(*queuedJobs)/drain(b, m))
			for n := range m.handled {
				if times := m.handled[n].Load(); times != 1 {
					b.Fatalf("%s handled job %d %d times", name, n, times)
				}
			}
		}
	}
	for name, rates := range rates {
		slices.Sort(rates)
		figures[name+"-jobs/s"] = rates[len(rates)/2]
	}
	for _, peer := range []string{"goqite", "river"} {
		figures["sett:"+peer] = figures["sett-jobs/s"] / figures[peer+"-jobs/s"]
	}
	report(b, figures)
}

func drainSett(b *testing.B, m *mailing) float64 {
	db := must(sett.Open(b.TempDir()))
	defer func() { check(db.Close()) }()
	check(db.Queue("mail").SetPolicy(b.Context(), sett.Policy{MaxAttempts: 3}))
	check(db.Update(b.Context(), func(tx *sett.Tx) error {
		for n := range m.handled {
			check(tx.Queue("mail").PutPayload(b.Context(), strconv.Itoa(n), []byte(mailPayload(n)), time.Now()))
		}
		return nil
	}))
	ctx, stop := context.WithCancel(b.Context())
	go func() {
		<-m.done
		stop()
	}()
	seconds := secondsOf(func() {
		check(db.Queue("mail").Work(ctx, queueWorkers, time.Minute, func(_ context.Context, claim sett.Claim) error {
			m.handle(string(claim.Payload()))
			return nil
		}))
	})
	var left int
	if check(db.QueryRow(b.Context(), "SELECT count(*) FROM zsets").Scan(&left)); left > 0 {
		b.Fatalf("%d jobs are left", left)
	}
	return seconds
}

// openDurableSQLite has the one connection that both libraries advise, and mattn's cache of prepared statements.
func openDurableSQLite(b *testing.B) *sql.DB {
	db := must(sql.Open("sqlite3", filepath.Join(b.TempDir(), "db")+"?_journal=WAL&_sync=FULL&_txlock=immediate&_cache_size=-262144&_stmt_cache_size=64"))
	db.SetMaxOpenConns(1)
	must(db.Exec("PRAGMA mmap_size = 1073741824; PRAGMA temp_store = MEMORY"))
	return db
}

// drainGoqite calls Receive and Delete itself, which spares goqite the polling and the encoding of its job runner.
func drainGoqite(b *testing.B, m *mailing) float64 {
	ctx, db := b.Context(), openDurableSQLite(b)
	defer func() { check(db.Close()) }()
	module := strings.TrimSpace(string(must(exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite").Output())))
	must(db.Exec(string(must(os.ReadFile(filepath.Join(module, "schema_sqlite.sql"))))))
	queue := goqite.New(goqite.NewOpts{DB: db, Name: "mail", MaxReceive: 3, Timeout: time.Minute})
	tx := must(db.Begin())
	for n := range m.handled {
		check(queue.SendTx(ctx, tx, goqite.Message{Body: []byte(mailPayload(n))}))
	}
	check(tx.Commit())
	return secondsOf(func() {
		var workers sync.WaitGroup
		for range queueWorkers {
			workers.Go(func() {
				for message := must(queue.Receive(ctx)); message != nil; message = must(queue.Receive(ctx)) {
					m.handle(string(message.Body))
					check(queue.Delete(ctx, message.ID))
				}
			})
		}
		workers.Wait()
	})
}

type riverMail struct {
	Payload string `json:"payload"`
}

func (riverMail) Kind() string { return "mail" }

// drainRiver fetches as often as River allows.
func drainRiver(b *testing.B, m *mailing) float64 {
	ctx, db, quiet := b.Context(), openDurableSQLite(b), slog.New(slog.DiscardHandler)
	defer func() { check(db.Close()) }()
	must(must(rivermigrate.New(riversqlite.New(db), &rivermigrate.Config{Logger: quiet})).Migrate(ctx, rivermigrate.DirectionUp, nil))
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(_ context.Context, job *river.Job[riverMail]) error {
		m.handle(job.Args.Payload)
		return nil
	}))
	client := must(river.NewClient(riversqlite.New(db), &river.Config{
		Workers: workers, Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: queueWorkers}}, MaxAttempts: 3,
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: river.FetchPollIntervalMin, Logger: quiet,
	}))
	var jobs []river.InsertManyParams
	for n := range m.handled {
		jobs = append(jobs, river.InsertManyParams{Args: riverMail{mailPayload(n)}})
	}
	for batch := range slices.Chunk(jobs, 1000) {
		must(client.InsertMany(ctx, batch))
	}
	check(client.Start(ctx))
	seconds := secondsOf(func() {
		<-m.done
		check(client.Stop(ctx)) // which writes the completions that wait for a batch
	})
	var left int
	if check(db.QueryRow("SELECT count(*) FROM river_job WHERE state <> 'completed'").Scan(&left)); left > 0 {
		b.Fatalf("%d jobs are left", left)
	}
	return seconds
}
