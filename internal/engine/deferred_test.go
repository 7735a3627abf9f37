package engine

import (
	"errors"
	"testing"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

func TestOnlyASessionsCommitMakesASnapshotStale(t *testing.T) {
	db := must(Open(must(dsn.Parse(":memory:?compat=sqlite"))))
	t.Cleanup(func() { check(t, db.Close()) })
	mine, other := connect(t, db), connect(t, db)
	check(t, execText(t, mine, "CREATE TABLE t (n); CREATE INDEX later ON t (n) ASYNC; INSERT INTO t VALUES (1); BEGIN; SELECT * FROM t"))

	commits := db.Counters().Commits
	check(t, db.engine.workers.update(t.Context(), func(tx kv.Tx) error { return tx.Delete([]byte("~ no such key")) }))
	if db.Counters().Commits == commits {
		t.Fatal("the background work committed nothing")
	}
	check(t, execText(t, other, "WAIT FOR INDEX later"))
	check(t, execText(t, mine, "INSERT INTO t VALUES (2); COMMIT; BEGIN; SELECT * FROM t"))

	check(t, execText(t, other, "INSERT INTO t VALUES (3)"))
	if err := execText(t, mine, "INSERT INTO t VALUES (4)"); !errors.Is(err, sqlerr.ErrBusy) {
		t.Errorf("a write on a stale snapshot gives %v", err)
	}
}
