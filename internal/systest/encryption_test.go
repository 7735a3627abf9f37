package systest

import (
	"bytes"
	"encoding/hex"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

const secret = "attack at dawn"

var testKey = bytes.Repeat([]byte{7}, 32)

// keyOption returns the end of a DSN that gives a key.
func keyOption(t *testing.T, key []byte) string {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte(hex.EncodeToString(key)+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	return "?key_file=" + path
}

func holdsSecret(patterns ...string) bool {
	for _, pattern := range patterns {
		for _, path := range must(filepath.Glob(pattern)) {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(secret)) {
				return true
			}
		}
	}
	return false
}

func TestOnlyADatabaseWithoutAKeyShowsItsTextInFilesAndBackups(t *testing.T) {
	for _, option := range []string{"", keyOption(t, testKey)} {
		dir := t.TempDir()
		db := openDB(t, dir+option)
		exec(t, db, "CREATE TABLE t (v TEXT PRIMARY KEY); INSERT INTO t VALUES (?)", secret)
		inLog, backup := holdsSecret(filepath.Join(dir, "*")), backupOf(t, db)
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
		for place, found := range map[string]bool{
			"log": inLog, "tables": holdsSecret(filepath.Join(dir, "*")), "backup": bytes.Contains(backup, []byte(secret)),
		} {
			if found != (option == "") {
				t.Errorf("with %q, text in the %s: %v", option, place, found)
			}
		}
		wantRows(t, openDB(t, dir+option), "SELECT v FROM t", []any{secret})
		wantRows(t, restored(t, backup, option), "SELECT v FROM t", []any{secret})
	}
}

func TestASortsTemporaryFileIsNotInTheClear(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the file has no name, so the test finds it through /proc")
	}
	rows := must(openDB(t, ":memory:?memory=64KiB").Query(t.Context(),
		"WITH RECURSIVE i(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM i WHERE n < 9000) SELECT ? || n AS v FROM i ORDER BY v", secret))
	for _, err := range rows.All() {
		mustDo(err)
		for _, fd := range must(filepath.Glob("/proc/self/fd/*")) {
			if name, _ := os.Readlink(fd); strings.Contains(name, "sett-sort-") {
				if len(must(os.ReadFile(fd))) == 0 || holdsSecret(fd) {
					t.Error("the file is empty or in the clear")
				}
				return
			}
		}
		break
	}
	t.Error("the sort has no file")
}

func TestAWrongKeyIsNamed(t *testing.T) {
	encrypted, plain := t.TempDir(), t.TempDir()
	db := openDB(t, encrypted+keyOption(t, testKey))
	backup := backupOf(t, db)
	other := sett.WithKey(bytes.Repeat([]byte{8}, 32))
	_, err := sett.Open(encrypted)
	wantIs(t, err, sett.ErrKey) // though the process has it open
	db.Close()
	openDB(t, plain).Close()

	for want, open := range map[string]func() (*sett.DB, error){
		"none was given":        func() (*sett.DB, error) { return sett.Open(encrypted) },
		"is not the database's": func() (*sett.DB, error) { return sett.Open(encrypted, other) },
		"is not encrypted":      func() (*sett.DB, error) { return sett.Open(plain, other) },
		"backup is encrypted":   func() (*sett.DB, error) { return nil, sett.Restore(t.Context(), t.TempDir(), bytes.NewReader(backup)) },
		"is not the backup's": func() (*sett.DB, error) {
			return nil, sett.Restore(t.Context(), t.TempDir(), bytes.NewReader(backup), other)
		},
	} {
		_, err := open()
		wantIs(t, err, sett.ErrKey)
		wantError(t, err, want)
	}
	for _, key := range [][]byte{nil, []byte("password")} {
		_, err = sett.Open(t.TempDir(), sett.WithKey(key))
		wantError(t, err, "16, 24 or 32 bytes")
	}
}

func TestRestoringWithAKeyEncryptsAPlainDatabase(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "CREATE TABLE t AS SELECT ? AS v", secret)
	dir := t.TempDir()
	if err := sett.Restore(t.Context(), dir, bytes.NewReader(backupOf(t, db)), sett.WithKey(testKey)); err != nil {
		t.Fatal(err)
	}
	if holdsSecret(filepath.Join(dir, "*")) {
		t.Error("the files are in the clear")
	}
	for _, path := range append(must(filepath.Glob(filepath.Join(dir, "*"))), dir) {
		if mode := must(os.Stat(path)).Mode(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
	wantRows(t, openDB(t, dir+keyOption(t, testKey)), "SELECT v FROM t", []any{secret})
}
