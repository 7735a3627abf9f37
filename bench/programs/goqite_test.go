package programs

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"maragu.dev/goqite"
	"maragu.dev/goqite/jobs"
)

// newGoqite makes a queue from the schema in goqite's module, which has no function that runs it.
func newGoqite(t *testing.T, db *sql.DB) *goqite.Queue {
	t.Helper()
	dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "maragu.dev/goqite").Output()
	check(t, err)
	schema, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), "schema_sqlite.sql"))
	check(t, err)
	_, err = db.Exec(string(schema))
	check(t, err)
	return goqite.New(goqite.NewOpts{DB: db, Name: "jobs", MaxReceive: 2, Timeout: time.Hour})
}

func TestGoqiteRunsEachJobOnce(t *testing.T) {
	onEachDriver(t, func(ctx context.Context, t *testing.T, db *sql.DB) {
		const senders, runners, each = 4, 3, 50
		queue := newGoqite(t, db)
		_, err := db.Exec("CREATE TABLE ran (job INTEGER)")
		check(t, err)

		log := &goqiteLog{T: t}
		var running sync.WaitGroup
		defer running.Wait()
		untilDone, stop := context.WithCancel(ctx)
		defer stop()
		for range runners {
			runner := jobs.NewRunner(jobs.NewRunnerOpts{Queue: queue, Limit: 4, PollInterval: 5 * time.Millisecond, Extend: time.Hour, Log: log})
			runner.Register("note", func(ctx context.Context, job []byte) error {
				_, err := db.ExecContext(ctx, "INSERT INTO ran VALUES (?)", string(job))
				return err
			})
			running.Go(func() { runner.Start(untilDone) })
		}
		var sending sync.WaitGroup
		for sender := range senders {
			sending.Go(func() {
				for i := range each {
					if _, err := jobs.Create(ctx, queue, "note", goqite.Message{Body: []byte(strconv.Itoa(sender*each + i))}); err != nil {
						t.Error(err)
					}
				}
			})
		}
		sending.Wait()
		for left := int64(senders * each); left > log.lateDeletions.Load(); time.Sleep(20 * time.Millisecond) {
			check(t, db.QueryRowContext(ctx, "SELECT count(*) FROM goqite").Scan(&left))
		}
		wantText(t, db, "SELECT count(*) || ' ' || count(DISTINCT job) FROM ran", fmt.Sprint(senders*each, senders*each))
	})
}

// goqiteLog fails the test at an error, which goqite would only log.
type goqiteLog struct {
	*testing.T
	// lateDeletions counts the jobs that goqite failed to delete within the second that it allows, as on a busy machine.
	lateDeletions atomic.Int64
}

func (l *goqiteLog) Info(message string, args ...any) {
	switch {
	case strings.HasPrefix(message, "Error deleting") && strings.Contains(fmt.Sprint(args...), context.DeadlineExceeded.Error()):
		l.lateDeletions.Add(1)
	case strings.HasPrefix(message, "Error"):
		l.Error(message, args)
	}
}

func TestGoqiteOrdersAndRedelivers(t *testing.T) {
	onEachDriver(t, func(ctx context.Context, t *testing.T, db *sql.DB) {
		queue := newGoqite(t, db)
		check(t, queue.Send(ctx, goqite.Message{Body: []byte("plain")}))
		check(t, queue.Send(ctx, goqite.Message{Body: []byte("urgent"), Priority: 1}))
		check(t, queue.Send(ctx, goqite.Message{Body: []byte("later"), Priority: 2, Delay: time.Hour}))
		_, err := db.Exec("UPDATE goqite SET updated = 'long ago'") // which its trigger overrules
		check(t, err)
		wantText(t, db, "SELECT count(*) FROM goqite WHERE updated >= created AND updated LIKE '%Z'", "3")

		var received []string
		for {
			message, err := queue.Receive(ctx)
			if check(t, err); message == nil {
				break
			}
			received = append(received, string(message.Body))
			check(t, queue.Extend(ctx, message.ID, 0))
		}
		if got, want := strings.Join(received, " "), "urgent urgent plain plain"; got != want {
			t.Errorf("received %s, want %s", got, want)
		}
	})
}
