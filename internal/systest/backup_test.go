package systest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
)

func backupOf(t *testing.T, db *sett.DB) []byte {
	t.Helper()
	var backup bytes.Buffer
	if err := db.Backup(t.Context(), &backup); err != nil {
		t.Fatal(err)
	}
	return backup.Bytes()
}

func restored(t *testing.T, backup []byte, options string) *sett.DB {
	t.Helper()
	dsn := filepath.Join(t.TempDir(), "restored") + options
	if err := sett.Restore(t.Context(), dsn, bytes.NewReader(backup)); err != nil {
		t.Fatal(err)
	}
	return openDB(t, dsn)
}

func wantIs(t *testing.T, err, target error) {
	t.Helper()
	if !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v", err, target)
	}
}

// Each transaction takes the next number and moves money, so the numbers in a
// committed state run from 1 with no gap, and account for every balance.
func TestABackupUnderEightWritersRestoresACommittedState(t *testing.T) {
	db := openDB(t, t.TempDir()+"?sync=off")
	exec(t, db, `CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INT);
		CREATE INDEX by_balance ON accounts (balance) RANKED;
		CREATE TABLE moves (n INTEGER PRIMARY KEY, payer INT, payee INT);
		WITH RECURSIVE i(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM i WHERE n < 99) INSERT INTO accounts SELECT n, 0 FROM i`)
	var acknowledged atomic.Int64
	var writers sync.WaitGroup
	permits := make(chan struct{})
	for seed := range uint64(8) {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range permits {
				payer, payee := random.IntN(100), random.IntN(100)
				_, err := db.Exec(t.Context(), `BEGIN; UPDATE accounts SET balance = balance - 1 WHERE id = ?;
					INSERT INTO moves (payer, payee) VALUES (?, ?); UPDATE accounts SET balance = balance + 1 WHERE id = ?; COMMIT`,
					payer, payer, payee, payee)
				if err != nil {
					t.Error(err)
				}
				acknowledged.Add(1)
			}
		})
	}
	defer writers.Wait()
	defer close(permits)

	rounds := effort.Pick(5, 20, 100)
	for range rounds {
		var backup bytes.Buffer
		before := acknowledged.Load()
		// The writers commit whenever the backup writes, so they do overlap it.
		err := db.Backup(t.Context(), writerFunc(func(data []byte) (int, error) {
			for range 10 {
				permits <- struct{}{}
			}
			return backup.Write(data)
		}))
		if err != nil {
			t.Fatal(err)
		}
		copied := restored(t, backup.Bytes(), "")
		wantRows(t, copied, fmt.Sprintf("SELECT count(*) = coalesce(max(n), 0), count(*) >= %d FROM moves", before), []any{1, 1})
		wantRows(t, copied, `SELECT id FROM (SELECT id, -balance AS sum FROM accounts UNION ALL
			SELECT payer, -1 FROM moves UNION ALL SELECT payee, 1 FROM moves) GROUP BY id HAVING sum(sum) != 0`)
		wantRows(t, copied, "PRAGMA integrity_check", []any{"ok"})
		if err := copied.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func TestABackupHoldsLargeValuesAndSetsButNothingUncommittedOrTemporary(t *testing.T) {
	db := openDB(t, ":memory:")
	large := bytes.Repeat([]byte("0123456789"), 300_000)
	exec(t, db, "CREATE TABLE t (v); INSERT INTO t VALUES (?), (''); ZADD board 1.5 ann", large)
	exec(t, openConn(t, db), "CREATE TEMP TABLE scratch AS SELECT 1; BEGIN; INSERT INTO t VALUES (zeroblob(9000000))")
	copied := restored(t, backupOf(t, db), "")
	wantRows(t, copied, "SELECT v FROM t", []any{large}, []any{""})
	wantRows(t, copied, "ZSCORE board ann", []any{1.5})
	ownertest.InProcessOnly(t, "the rest counts the store's keys")
	eventually(t, "no stray keys", func() bool { return must(strayKeys(copied)) == 0 })
}

func TestAFailedRestoreLeavesNothing(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t (v); INSERT INTO t VALUES (zeroblob(600000))")
	backup := backupOf(t, db)
	flipped := bytes.Clone(backup)
	flipped[len(flipped)-100] ^= 1
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, test := range []struct {
		ctx    context.Context
		backup io.Reader
		want   string
	}{
		{t.Context(), bytes.NewReader(flipped), "checksum"},
		{t.Context(), bytes.NewReader(backup[:len(backup)-8]), "cut short"},
		{t.Context(), io.MultiReader(bytes.NewReader(backup), bytes.NewReader(backup)), "bytes follow"},
		{t.Context(), bytes.NewReader([]byte("SQLite format 3\x00")), "not a backup"},
		{t.Context(), io.MultiReader(bytes.NewReader(backup[:500_000]), iotest.ErrReader(errors.New("cable pulled"))), "cable pulled"},
		{cancelled, bytes.NewReader(backup), "canceled"},
	} {
		parent := t.TempDir()
		wantError(t, sett.Restore(test.ctx, filepath.Join(parent, "db"), test.backup), test.want)
		if left := must(os.ReadDir(parent)); len(left) > 0 {
			t.Errorf("after %q, %s is left", test.want, left[0].Name())
		}
	}
}

func TestRestoreFollowsALinkAndKeepsTheWorkingFolder(t *testing.T) {
	ownertest.InProcessOnly(t, "its owner would have another working folder")
	backup, link := backupOf(t, openDB(t, ":memory:")), filepath.Join(t.TempDir(), "link")
	t.Chdir(t.TempDir())
	if err := sett.Restore(t.Context(), ".", bytes.NewReader(backup)); err != nil {
		t.Fatal(err)
	}
	wantRows(t, openDB(t, ".?mode=rw"), "PRAGMA integrity_check", []any{"ok"})
	if err := errors.Join(os.Symlink(t.TempDir(), link), sett.Restore(t.Context(), link, bytes.NewReader(backup))); err != nil {
		t.Fatal(err)
	}
	wantRows(t, openDB(t, link+"?mode=rw"), "PRAGMA integrity_check", []any{"ok"})
}

func TestRestoreOverwritesNothing(t *testing.T) {
	dir := t.TempDir()
	db := openDB(t, dir)
	backup := backupOf(t, db)
	exec(t, db, "CREATE TABLE t AS SELECT 1")
	for _, target := range []string{dir, filepath.Join(dir, "MANIFEST")} {
		wantIs(t, sett.Restore(t.Context(), target, bytes.NewReader(backup)), fs.ErrExist)
	}
	wantRows(t, db, "SELECT * FROM t", []any{1})

	// Nor what appears while it runs.
	late := t.TempDir()
	err := sett.Restore(t.Context(), late, io.TeeReader(bytes.NewReader(backup), writerFunc(func(data []byte) (int, error) {
		return len(data), os.WriteFile(filepath.Join(late, "mine"), nil, 0o600)
	})))
	if files := must(os.ReadDir(late)); err == nil || len(files) != 1 {
		t.Errorf("got error %v and files %v", err, files)
	}
}

func TestABackupReportsItsWritersError(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t AS SELECT zeroblob(200000)")
	for failAt, failed := 0, true; failed; failAt++ {
		calls := 0
		err := db.Backup(t.Context(), writerFunc(func(data []byte) (int, error) {
			if calls++; calls == failAt+1 {
				return 0, io.ErrShortWrite
			}
			return len(data), nil
		}))
		if failed = calls > failAt; failed != errors.Is(err, io.ErrShortWrite) {
			t.Fatalf("with write %d of %d failing: got error %v", failAt+1, calls, err)
		}
	}
}
