package systest

import (
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

func TestTriggersSurviveReopeningVacuumAndRestore(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "db")
	db := openDB(t, dir)
	exec(t, db, `CREATE TABLE t (a, gone); CREATE TABLE log (what); CREATE VIEW v AS SELECT a FROM t;
		CREATE TRIGGER older AFTER INSERT ON t BEGIN INSERT INTO log VALUES ('older ' || new.a); END;
		CREATE TRIGGER newer AFTER INSERT ON t BEGIN INSERT INTO log VALUES ('newer ' || new.a); END;
		CREATE TRIGGER through INSTEAD OF INSERT ON v BEGIN INSERT INTO t VALUES (new.a); END;
		CREATE TRIGGER untouched BEFORE UPDATE ON t BEGIN SELECT RAISE(ABORT, 'VACUUM fired a trigger'); END;
		INSERT INTO t VALUES (1, 'dropped'); ALTER TABLE t DROP gone; ALTER TABLE t RENAME TO u; VACUUM`)
	exec(t, openConn(t, db), "CREATE TEMP TRIGGER brief BEFORE INSERT ON u BEGIN SELECT RAISE(ABORT, 'temporary'); END")
	copied := restored(t, backupOf(t, db), "")
	mustDo(db.Close())
	for _, db := range []*sett.DB{copied, openDB(t, dir)} {
		exec(t, db, "INSERT INTO v VALUES (2)")
		wantRows(t, db, "SELECT what FROM log ORDER BY rowid", []any{"newer 1"}, []any{"older 1"}, []any{"newer 2"}, []any{"older 2"})
	}
}

func TestRaiseIsAConstraintErrorWithItsOwnText(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (a); CREATE TRIGGER guard BEFORE INSERT ON t BEGIN SELECT RAISE(ABORT, 'no ' || new.a); END")
	_, err := db.Exec(t.Context(), "INSERT INTO t VALUES (?)", "way")
	got, _ := errors.AsType[*sett.ConstraintError](err)
	want := &sett.ConstraintError{Kind: "TRIGGER", Table: "t", Constraint: "no way", Detail: "trigger guard"}
	if !cmp.Equal(got, want) || err.Error() != "no way" {
		t.Errorf("got %v: %#v", err, got)
	}
}

// Each level doubles the firings, so the triggers would end only after 2^60 of them.
func TestTriggersThatFanOutCanBeCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	const cancelAt, mostLater = 5000, 16
	calls := 0
	db := must(sett.Open(":memory:?_recursive_triggers=on", sett.WithFunction("work", func(n int64) int64 {
		if calls++; calls == cancelAt {
			cancel()
		}
		return n
	})))
	defer db.Close()
	exec(t, db, `CREATE TABLE t (n);
		CREATE TRIGGER fan AFTER INSERT ON t WHEN work(new.n) BEGIN INSERT INTO t VALUES (new.n - 1), (new.n - 1); END`)
	_, err := db.Exec(ctx, "INSERT INTO t VALUES (60)")
	if wantIs(t, err, context.Canceled); calls > cancelAt+mostLater {
		t.Errorf("the triggers fired %d times after the cancellation", calls-cancelAt)
	}
	exec(t, db, "INSERT INTO t VALUES (2)")
	wantRows(t, db, "SELECT count(*) FROM t", []any{7})
}

func TestEndlessTriggersStopAtTheirDepth(t *testing.T) {
	calls := 0
	db := must(sett.Open(":memory:?_recursive_triggers=on", sett.WithFunction("work", func() bool { calls++; return true })))
	defer db.Close()
	exec(t, db, `CREATE TABLE t (n); INSERT INTO t SELECT i FROM `+numbers(1, 5000)+`;
		CREATE TRIGGER fan AFTER UPDATE ON t WHEN work() BEGIN UPDATE t SET n = n + 1; END`)
	_, err := db.Exec(t.Context(), "UPDATE t SET n = 0")
	if wantError(t, err, "too many levels of trigger recursion", "fan", "1000"); calls != 1000 {
		t.Errorf("the trigger fired %d times", calls)
	}
}

func TestATriggerPutsAJobInAQueueAndSeesItsClaim(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE orders (id INTEGER PRIMARY KEY, shipped DEFAULT false);
		CREATE TRIGGER enqueue AFTER INSERT ON orders BEGIN INSERT INTO zsets VALUES ('ship', new.id, 0); END;
		CREATE TRIGGER done AFTER DELETE ON zsets WHEN old.key = 'ship' BEGIN UPDATE orders SET shipped = true WHERE id = old.member; END`)
	acknowledged := make(chan error)
	go func() {
		claim, err := db.Queue("ship").Claim(t.Context(), time.Hour)
		if err == nil {
			err = db.Queue("ship").Ack(t.Context(), claim)
		}
		acknowledged <- err
	}()
	exec(t, db, "INSERT INTO orders (id) VALUES (7)")
	mustDo(<-acknowledged)
	wantRows(t, db, "SELECT * FROM orders", []any{7, 1})
}

func TestATriggersStepsUseIndexesAndShowInExplain(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE totals (name TEXT, n INT); CREATE INDEX by_name ON totals (name); CREATE TABLE t (name TEXT);
		INSERT INTO totals SELECT iif(i > 1000, 'common', 'n' || i), 0 FROM `+numbers(1, 3000)+`; ANALYZE;
		CREATE TRIGGER tally AFTER INSERT ON t BEGIN UPDATE totals SET n = n + 1 WHERE name = new.name; INSERT INTO t VALUES (NULL); END`)
	const insert = "INSERT INTO t VALUES ('n5'), ('n6')"
	for _, prefix := range []string{"EXPLAIN ", "EXPLAIN ANALYZE "} {
		var plan strings.Builder
		for _, row := range query(t, db, prefix+insert) {
			plan.WriteString(row[0].(string) + "\n")
		}
		if text := plan.String(); strings.Count(text, "Trigger tally") != 1 || !strings.Contains(text, "Update totals") {
			t.Errorf("%sgave:\n%s", prefix, text)
		}
	}
	if keys := keysRead(t, db, insert); keys > 30 {
		t.Errorf("the statement read %d keys", keys)
	}
	wantRows(t, db, "SELECT sum(n) FROM totals", []any{4})
}
