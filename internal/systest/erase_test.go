package systest

import (
	"bytes"
	"encoding/base64"
	"path/filepath"
	"testing"
)

func TestVacuumErasesADroppedColumnFromBackupsAndFiles(t *testing.T) {
	for name, definition := range map[string]string{
		"clustered":   "(id INTEGER PRIMARY KEY, a, secret, b)",
		"heap":        "(id, a, secret, b)",
		"partitioned": "(id INTEGER PRIMARY KEY, a, secret, b) PARTITION BY HASH (id) PARTITIONS 4",
		"with keys":   "(id TEXT COLLATE NOCASE PRIMARY KEY, a REFERENCES other, secret REFERENCES other, b)",
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			db := openDB(t, dir+"?foreign_keys=off&sync=off")
			exec(t, db, "CREATE TABLE t "+definition+`; CREATE INDEX by_a ON t (a) INCLUDE (b) RANKED;
				CREATE INDEX by_secret ON t (substr(secret, 1, 100)); CREATE INDEX covering ON t (a) INCLUDE (secret) ASYNC WHERE length(secret) < 100;
				WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1200)
				INSERT INTO t SELECT i, i * 0.5, ?1 || iif(i = 7, hex(zeroblob(50000)) || ?1, ''), nullif(i % 3, 0) FROM n;
				ANALYZE; DROP INDEX by_secret; DROP INDEX covering; ALTER TABLE t DROP secret;
				ALTER TABLE t ADD later DEFAULT 'x'; UPDATE t SET later = 'y' WHERE b = 1; CREATE CHANGEFEED f ON t`, secret)
			const all = "SELECT * FROM t ORDER BY id"
			before := query(t, db, all)
			if !bytes.Contains(backupOf(t, db), []byte(secret)) {
				t.Fatal("the test does not see the value even before VACUUM")
			}

			exec(t, db, "VACUUM")
			if backup := backupOf(t, db); bytes.Contains(backup, []byte(secret)) || holdsInBase64(backup, secret) {
				t.Error("the backup holds the dropped value")
			}
			if holdsSecret(filepath.Join(dir, "*")) {
				t.Error("the folder holds the dropped value")
			}
			wantRows(t, db, all, before...)
			wantRows(t, db, "SELECT count(*) FROM f", []any{0})
			wantRows(t, db, "PRAGMA integrity_check", []any{"ok"})
		})
	}
}

// holdsInBase64 finds a text in the way that statistics store their samples, however it is aligned.
func holdsInBase64(data []byte, text string) bool {
	for skip := range 3 {
		part := text[skip:]
		if bytes.Contains(data, base64.StdEncoding.AppendEncode(nil, []byte(part[:len(part)/3*3]))) {
			return true
		}
	}
	return false
}

func TestVacuumErasesInManySmallCommitsAndOnlyOnce(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, gone);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5000) INSERT INTO t SELECT i, i FROM n;
		ALTER TABLE t DROP gone`)
	commitsOfVacuum := func() int64 {
		before := db.Stats().Commits
		exec(t, db, "VACUUM")
		return db.Stats().Commits - before
	}
	if first, second := commitsOfVacuum(), commitsOfVacuum(); first < 10 || second > 1 {
		t.Errorf("the first VACUUM made %d commits and the second %d, want 10 or more and next to none", first, second)
	}
}
