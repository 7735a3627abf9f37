package systest

import (
	"go/format"
	"io"
	"os"
	process "os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/repl"
)

// TestDocsShowWhatTheShellPrints checks the tutorial's SQL. Its program then works on the database that the SQL leaves.
func TestDocsTutorialProgramPrintsWhatThePageShows(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program")
	}
	page, dir := readPage(repository+"/docs/tutorial.md"), t.TempDir()
	programs, outputs := blocksOf(page, "go program"), blocksOf(page, "text output")
	if len(programs) != 1 || len(outputs) != 1 {
		t.Fatalf("the page has %d programs and %d outputs, want one of each", len(programs), len(outputs))
	}
	if diff := cmp.Diff(programs[0], string(must(format.Source([]byte(programs[0]))))); diff != "" {
		t.Errorf("(-page +gofmt):\n%s", diff)
	}
	script, _ := docsScript(page)
	var complaints strings.Builder
	if err := repl.Run(t.Context(), repl.Options{Database: filepath.Join(dir, "game"), Scripts: []string{script}, Stdout: io.Discard, Stderr: &complaints}); err != nil {
		t.Fatalf("%v: %s", err, &complaints)
	}

	// Built from here, the program finds Sett in this module, and so needs no go.mod of its own.
	source, binary := filepath.Join(dir, "main.go"), filepath.Join(dir, "tutorial.exe")
	mustDo(os.WriteFile(source, []byte(programs[0]), 0o600))
	if output, err := process.CommandContext(t.Context(), "go", "build", "-o", binary, source).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	program := process.CommandContext(t.Context(), binary)
	program.Dir = dir
	got, err := program.CombinedOutput()
	if diff := cmp.Diff(outputs[0], string(got)); err != nil || diff != "" {
		t.Errorf("error %v, (-page +program):\n%s", err, diff)
	}
}
