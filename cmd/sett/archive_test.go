//go:build unix

package main

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/s3test"
)

func TestAScriptLearnsOfAnArchivesFaultsByTheExitStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	url := "file://" + t.TempDir()
	want := func(status int, part string, args ...string) {
		t.Helper()
		if got := runSett(t, "", args...); got.Status != status || !strings.Contains(got.Stdout+got.Stderr, part) {
			t.Errorf("%q gave %+v, want status %d and %q", args, got, status, part)
		}
	}
	want(1, "holds no database", ":memory:", ".archive verify "+url)
	want(1, "holds no database", ":memory:", ".restore "+url+" copy")
	want(0, "", "shop?archive="+url, "CREATE TABLE t AS SELECT 'kept'")
	want(0, "1|", ":memory:", ".archive verify "+url)
	want(0, "kept", ":memory:", ".restore "+url+" copy", ".open copy", "SELECT * FROM t")
	want(1, "another database", "other?archive="+url, "SELECT 1")
}

func TestCtrlCSaysWhyTheArchiveKeptAStatementWaiting(t *testing.T) {
	t.Chdir(t.TempDir())
	archive := filepath.Join(t.TempDir(), "archive")
	if err := os.Mkdir(archive, 0o700); err != nil {
		t.Fatal(err)
	}
	term := startTerminal(t, nil, "shop?archive=file://"+archive)
	term.await("sett> ")
	term.enter("PRAGMA wait_for_archive;", "")
	if err := os.Rename(archive, archive+".away"); err != nil {
		t.Fatal(err)
	}
	term.press("CREATE TABLE t (x); PRAGMA wait_for_archive;\r")
	for !strings.Contains(runSett(t, "", "shop", ".stats").Stdout, "does not exist") {
		time.Sleep(10 * time.Millisecond)
	}
	term.press(ctrlC)
	term.await("Interrupted.\nError: archive file://")
	term.await("does not exist")
}

func TestCtrlCStopsTheWorkOnAnArchiveThatDoesNotAnswer(t *testing.T) {
	t.Chdir(t.TempDir())
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	t.Cleanup(silent.Close)
	s3test.Setenv(t, silent.URL)
	term := startShell(t)
	for command, shown := range map[string]string{".restore s3://backups/shop copy": "Restoring the archive", ".archive verify s3://backups/shop": "Verifying the archive"} {
		term.press(command + "\r")
		term.await(shown)
		term.press(ctrlC)
		term.await("Interrupted.")
		term.await("sett> ")
	}
	if left, _ := filepath.Glob("*copy*"); left != nil {
		t.Errorf("an interrupted restore left %q", left)
	}
}
