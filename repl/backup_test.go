package repl

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const secrets = "CREATE TABLE t (word UNIQUE); INSERT INTO t VALUES ('swordfish'); INSERT INTO zsets VALUES ('board', 'ada', 7);\n"

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestABackupIsPrivateAndRestoresWhatWasCommitted(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "b", "old")
	expect(t, outcome{Stderr: "Note: the backup holds what is committed, and nothing of the open transaction\n"},
		pipe(t, secrets+"BEGIN; INSERT INTO t VALUES ('later');\n.backup b\nCOMMIT;"))
	expectFiles(t, map[string]string{"b": readFile(t, "b")})
	expect(t, outcome{Stdout: "swordfish\n7\nok\n"},
		pipe(t, ".restore b 'a copy?'\n.tables\n.open 'a copy?'\nSELECT * FROM t; ZSCORE board ada; PRAGMA integrity_check;"))
}

func TestNothingIsWrittenAmongTheDatabasesFiles(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, command := range []string{".backup", ".once", ".output"} {
		expectFailure(t, "", "line 2: db/MANIFEST is inside the database's folder", pipe(t, ".open db\n"+command+" db/MANIFEST"))
	}
}

func TestAnEncryptedBackupNeedsItsKey(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "key", strings.Repeat("ab", 32))
	writeFile(t, "other", strings.Repeat("cd", 32))
	expect(t, outcome{}, pipe(t, ".open db?key_file=key\n"+secrets+".backup b"))
	if strings.Contains(readFile(t, "b"), "swordfish") {
		t.Error("the backup shows a value")
	}
	if got := pipe(t, ".restore b copy"); !strings.HasSuffix(got.Err, "; give DIR as file:copy?key_file=PATH") {
		t.Errorf("no key gave %+v", got)
	}
	if got := pipe(t, ".restore b file:copy?key_file=other"); !strings.HasSuffix(got.Err, "it is not the backup's") {
		t.Errorf("another key gave %+v", got)
	}
	expect(t, outcome{Stdout: "swordfish\n"}, pipe(t, ".restore b file:copy?key_file=key\n.open file:copy?key_file=key\nSELECT * FROM t;"))
}

func TestAFailedBackupOrRestoreLeavesEveryFileAsItWas(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, outcome{}, pipe(t, secrets+".backup b"))
	whole := readFile(t, "b")
	files := map[string]string{"b": whole, "cut": whole[:len(whole)-1], "changed": strings.Replace(whole, "swordfish", "swordfisH", 1), "text": secrets}
	for name, text := range files {
		writeFile(t, name, text)
	}
	for script, want := range map[string]string{
		".backup absent/b":      "open absent/b: ",
		".backup --append":      "expected the name of a file",
		".backup main b":        "usage: .backup FILE",
		".restore b":            "usage: .restore FILE|URL DIR [TIME] [HISTORY]",
		".restore b ''":         "usage: .restore FILE|URL DIR [TIME] [HISTORY]",
		".restore absent copy":  "open absent: ",
		".restore . copy":       ".: this is a folder",
		".restore text copy":    "text: this is not a backup",
		".restore cut copy":     "cut: the backup of the database is ",
		".restore changed copy": "changed: the backup of the database is ",
		".restore b .":          "b: file already exists",
		".restore b text":       "b: file already exists",
		".restore b :memory:":   "b: a backup is restored to a folder",
	} {
		expectFailure(t, "", "line 1: "+want, pipe(t, script))
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := newTestShell(t, secrets)
	for _, err := range []error{s.backup(ctx, []string{"text"}), s.restore(ctx, []string{"b", "copy"})} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled command gave %v", err)
		}
	}
	expectFiles(t, files)
}

func TestReadOnlyRefusesEveryWriteButNotABackup(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "f.csv", "word\nx\n")
	before := pipe(t, ".open db\n"+secrets+".dump")
	readOnly := func(script string) outcome {
		return runShell(t, Options{Database: "db", ReadOnly: true, Scripts: []string{script}})
	}
	for _, script := range []string{
		"INSERT INTO t VALUES (1)", "BEGIN; DELETE FROM t", "CREATE INDEX i ON t (word)", "DROP TABLE t", "ZADD board 1 b", "ZPOPMIN board",
		"PRAGMA user_version = 1", "VACUUM", ".import f.csv t", ".import f.csv new", ".open file:db?mode=rwc\nDELETE FROM t",
	} {
		if got := readOnly(script); !strings.Contains(got.Err, "read-only") {
			t.Errorf("%s gave %+v", script, got)
		}
	}
	expect(t, before, readOnly(".backup b\n.restore b copy\n.open copy\n.dump"))

	got := runShell(t, Options{Database: "absent", ReadOnly: true, Scripts: []string{".tables"}})
	if made, _ := filepath.Glob("absent*"); got.Err == "" || made != nil {
		t.Errorf("an absent database gave %+v, and made %q", got, made)
	}
}
