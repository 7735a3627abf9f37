package route_test

import (
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/cluster/memcoord"
)

// A transaction may read a commit that is still on its way to the log. If that never arrives, the key that it took was never taken.
func TestAFailureThatRestsOnALostCommitIsNotReported(t *testing.T) {
	t.Parallel()
	const insert = "INSERT INTO t VALUES (1)"
	// Each way finds the key taken, has the commit that took it lost, and returns what its caller is told.
	ways := map[string]func(t *testing.T, n *node, lose func()) error{
		"Update": func(t *testing.T, n *node, lose func()) error {
			return n.Update(t.Context(), func(tx *sett.Tx) error {
				taken := try(t, tx, insert)
				wantError(t, taken, nil, "UNIQUE")
				lose()
				return taken
			})
		},
		"Rollback": func(t *testing.T, n *node, lose func()) error {
			pool, err := sql.Open("sett", n.dsn)
			check(t, err)
			defer pool.Close()
			tx, err := pool.Begin()
			check(t, err)
			_, err = tx.Exec(insert)
			wantError(t, err, nil, "UNIQUE")
			lose()
			return tx.Rollback()
		},
	}
	for way, fail := range ways {
		for _, asker := range askers {
			t.Run(way+" on "+asker, func(t *testing.T) {
				t.Parallel()
				c := newCluster(t, "")
				primary, replica := c.start("CREATE TABLE t (x UNIQUE)")
				n := map[string]*node{"the primary": primary, "a replica": replica}[asker]
				resume, outcome := holdUp(t, primary, insert)
				wantOnly(t, fail(t, n, func() { c.service.Depose(); resume() }), sett.ErrSessionLost)
				wantError(t, outcome(), sett.ErrSessionLost, "")
				want(t, n, "SELECT count(*) FROM t", "0")
			})
		}
	}
}

func TestALoneStatementsFailureThatRestsOnARefusedCommitIsNotReported(t *testing.T) {
	t.Parallel()
	for _, asker := range askers {
		t.Run(asker, func(t *testing.T) {
			t.Parallel()
			met := make(chan struct{})
			meet := sync.OnceFunc(func() { close(met) })
			c := newCluster(t, "etcd_budget=4MiB", sett.WithFunction("met", func(x int) int { meet(); return x }))
			primary, replica := c.start("CREATE TABLE t (x UNIQUE); CREATE TABLE large (b); PRAGMA wait_for_archive")
			n := map[string]*node{"the primary": primary, "a replica": replica}[asker]
			c.takeArchiveAway(primary, "INSERT INTO large VALUES (randomblob(4150000))")
			// This is too much for the budget, and too little to spill, which would keep the turn.
			resume, outcome := holdUp(t, primary, "INSERT INTO t VALUES (1); INSERT INTO large VALUES (randomblob(60000))")

			inserted := later(func() (sett.Result, error) { return n.Exec(t.Context(), "INSERT INTO t SELECT met(x) FROM t") })
			<-met
			resume()
			_, err := inserted()
			wantOnly(t, err, sett.ErrFull)
			wantError(t, outcome(), sett.ErrFull, "budget")
			want(t, n, "SELECT count(*) FROM t", "0")
		})
	}
}

func TestATransactionOverTheBudgetIsToldSoOnce(t *testing.T) {
	t.Parallel()
	primary := newCluster(t, "etcd_budget=4MiB").join()
	exec(t, primary, "CREATE TABLE t (x)")
	err := primary.Update(t.Context(), func(tx *sett.Tx) error {
		return try(t, tx, "INSERT INTO t SELECT randomblob(100000) FROM "+rowsUpTo(100))
	})
	if wantError(t, err, sett.ErrFull, "budget"); strings.Count(err.Error(), "budget") != 1 {
		t.Errorf("got %q", err)
	}
	want(t, primary, "SELECT count(*) FROM t", "0")
}

var askers = []string{"the primary", "a replica"}

// holdUp commits a script in the background, and returns once that is on its way to the log. It stays there until resume is called.
func holdUp(t *testing.T, primary *node, script string) (resume func(), outcome func() error) {
	sent, resumed := make(chan struct{}, 1), make(chan struct{})
	resume = sync.OnceFunc(func() {
		primary.link.Intercept(nil)
		close(resumed)
	})
	t.Cleanup(resume)
	primary.link.Intercept(func(step memcoord.Step) {
		if step.Call == "Append" && !step.Answered {
			sent <- struct{}{}
			<-resumed
		}
	})
	ended := make(chan error, 1)
	go func() { ended <- primary.Update(t.Context(), func(tx *sett.Tx) error { return try(t, tx, script) }) }()
	<-sent
	return resume, func() error { return <-ended }
}

func wantOnly(t *testing.T, err, target error) {
	t.Helper()
	if _, told := errors.AsType[*sett.ConstraintError](err); told || !errors.Is(err, target) {
		t.Errorf("got %v, want only %v", err, target)
	}
}
