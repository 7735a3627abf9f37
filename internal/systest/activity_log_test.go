package systest

import (
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

type logRecord struct {
	Msg, SQL                   string
	FirstSQL                   string `json:"first_sql"`
	Duration, Waiting, Working time.Duration
	Open, Failed               bool
	Session                    int64
	HolderSession              int64  `json:"holder_session"`
	HolderProcess              int    `json:"holder_process"`
	HolderSQL                  string `json:"holder_sql"`
}

// openWithRecords also returns a function that waits for a record, and gives each only once.
func openWithRecords(t *testing.T, dsn string) (*sett.DB, func(msg, sql string) logRecord) {
	lines := make(logLines, 10_000)
	db := must(sett.Open(ownertest.Elsewhere(t, dsn), sett.WithLogger(slog.New(slog.NewJSONHandler(lines, nil)))))
	t.Cleanup(func() { db.Close() })
	var seen []logRecord
	return db, func(msg, sql string) logRecord {
		t.Helper()
		for i := 0; ; i++ {
			if i == len(seen) {
				select {
				case line := <-lines:
					if seen = append(seen, logRecord{}); json.Unmarshal([]byte(line), &seen[i]) != nil {
						t.Fatalf("cannot read %s", line)
					}
				case <-time.After(time.Minute):
					t.Fatalf("%s was not logged for %s: %+v", msg, sql, seen)
				}
			}
			if r := seen[i]; r.Msg == msg && r.SQL == sql {
				seen[i].Msg = ""
				return r
			}
		}
	}
}

func TestSlowLogNamesTheTransactionThatHeldTheTurn(t *testing.T) {
	const first, last, victim, held = "INSERT INTO t VALUES (?)", "UPDATE t SET x = 2", "DELETE FROM t", 50 * time.Millisecond
	db, await := openWithRecords(t, ":memory:?slow=20ms&busy_timeout=1m")
	holder, quick := openConn(t, db), openConn(t, db)
	number := sessionOf(t, holder)
	exec(t, holder, "CREATE TABLE t (x); BEGIN;"+first+";"+last, "secret")
	// The victim gets the turn from another, who is not the one to blame.
	between := execInBackground(t, quick, "SAVEPOINT s; RELEASE s")
	awaitSession(t, db, "turn = 'waits'")
	written := execInBackground(t, db, victim)
	awaitSession(t, db, "statement = ? AND turn_age > ?", victim, held.Seconds())
	exec(t, holder, "COMMIT")
	if err := errors.Join(<-between, <-written); err != nil {
		t.Fatal(err)
	}

	if r := await("slow statement", victim); r.Waiting < held || r.Working <= 0 || r.Waiting+r.Working != r.Duration ||
		r.HolderSession != number || r.HolderProcess != os.Getpid() || r.HolderSQL != last {
		t.Errorf("the victim's record is %+v", r)
	}
	r := await("long transaction", last)
	if r.Open { // the machine is slow
		r = await("long transaction", last)
	}
	if r.FirstSQL != first || r.Duration < held || r.Session != number || r.Open {
		t.Errorf("the holder's record is %+v", r)
	}
}

func TestSlowLogNamesATransactionThatNeverEnds(t *testing.T) {
	ownertest.InProcessOnly(t, "an attached client that sits idle is rolled back")
	t.Parallel() // it waits for a second
	const forgotten, victim = "CREATE TABLE t (x)", "CREATE TABLE u (x)"
	db, await := openWithRecords(t, ":memory:?slow=10ms&busy_timeout=300ms")
	holder := openConn(t, db)
	exec(t, holder, "BEGIN;"+forgotten)
	if _, err := db.Exec(t.Context(), victim); !errors.Is(err, sett.ErrBusy) {
		t.Fatalf("got %v, want ErrBusy", err)
	}
	if r := await("slow statement", victim); !r.Failed || r.HolderSQL != forgotten {
		t.Errorf("the victim's record is %+v", r)
	}
	if r := await("long transaction", forgotten); !r.Open || r.Duration < time.Second {
		t.Errorf("the holder's record is %+v", r)
	}
}
