package systest

import (
	"context"
	"errors"
	"flag"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/settdb/sett"
)

var (
	kills    = flag.Int("kills", 27, "how many processes TestKills kills, shared among its scenarios")
	killSeed = flag.Uint64("kill-seed", 1, "chooses the delays of the kills")
)

// A scenario is what a victim is doing when it is killed.
type scenario struct {
	name       string
	roles      []role
	spillBytes int
	// A victim's first worker takes up to this many steps, and then the victim lives for up to this long.
	steps  int
	within time.Duration
	// reopens closes and opens the database after each step.
	reopens bool
	// recovers also kills the processes that come to undo what the first one left.
	recovers bool
}

const smallBuffer = 8 << 10

var scenarios = []scenario{
	{name: "small", roles: []role{logging}, steps: 20, within: 30 * time.Millisecond},
	{name: "group", roles: slices.Repeat([]role{logging}, 8), steps: 5, within: 30 * time.Millisecond},
	{name: "spill", roles: []role{rewriting(200), logging}, spillBytes: smallBuffer, steps: 3, within: 80 * time.Millisecond},
	{name: "build", roles: []role{scoring, building, building}, steps: 20, within: 80 * time.Millisecond},
	{name: "drop", roles: []role{dropping, logging}, steps: 4, within: 60 * time.Millisecond},
	{name: "flush", roles: []role{flooding, logging}, steps: 10, within: 100 * time.Millisecond},
	// VACUUM must spare the old versions by which the spilled transaction beside it is undone.
	{name: "vacuum", roles: []role{afterVacuum(dropping), rewriting(200), logging}, spillBytes: smallBuffer, steps: 2, within: 150 * time.Millisecond},
	{name: "reopen", roles: []role{logging}, reopens: true, steps: 2, within: 100 * time.Millisecond},
	{name: "recovery", roles: []role{rewriting(1000)}, spillBytes: smallBuffer, recovers: true, steps: 1, within: 100 * time.Millisecond},
}

func scenarioNamed(name string) scenario {
	all := append([]scenario{
		{name: "idle"},
		{name: "outbox", roles: slices.Repeat([]role{churning}, 4), steps: 5, within: 50 * time.Millisecond},
	}, scenarios...)
	return all[slices.IndexFunc(all, func(s scenario) bool { return s.name == name })]
}

// A trial is one folder, and what its victims have been promised.
type trial struct {
	*testing.T
	scenario
	dir    string
	random *rand.Rand
	// promised holds each worker's last step that was answered or seen.
	promised []int

	kills, inUndo, inVacuum, unanswered int
}

func newTrial(t *testing.T, s scenario) *trial {
	tr := &trial{T: t, scenario: s, dir: t.TempDir(), random: rand.New(rand.NewPCG(*killSeed, 0)), promised: make([]int, len(s.roles))}
	db := must(sett.Open(tr.dir))
	defer db.Close()
	exec(t, db, progressSchema)
	for id, role := range s.roles {
		exec(t, db, worker{id: id}.own("INSERT INTO progress VALUES (#, 0);"+role.schema))
	}
	return tr
}

func (tr *trial) killAtWork() {
	left := 1 + tr.random.IntN(tr.steps)
	tr.kill(tr.within, func(e event, worker int) bool {
		if e == acknowledged && worker == 0 {
			left--
		}
		return left == 0
	})
}

func (tr *trial) killInRecovery() (inUndo bool) {
	return tr.kill(5*time.Millisecond, func(e event, _ int) bool { return e == undoing || e == opened })
}

// kill kills one victim, and reports whether that was in the middle of an undo.
func (tr *trial) kill(within time.Duration, aim func(e event, worker int) bool) (inUndo bool) {
	v := victim{Scenario: tr.name, DSN: tr.dir + []string{"", "?sync=off"}[tr.random.IntN(2)]}
	v.kill(tr.T, aim, time.Duration(tr.random.Int64N(int64(within))), func(what event, worker, step int) {
		switch inUndo = what == undoing; what {
		case acknowledged, observed:
			tr.promised[worker] = max(tr.promised[worker], step)
		case vacuuming:
			tr.inVacuum++
		case vacuumed:
			tr.inVacuum--
		}
	})
	if tr.kills++; inUndo {
		tr.inUndo++
	}
	return inUndo
}

// check opens what the victim left, and compares it with the promises and the roles' models.
func (tr *trial) check() {
	db, err := sett.Open(tr.dir)
	if err != nil {
		tr.Fatalf("after kill %d: %v", tr.kills, err)
	}
	defer db.Close()
	for id, role := range tr.roles {
		w := worker{db, id}
		switch last := must(w.lastStep()); last {
		case tr.promised[id]:
		case tr.promised[id] + 1:
			tr.promised[id]++
			tr.unanswered++
		default:
			tr.Errorf("worker %d was promised step %d, and the database has step %d", id, tr.promised[id], last)
		}
		for statement, rows := range role.want(tr.promised[id]) {
			wantRows(tr, db, w.own(statement), rows...)
		}
	}
	wantRows(tr, db, "SELECT n - (SELECT sum(step) FROM progress) FROM commits", []any{0})
	wantRows(tr, db, "PRAGMA integrity_check", []any{"ok"})
	if tr.Failed() {
		tr.Fatalf("kill %d lost or tore a commit", tr.kills)
	}
	// Other rounds leave the reclaimer's work to the next victim.
	if tr.random.IntN(2) == 0 {
		waitForNoStrayKeys(tr.T, db)
	}
}

func TestKillsLoseAndTearNothing(t *testing.T) {
	each := (*kills + len(scenarios) - 1) / len(scenarios)
	if testing.Short() {
		each = 1
	}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			tr := newTrial(t, s)
			for tr.kills < each || s.recovers && tr.inUndo == 0 {
				if tr.kills > each+100 {
					t.Fatal("no kill fell in an undo; perhaps " + inUndo.missed())
				}
				tr.killAtWork()
				// An undo that is cut short is begun again, and can be cut short again.
				for again := 0; s.recovers && again < 3 && tr.killInRecovery(); {
					again++
				}
				tr.check()
			}
			t.Logf("%d kills, %d in an undo, %d in VACUUM; steps %v, %d of them committed but not answered",
				tr.kills, tr.inUndo, tr.inVacuum, tr.promised, tr.unanswered)
		})
	}
}

func TestKillWhileTheDatabaseIsMadeLeavesOneThatOpens(t *testing.T) {
	random := rand.New(rand.NewPCG(*killSeed, 0))
	for range max(*kills/len(scenarios), 1) {
		dir := filepath.Join(t.TempDir(), "new")
		delay := time.Duration(random.Int64N(int64(10 * time.Millisecond)))
		victim{Scenario: "idle", DSN: dir}.kill(t, func(e event, _ int) bool { return e == opening }, delay, func(event, int, int) {})
		db := openDB(t, dir)
		exec(t, db, "CREATE TABLE t (x UNIQUE); INSERT INTO t VALUES (1)")
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		mustDo(db.Close())
	}
}

func TestFolderIsLockedUntilItsProcessIsKilled(t *testing.T) {
	dir := t.TempDir()
	victim{Scenario: "idle", DSN: dir}.kill(t, func(e event, _ int) bool { return e == opened }, 0, func(e event, _, _ int) {
		if e != opened {
			return
		}
		if _, err := sett.Open(dir); !errors.Is(err, sett.ErrLocked) {
			t.Errorf("opening the victim's folder gave %v", err)
		}
	})
	openDB(t, dir)
}

// churning has no model. Its table is compared with the replica that its feed makes.
var churning = role{
	schema: `CREATE TABLE IF NOT EXISTS t (id INTEGER PRIMARY KEY, score INTEGER, odd, note TEXT); CREATE CHANGEFEED IF NOT EXISTS changes ON t;
		CREATE INDEX IF NOT EXISTS lagging ON t (score, odd) ASYNC; CREATE INDEX IF NOT EXISTS current ON t (score, odd)`,
	step: func(w worker, n int) error {
		r := rand.New(rand.NewPCG(uint64(w.id), uint64(n)))
		_, err := w.db.Exec(context.Background(), w.own(`BEGIN;
			REPLACE INTO t VALUES (?1, ?2, ?3, 'kept');
			SAVEPOINT s; UPDATE t SET note = 'undone' WHERE id % 7 = ?1 % 7; ROLLBACK TO s;
			UPDATE t SET id = id + 1000, score = score + 1 WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM t WHERE id = ?1 + 1000);
			DELETE FROM t WHERE id % 1000 = ?1;
			UPDATE progress SET step = ?1 WHERE worker = #;
			COMMIT; BEGIN; UPDATE t SET note = 'undone', score = 0 WHERE id < 20; ROLLBACK`),
			r.IntN(200), r.IntN(50), awkward[r.IntN(len(awkward))], r.IntN(7), r.IntN(200), r.IntN(600), n)
		return err
	},
}

func TestKilledAsyncIndexConvergesAndTheFeedRebuildsTheTable(t *testing.T) {
	tr, copied := newTrial(t, scenarioNamed("outbox")), replica{}
	for range max(*kills/len(scenarios), 1) {
		tr.killAtWork()
		db := openDB(t, tr.dir)
		wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		exec(t, db, "WAIT FOR INDEX lagging")
		want := query(t, db, "SELECT * FROM t INDEXED BY current")
		wantRows(t, db, "SELECT * FROM t INDEXED BY lagging", want...)
		wantRows(t, db, "SELECT entries, lag FROM sett_indexes WHERE name = 'lagging'", []any{len(want), 0})
		wantRows(t, db, "SELECT count(*) FROM changes WHERE new ->> 'note' = 'undone'", []any{0})
		copied.catchUp(t, db, "changes", "id", "score", "odd", "note")
		copied.compare(t, want)
		mustDo(db.Close())
	}
	if copied.seq < int64(tr.kills) || len(copied.rows) == 0 {
		t.Errorf("the victims made only %d changes", copied.seq)
	}
}
