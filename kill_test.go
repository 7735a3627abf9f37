package sett_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	process "os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// A victim is one step of what a child process does until it is killed. It prints the number that it returns.
var victims = map[string]func(ctx context.Context, db *sett.DB, r *rand.Rand) (int, error){
	"log": func(ctx context.Context, db *sett.DB, _ *rand.Rand) (id int, err error) {
		err = db.QueryRow(ctx, "INSERT INTO log (tag) VALUES (random()), (random()) RETURNING id").Scan(&id)
		return id, err
	},
	"outbox": func(ctx context.Context, db *sett.DB, r *rand.Rand) (int, error) {
		_, err := db.Exec(ctx, `BEGIN;
			REPLACE INTO t VALUES (?1, ?2, ?3, 'kept');
			SAVEPOINT s; UPDATE t SET note = 'undone' WHERE id % 7 = ?1 % 7; ROLLBACK TO s;
			UPDATE t SET id = id + 1000, score = score + 1 WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM t WHERE id = ?1 + 1000);
			DELETE FROM t WHERE id % 1000 = ?1;
			COMMIT; BEGIN; UPDATE t SET note = 'undone', score = 0 WHERE id < 20; ROLLBACK`,
			r.IntN(200), r.IntN(50), awkward[r.IntN(len(awkward))], r.IntN(7), r.IntN(200), r.IntN(600))
		return 0, err
	},
	"build": func(ctx context.Context, db *sett.DB, r *rand.Rand) (int, error) {
		_, err := db.Exec(ctx, fmt.Sprintf("CREATE INDEX x%d ON t (score); DROP INDEX x%[1]d", r.Uint32()))
		return 0, err
	},
}

const victimVariable = "SETT_TEST_VICTIM"

// TestMain turns the test binary into a victim with four goroutines, if it is started as one.
func TestMain(m *testing.M) {
	words := strings.SplitN(os.Getenv(victimVariable), " ", 3)
	if len(words) < 3 {
		os.Exit(m.Run())
	}
	db := must(sett.Open(words[2]))
	for worker := range 4 {
		go func() {
			for r := rand.New(rand.NewPCG(uint64(must(strconv.Atoi(words[1]))), uint64(worker))); ; {
				fmt.Println(must(victims[words[0]](context.Background(), db, r)))
			}
		}()
	}
	select {}
}

// kill runs a victim, kills it a random moment after its first step, and returns all that it printed.
func kill(t *testing.T, victim, dsn string, seed int) (printed []int) {
	t.Helper()
	child := process.CommandContext(t.Context(), os.Args[0])
	child.Env, child.Stderr = append(os.Environ(), fmt.Sprint(victimVariable, "=", victim, " ", seed, " ", dsn)), os.Stderr
	output, err := child.StdoutPipe()
	if err = errors.Join(err, child.Start()); err != nil {
		t.Fatal(err)
	}
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if printed = append(printed, must(strconv.Atoi(lines.Text()))); len(printed) > 1 {
			continue
		}
		if _, err := sett.Open(dsn); !errors.Is(err, sett.ErrLocked) {
			t.Errorf("opening the victim's folder gave %v", err)
		}
		delay := time.Duration(rand.New(rand.NewPCG(uint64(seed), 0)).Int64N(int64(50 * time.Millisecond)))
		time.AfterFunc(delay, func() { _ = child.Process.Kill() }) // Wait tells how it ended
	}
	if err := child.Wait(); child.ProcessState.Exited() {
		t.Fatalf("the victim ended by itself: %v", err)
	}
	return printed
}

// between runs check on the database, which is closed before and after.
func between(t *testing.T, dir string, check func(*sett.DB)) {
	t.Helper()
	db := must(sett.Open(dir))
	defer db.Close()
	wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
	check(db)
}

func TestKilledProcessKeepsEveryAcknowledgedCommit(t *testing.T) {
	dir := t.TempDir()
	between(t, dir, func(db *sett.DB) {
		exec(t, db, "CREATE TABLE log (id INTEGER PRIMARY KEY, tag); CREATE INDEX by_tag ON log (tag)")
	})
	for seed, options := range []string{"", "?sync=off", "", "?sync=off"} {
		acknowledged := kill(t, "log", dir+options, seed)
		between(t, dir, func(db *sett.DB) {
			for _, id := range acknowledged {
				wantRows(t, db, fmt.Sprintf("SELECT count(*) FROM log WHERE id IN (%d, %d)", id, id+1), []any{2})
			}
			wantRows(t, db, "SELECT count(*) % 2, max(id) - count(*) FROM log", []any{0, 0})
		})
	}
}

func TestKilledAsyncIndexConvergesAndTheFeedRebuildsTheTable(t *testing.T) {
	kills := 100
	if testing.Short() {
		kills = 3
	}
	dir := t.TempDir()
	between(t, dir, func(db *sett.DB) {
		exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, score INTEGER, odd, note TEXT);
			CREATE INDEX lagging ON t (score, odd) ASYNC; CREATE INDEX current ON t (score, odd); CREATE CHANGEFEED changes ON t`)
	})
	copied := replica{}
	for seed := range kills {
		kill(t, "outbox", dir+[]string{"", "?sync=off"}[seed%2], seed)
		between(t, dir, func(db *sett.DB) {
			exec(t, db, "WAIT FOR INDEX lagging")
			want := query(t, db, "SELECT * FROM t INDEXED BY current")
			if diff := cmp.Diff(want, query(t, db, "SELECT * FROM t INDEXED BY lagging")); diff != "" {
				t.Fatalf("kill %d: the indexes differ:\n%s", seed, diff)
			}
			wantRows(t, db, "SELECT entries, lag FROM sett_indexes WHERE name = 'lagging'", []any{len(want), 0})
			wantRows(t, db, "SELECT count(*) FROM changes WHERE new ->> 'note' = 'undone'", []any{0})
			copied.catchUp(t, db, "changes", "id", "score", "odd", "note")
			copied.compare(t, want)
		})
	}
	if copied.seq < int64(kills) || len(copied.rows) == 0 {
		t.Errorf("the victims made only %d changes", copied.seq)
	}
}

func TestKilledBuildLeavesNothingBehind(t *testing.T) {
	dir := t.TempDir()
	between(t, dir, func(db *sett.DB) {
		exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, score);"+series+"INSERT INTO t SELECT i, i * 7 % 100 FROM n", 4000)
	})
	for seed := range 4 {
		kill(t, "build", dir+"?sync=off", seed)
		between(t, dir, func(db *sett.DB) { waitForNoStrayKeys(t, db) })
	}
}
