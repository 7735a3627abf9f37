package systest

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/settdb/sett"
)

func TestSizePragmasFollowTheFolder(t *testing.T) {
	db := openDB(t, t.TempDir())
	sizes := func() (all, free int64) {
		t.Helper()
		const inBytes = "SELECT page_count * page_size, freelist_count * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
		if err := db.QueryRow(t.Context(), inBytes).Scan(&all, &free); err != nil {
			t.Fatal(err)
		}
		return all, free
	}
	// Less than the store frees by itself, and in rows that cannot be compressed.
	const data = 4_000_000
	exec(t, db, "CREATE TABLE t AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 4000) SELECT randomblob(1000) FROM n; VACUUM")
	if all, free := sizes(); all < data || all > 2*data || free != 0 {
		t.Errorf("%d bytes of rows take %d bytes, of which %d are free", data, all, free)
	}
	exec(t, db, "DELETE FROM t WHERE rowid % 4 > 0")
	if all, free := sizes(); all < data || free < data/2 || free > data {
		t.Errorf("with three quarters deleted, %d bytes of %d are free", free, all)
	}
	exec(t, db, "VACUUM")
	if all, free := sizes(); all < data/4 || all > data/2 || free != 0 {
		t.Errorf("after VACUUM, a quarter of the rows take %d bytes, of which %d are free", all, free)
	}
}

func TestHeaderNumbersSurviveARestore(t *testing.T) {
	db, target := openDB(t, t.TempDir()), filepath.Join(t.TempDir(), "copy")
	const numbers = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_schema_version"
	wantRows(t, db, numbers, []any{0, 0, 0})
	exec(t, db, "PRAGMA application_id = 0x10; PRAGMA user_version = 7; CREATE TABLE t (a); CREATE INDEX i ON t (a); CREATE TEMP TABLE u (a)")
	exec(t, db, "BEGIN; PRAGMA application_id = 1; DROP TABLE t; ROLLBACK")
	var backup bytes.Buffer
	if err := db.Backup(t.Context(), &backup); err != nil {
		t.Fatal(err)
	}
	if err := sett.Restore(t.Context(), target, &backup); err != nil {
		t.Fatal(err)
	}
	wantRows(t, openDB(t, target), numbers, []any{16, 7, 2})
}
