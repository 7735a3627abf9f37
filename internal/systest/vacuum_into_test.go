package systest

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/ownertest"
)

func TestVacuumIntoCopiesOneStateWithoutWhatWasDropped(t *testing.T) {
	for _, source := range []string{":memory:", t.TempDir()} {
		db, target := openDB(t, source), filepath.Join(t.TempDir(), "copy")
		conn, writer := openConn(t, db), openConn(t, db)
		exec(t, conn, `CREATE TABLE t (id INTEGER PRIMARY KEY, a, gone); CREATE INDEX by_a ON t (a) RANKED; CREATE INDEX later ON t (a, id) ASYNC;
			CREATE CHANGEFEED f ON t; INSERT INTO t (a) VALUES (5), (6); DELETE FROM f WHERE seq = 1; ZADD board 1 ann;
			PRAGMA user_version = 4; PRAGMA application_id = 9`)
		exec(t, conn, `CREATE TABLE u (a, gone); INSERT INTO u VALUES (1, ?); ALTER TABLE u DROP gone;
			CREATE TABLE dropped (a); INSERT INTO dropped VALUES (?); DROP TABLE dropped;
			CREATE TEMP TABLE scratch (a); INSERT INTO scratch VALUES (?)`, secret, secret, secret)
		exec(t, writer, "BEGIN; DELETE FROM t")
		exec(t, conn, "VACUUM INTO ? || 'py'", target[:len(target)-2])
		exec(t, writer, "COMMIT")

		if holdsSecret(filepath.Join(target, "*")) {
			t.Error("the copy holds what was dropped or temporary")
		}
		copied := openDB(t, target+"?mode=rw")
		wantRows(t, copied, "SELECT id, a FROM t ZRANGE a 0 TO -1 REV", []any{2, 6}, []any{1, 5})
		wantRows(t, copied, "SELECT seq, member, a FROM f, zsets, u", []any{2, "ann", 1})
		wantRows(t, copied, "SELECT * FROM pragma_user_version, pragma_application_id, pragma_integrity_check", []any{4, 9, "ok"})
		wantRows(t, conn, "SELECT * FROM scratch", []any{secret})
	}
}

func TestVacuumIntoKeepsTheKeyAndNeedsNoRightToWrite(t *testing.T) {
	dir, target, key := t.TempDir(), t.TempDir(), keyOption(t, testKey)
	exec(t, openDB(t, dir+key), "CREATE TABLE t AS SELECT ? AS a", secret)
	exec(t, openDB(t, dir+key+"&mode=ro"), "VACUUM main INTO ?", "file:"+filepath.ToSlash(target))
	if holdsSecret(filepath.Join(target, "*")) {
		t.Error("the copy is not encrypted")
	}
	_, err := sett.Open(target)
	wantIs(t, err, sett.ErrKey)
	wantRows(t, openDB(t, target+key), "SELECT * FROM t", []any{secret})
}

func TestVacuumIntoOverwritesNothingAndLeavesNoPart(t *testing.T) {
	dir, parent := t.TempDir(), t.TempDir()
	conn := openConn(t, openDB(t, dir))
	exec(t, conn, "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000) SELECT randomblob(1000) FROM n")
	into := func(ctx context.Context, target any) error {
		_, err := conn.Exec(ctx, "VACUUM INTO ?", target)
		return err
	}
	file := filepath.Join(parent, "file")
	if err := os.WriteFile(file, []byte("x"), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, target := range []string{dir, parent, file} {
		wantIs(t, into(t.Context(), target), fs.ErrExist)
	}
	wantError(t, into(t.Context(), filepath.Join(dir, "inner")), "inside the database's own folder")
	for _, target := range []any{nil, 7, "", ":memory:", "file:x?mode=memory"} {
		wantError(t, into(t.Context(), target), "name of a folder")
	}
	exec(t, conn, "BEGIN")
	wantError(t, into(t.Context(), filepath.Join(parent, "new")), "within a transaction")
	exec(t, conn, "ROLLBACK")

	if !ownertest.IsRerun() { // an owner hears only of a context whose Done is closed
		wantIs(t, into(&cancelledOnceBegun{t.Context(), parent}, filepath.Join(parent, "new")), context.Canceled)
	}
	if left := must(os.ReadDir(parent)); len(left) != 1 || string(must(os.ReadFile(file))) != "x" {
		t.Errorf("the folder now holds %v", left)
	}

	// As in SQLite, an empty file is not in the way.
	if err := os.Truncate(file, 0); err != nil {
		t.Fatal(err)
	}
	exec(t, conn, "VACUUM INTO ?", file)
	wantRows(t, openDB(t, file+"?mode=rw"), "SELECT count(*) FROM t", []any{2000})
}

// cancelledOnceBegun is a context that has ended once a folder has more than one entry.
type cancelledOnceBegun struct {
	context.Context
	folder string
}

func (c *cancelledOnceBegun) Err() error {
	if len(must(os.ReadDir(c.folder))) > 1 {
		return context.Canceled
	}
	return nil
}
