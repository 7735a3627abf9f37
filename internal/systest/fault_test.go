package systest

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

var thorough = flag.Bool("thorough", false, "try every fault, and many more histories and closings")

var errInjected = errors.New("injected fault")

// A faultKind says what becomes of a call to the store, which is the chosen one if since is zero.
type faultKind struct {
	name   string
	strike func(since int) error
}

var faultKinds = []faultKind{
	{"one call fails", func(since int) error {
		if since == 0 {
			return errInjected
		}
		return nil
	}},
	{"all later calls fail too", func(int) error { return errInjected }},
	{"one call panics", func(since int) error {
		if since == 0 {
			panic(errInjected)
		}
		return nil
	}},
}

// stride is 1 where every call is struck. Quick runs do that for the first kind only.
func (k faultKind) stride() int {
	if *thorough || k.name == faultKinds[0].name && !testing.Short() {
		return 1
	}
	return 7
}

// arm makes the n-th call from now go wrong. The function that it returns ends that, and names the call, if it came.
func (s *faultyStore) arm(n int, kind faultKind) (disarm func() (struck string)) {
	var mu sync.Mutex
	var struck string
	s.setHook(func(call string) error {
		mu.Lock()
		defer mu.Unlock()
		if n > 0 && strings.HasPrefix(call, deep) {
			return nil
		}
		if n--; n > 0 {
			return nil
		} else if n == 0 {
			struck = call
		}
		return kind.strike(-n)
	})
	return func() string {
		s.setHook(nil)
		mu.Lock()
		defer mu.Unlock()
		return struck
	}
}

// wantFaults fails a sweep that ended at its first try, and so made no fault at all.
func wantFaults(t *testing.T, lastTry int) {
	t.Helper()
	if lastTry == 1 {
		t.Error("no call reached the faulty store")
	}
}

func openFaulty(t *testing.T, store *faultyStore) *sett.DB {
	store.Store = must(local.Open(kv.Options{}))
	db := must(openOver(store))
	t.Cleanup(func() { mustDo(db.Close()) })
	return db
}

// contents returns all that a user can see of a database.
func contents(t testing.TB, r runner) map[string][][]any {
	t.Helper()
	all := map[string][][]any{}
	statements := []string{"SELECT type, name, sql FROM sqlite_schema ORDER BY name", "SELECT * FROM zsets", "PRAGMA user_version"}
	for _, name := range query(t, r, "SELECT name FROM sqlite_schema WHERE type NOT IN ('index', 'view')") {
		statements = append(statements, fmt.Sprintf("SELECT * FROM %s NOT INDEXED", name...))
	}
	for _, statement := range statements {
		all[statement] = query(t, r, statement)
	}
	wantRows(t, r, "PRAGMA integrity_check", []any{"ok"})
	return all
}

// A faultRun makes calls on a database whose store fails, and on a twin whose store does not.
type faultRun struct {
	*testing.T
	kind          faultKind
	store         *faultyStore
	db, twin      *sett.DB
	inTransaction bool
	struck        map[string]int
}

func newFaultRun(t *testing.T, kind faultKind, setUp string) *faultRun {
	f := &faultRun{T: t, kind: kind, store: &faultyStore{}, twin: openDB(t, ":memory:"), struck: map[string]int{}}
	f.db = openFaulty(t, f.store)
	for _, db := range []*sett.DB{f.db, f.twin} {
		exec(t, db, "CREATE TABLE earlier (n);"+setUp)
	}
	return f
}

// sweep fails each of a call's calls to the store in turn, until the call gets through.
func (f *faultRun) sweep(call faultCall) {
	conn, twin := openConn(f, f.db), openConn(f, f.twin)
	committed := contents(f, twin)
	const begin = "BEGIN; INSERT INTO earlier VALUES (1)"
	if f.inTransaction {
		exec(f, twin, begin)
	}
	before := contents(f, twin)
	wantResult, wantErr := call.run(f.Context(), f.twin, twin)
	if !errors.As(wantErr, new(*sett.ConstraintError)) {
		mustDo(wantErr)
	}
	for n, stride := 1+len(call.name)%f.kind.stride(), f.kind.stride(); ; n += stride {
		if f.inTransaction && !conn.InTransaction() {
			exec(f, conn, begin)
		}
		held, disarm := f.store.open.Load(), f.store.arm(n, f.kind)
		result, err := call.run(f.Context(), f.db, conn)
		struck := disarm()
		if struck == "" {
			f.compare(call.name, []any{wantResult, fmt.Sprint(wantErr)}, []any{result, fmt.Sprint(err)})
			break
		}
		f.struck[struck]++
		where, want := fmt.Sprintf("%s, with a fault in call %d, %s", call.name, n, struck), before
		if !errors.Is(err, errInjected) {
			f.Fatalf("%s: the caller got %v", where, err)
		}
		if !conn.InTransaction() {
			held, want = 0, committed
		}
		f.compare(where+": snapshots and transactions left open", held, f.store.open.Load())
		f.compare(where, want, contents(f, conn))
	}
	if f.inTransaction {
		exec(f, conn, "COMMIT")
		exec(f, twin, "COMMIT")
	}
	f.compare(call.name, contents(f, f.twin), contents(f, f.db))
}

func (f *faultRun) compare(what string, want, got any) {
	f.Helper()
	if f.Failed() || fmt.Sprintf("%#v", want) != fmt.Sprintf("%#v", got) {
		f.Fatalf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func TestEachFaultOfTheStoreUndoesItsStatementAndReachesTheCaller(t *testing.T) {
	for _, workload := range []struct {
		name          string
		calls         []faultCall
		inTransaction bool
	}{
		{name: "alone", calls: statementCalls(faultStatements...)},
		{name: "in a transaction", calls: statementCalls(faultStatements...), inTransaction: true},
		{name: "whole transactions", calls: transactionCalls},
	} {
		for _, kind := range faultKinds {
			t.Run(workload.name+"/"+kind.name, func(t *testing.T) {
				f := newFaultRun(t, kind, "")
				f.inTransaction = workload.inTransaction
				inBackgroundWork.expect(t)
				for _, call := range workload.calls {
					f.sweep(call)
				}
				waitForNoStrayKeys(t, f.db)
				if t.Logf("faults: %v", f.struck); f.struck["Get"] == 0 || f.struck["Put"] == 0 {
					t.Error("the faults missed the reads or the writes")
				}
			})
		}
	}
}

func TestEachFaultOfTheStoreUndoesAnOnlineBuild(t *testing.T) {
	for _, kind := range faultKinds {
		t.Run(kind.name, func(t *testing.T) {
			f := newFaultRun(t, kind, "CREATE TABLE large (id INTEGER PRIMARY KEY, n); INSERT INTO large SELECT i, -i FROM "+numbers(1, 1001))
			// These writes leave the build some entries to correct.
			f.store.duringLoad = func() {
				for _, db := range []*sett.DB{f.db, f.twin} {
					exec(t, db, "UPDATE large SET n = n - 2000 WHERE id < 3")
				}
			}
			for n := 1; ; n += kind.stride() {
				disarm := f.store.arm(n, kind)
				_, err := f.db.Exec(t.Context(), "CREATE UNIQUE INDEX by_n ON large (n)")
				struck := disarm()
				if struck == "" {
					exec(t, f.twin, "CREATE UNIQUE INDEX by_n ON large (n)")
				} else if !errors.Is(err, errInjected) {
					t.Fatalf("a fault in call %d, %s, gave %v", n, struck, err)
				}
				f.compare("left open", int64(0), f.store.open.Load())
				f.compare(fmt.Sprint("a fault in call ", n), contents(t, f.twin), contents(t, f.db))
				if waitForNoStrayKeys(t, f.db); struck == "" {
					wantFaults(t, n)
					return
				}
			}
		})
	}
}

func TestEachFaultOfTheStoreFailsOpenCleanly(t *testing.T) {
	inner := must(local.Open(kv.Options{}))
	defer inner.Close()
	store := &faultyStore{Store: unclosable{inner}}
	var want map[string][][]any
	// The second opening finds statistics, a backlog, and a temporary table to drop.
	for _, script := range []string{
		"CREATE TABLE t (x); CREATE INDEX late ON t (x) ASYNC; INSERT INTO t VALUES (1); ANALYZE; CREATE TEMP TABLE gone AS SELECT 1", "",
	} {
		for n := 1; ; n++ {
			disarm := store.arm(n, faultKinds[0])
			db, err := openOver(store)
			if struck := disarm(); struck == "" {
				conn := must(db, err).Conn()
				if exec(t, conn, script); want == nil {
					want = contents(t, db)
				} else if waitForNoStrayKeys(t, db); !cmp.Equal(want, contents(t, db)) {
					t.Errorf("the database has changed: %v", contents(t, db))
				}
				mustDo(db.Close())
				wantFaults(t, n)
				break
			} else if !errors.Is(err, errInjected) || store.open.Load() != 0 {
				t.Fatalf("a fault in call %d, %s, gave %v and left %d open", n, struck, err, store.open.Load())
			}
		}
	}
}

type unclosable struct{ kv.Store }

func (unclosable) Close() error { return nil }

func TestBackgroundWorkOutlastsEachFaultOfTheStore(t *testing.T) {
	const work = `CREATE TABLE t (x); CREATE INDEX late ON t (x) RANKED ASYNC; INSERT INTO t VALUES (1), (2), (3); UPDATE t SET x = 4 WHERE x = 1;
		CREATE TABLE dropped AS SELECT * FROM t; DROP TABLE dropped; CREATE TEMP TABLE left_behind AS SELECT * FROM t`
	for _, kind := range []faultKind{faultKinds[0], faultKinds[2]} {
		synctest.Test(t, func(t *testing.T) {
			inBackgroundWork.expect(t)
			store := &faultyStore{background: true}
			db := openFaulty(t, store)
			for n := 1; ; n++ {
				synctest.Wait()
				disarm := store.arm(n, kind)
				exec(t, db, work)
				time.Sleep(5 * time.Second) // of the bubble's clock, for the retries
				synctest.Wait()
				struck := disarm()
				wantRows(t, db, "SELECT lag, entries FROM sett_indexes WHERE name = 'late'", []any{0, 3})
				wantRows(t, db, "SELECT x FROM t INDEXED BY late", []any{2}, []any{3}, []any{4})
				wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
				if stray, open := must(strayKeys(db)), store.open.Load(); t.Failed() || stray != 0 || open != 0 {
					t.Fatalf("%s: call %d, %s, left %d stray keys and %d open", kind.name, n, struck, stray, open)
				}
				if exec(t, db, "DROP TABLE t"); struck == "" {
					t.Logf("%s: %d faults", kind.name, n-1)
					wantFaults(t, n)
					return
				}
			}
		})
	}
}
