package systest

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// logLines is a writer for a logger, which hands each record on.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- strings.TrimSpace(string(line))
	return len(line), nil
}

func openLogged(t *testing.T, dsn string) (*sett.DB, logLines) {
	lines := make(logLines, 100)
	withoutTimes := func(_ []string, a slog.Attr) slog.Attr {
		if a.Key == slog.TimeKey || slices.Contains([]string{"duration", "waiting", "working", "session", "process"}, a.Key) {
			return slog.Attr{}
		}
		return a
	}
	return openWith(t, dsn, sett.WithLogger(slog.New(slog.NewTextHandler(lines, &slog.HandlerOptions{ReplaceAttr: withoutTimes})))), lines
}

func TestLoggerGetsSlowStatementsWithoutTheirArguments(t *testing.T) {
	db, lines := openLogged(t, ":memory:?slow=0s")
	exec(t, db, "CREATE TABLE t (x UNIQUE)")
	exec(t, db, "INSERT INTO t VALUES (?), (2)", "secret")
	query(t, db, "SELECT x FROM t LIMIT 1")
	wantError(t, db.Update(t.Context(), func(tx *sett.Tx) error {
		_, err := tx.Exec(t.Context(), "INSERT INTO t VALUES (?)", "secret")
		return err
	}), "secret")
	var got []string
	for len(lines) > 0 {
		got = append(got, strings.TrimPrefix(<-lines, `level=WARN msg="slow statement" `))
	}
	want := []string{
		`sql="CREATE TABLE t (x UNIQUE)" rows=0 failed=false`,
		`sql="INSERT INTO t VALUES (?), (2)" rows=2 failed=false`,
		`sql="SELECT x FROM t LIMIT 1" rows=1 failed=false`,
		`sql=BEGIN rows=0 failed=false`,
		`sql="INSERT INTO t VALUES (?)" rows=0 failed=true`,
		`level=WARN msg="long transaction" sql="INSERT INTO t VALUES (?)" first_sql="INSERT INTO t VALUES (?)" open=false`,
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}

	db, lines = openLogged(t, ":memory:?slow=1h")
	if query(t, db, "SELECT 1"); len(lines) > 0 {
		t.Errorf("a quick statement was logged: %s", <-lines)
	}
}

func TestLoggerGetsBackgroundErrors(t *testing.T) {
	db, lines := openLogged(t, ":memory:?slow=1h&busy_timeout=1ms")
	conn := openConn(t, db)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	// The dropped rows are reclaimed in many turns, and a transaction left open is in the way of the next.
	exec(t, conn, "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000) SELECT i FROM n")
	exec(t, conn, "DROP TABLE t; BEGIN")
	select {
	case line := <-lines:
		wantError(t, errors.New(line), "level=ERROR", "reclaiming dropped data", sett.ErrBusy.Error())
	case <-ctx.Done():
		t.Error("nothing was logged")
	}
}

func TestStatsCountWork(t *testing.T) {
	db := openDB(t, filepath.Join(t.TempDir(), "db"))
	exec(t, db, "CREATE TABLE t (id INTEGER PRIMARY KEY, x)")
	start := db.Stats()
	for range 3 {
		exec(t, db, "INSERT INTO t (x) VALUES (randomblob(10000))")
	}
	written := db.Stats()
	if n := written.Commits - start.Commits; n != 3 {
		t.Errorf("3 writes made %d commits", n)
	}
	if n := written.DiskSize - start.DiskSize; n < 20_000 || written.DiskSize > 64<<20 {
		t.Errorf("30 kB of rows took the folder from %d to %d bytes", start.DiskSize, written.DiskSize)
	}

	const get = "SELECT id FROM t WHERE id = 2"
	query(t, db, get)
	planned := db.Stats()
	if planned.CacheMisses != written.CacheMisses+1 {
		t.Errorf("a new statement took the misses from %d to %d", written.CacheMisses, planned.CacheMisses)
	}
	query(t, db, get)
	want, got := planned, db.Stats()
	want.CacheHits++
	want.KeysRead++
	want.LeafHits, want.LeafMisses, want.LeafCacheSize = got.LeafHits, got.LeafMisses, got.LeafCacheSize
	want.Snapshots, want.OldestSnapshot = got.Snapshots, got.OldestSnapshot // of background work
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("after one more get (-want +got):\n%s", diff)
	}
}
