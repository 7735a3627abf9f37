package repl

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// makeArchive leaves the archive of a database whose table t had the row 1 at a moment, and then got 2.
func makeArchive(t *testing.T, options string) (url, moment string) {
	t.Helper()
	url = "file:///" + strings.TrimPrefix(filepath.ToSlash(t.TempDir()), "/")
	opts := Options{Database: t.TempDir() + "?sync=off&archive=" + url + options, Scripts: []string{"PRAGMA wait_for_archive; CREATE TABLE t (x); INSERT INTO t VALUES (1)"}}
	expect(t, outcome{}, runShell(t, opts))
	moment = time.Now().In(time.FixedZone("", 2*3600)).Format(time.RFC3339Nano)
	opts.Scripts = []string{"INSERT INTO t VALUES (2)"}
	expect(t, outcome{}, runShell(t, opts))
	return url, moment
}

func expectRestored(t *testing.T, args, database, rows string) {
	t.Helper()
	got := pipe(t, ".restore "+args+"\n.open "+database+"\nSELECT x FROM t;")
	if said, rest, _ := strings.Cut(got.Stdout, "\n"); !strings.HasPrefix(said, "Restored to the commit of 20") || rest != rows || got.Err != "" {
		t.Errorf(".restore %s gave %+v, want the rows %q", args, got, rows)
	}
}

func expectError(t *testing.T, script, part string) {
	t.Helper()
	if got := pipe(t, script); !strings.Contains(got.Err, part) || strings.Contains(got.Err, "s3cret") {
		t.Errorf("%s gave %+v, want an error with %q", script, got, part)
	}
}

func TestAnArchiveIsListedAndRestoredToTheTimesListed(t *testing.T) {
	t.Chdir(t.TempDir())
	url, moment := makeArchive(t, "")
	listed := pipe(t, ".archive list "+url)
	expect(t, listed, pipe(t, ".archive verify "+url))
	span := strings.Split(listed.Stdout, "|")
	if len(span) != 6 || span[0] != "1" {
		t.Fatalf("got %+v, want one history", listed)
	}
	expectRestored(t, url+" a", "a", "1\n2\n")
	expectRestored(t, url+" b "+moment, "b", "1\n")
	expectRestored(t, url+" c "+span[2], "c", "1\n2\n")
	expectRestored(t, url+" d latest 1", "d", "1\n2\n")
	if got := pipe(t, ".restore "+url+" e "+span[1]+"\n.open e\n.tables"); got.Err != "" || strings.Count(got.Stdout, "\n") != 1 {
		t.Errorf("the start of the span gave %+v, want no table", got)
	}
	for script, want := range map[string]string{
		".restore " + url + " a":                      "overwrites nothing",
		".restore " + url + " f yesterday":            "a time with its zone",
		".restore " + url + " f 2026-03-01T14:30:00":  "a time with its zone",
		".restore " + url + " f 0001-01-01T00:00:00Z": "a time with its zone",
		".restore " + url + " f 2001-01-01T00:00:00Z": span[1][:len("2006-01-02T15:04")],
		".restore " + url + " f latest 0":             "history's number",
		".restore " + url + " f latest 2":             "history 2",
		".restore " + url + "/absent f":               "does not exist",
		".restore a f":                                "by its URL",
		".restore today.bak f latest":                 "only an archive",
		".restore s3://id:s3cret@bucket f":            "password",
		".archive list s3://id:s3cret@bucket":         "password",
		".archive show " + url:                        "usage",
		".archive verify " + url + "/absent":          "does not exist",
	} {
		expectError(t, script, want)
	}
	if _, err := os.Stat("f"); err == nil {
		t.Error("a restore that failed has left its folder")
	}
}

func TestVerifyNamesEachObjectThatIsDamaged(t *testing.T) {
	url, _ := makeArchive(t, "")
	folder, damaged := filepath.FromSlash(strings.TrimPrefix(url, "file://")), 0
	err := filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		whole, err := os.ReadFile(path)
		if err != nil || len(whole) == 0 {
			return err
		}
		writeFile(t, path, string(whole[:len(whole)/2]))
		expectError(t, ".archive verify "+url, entry.Name())
		writeFile(t, path, string(whole))
		damaged++
		return nil
	})
	if err != nil || damaged < 3 {
		t.Errorf("damaged %d objects: %v", damaged, err)
	}
}

func TestTheShellSaysHowToGiveAnArchiveItsKey(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFile(t, "key", strings.Repeat("ab", 16))
	url, _ := makeArchive(t, "&key_file=key")
	expectError(t, ".restore "+url+" copy", "key_file=PATH")
	expectError(t, ".archive verify "+url, "after the URL")
	if got := pipe(t, ".archive verify "+url+" key"); got.Err != "" || !strings.HasPrefix(got.Stdout, "1|") {
		t.Errorf("with the key: %+v", got)
	}
	expectRestored(t, url+" copy?key_file=key", "copy?key_file=key", "1\n2\n")
}
