package sett_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/repl"
)

// TestDocsShowWhatTheShellPrints runs each page's "sql run" blocks on one new database.
func TestDocsShowWhatTheShellPrints(t *testing.T) {
	readme, _ := filepath.Glob("README.md")
	docs, _ := filepath.Glob("docs/*.md")
	ran := 0
	for _, path := range append(readme, docs...) {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		script, want := docsScript(string(page))
		if want == "" {
			continue
		}
		ran++
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Chdir(t.TempDir())
			var got strings.Builder
			if err := repl.Run(t.Context(), repl.Options{Scripts: []string{script}, Stdout: &got, Stderr: &got}); err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(strings.Split(want, "\n"), strings.Split(got.String(), "\n")); diff != "" {
				t.Errorf("(-page +shell):\n%s", diff)
			}
		})
	}
	if ran == 0 {
		t.Error("no page has a block to run")
	}
}

// docsScript returns a page's blocks as one script with the page's line numbers, and what
// that should print. In a block, a line that starts with "--" is output of the statement above.
// Each result and each block is followed by a mark, which shows where on the page a difference lies.
func docsScript(page string) (script, output string) {
	var in, out strings.Builder
	lines, running := strings.Split(page, "\n"), false
	for i, line := range lines {
		result, isResult := strings.CutPrefix(line, "--")
		marked := false
		switch {
		case strings.HasPrefix(line, "```"):
			marked, running = running, line == "```sql run"
		case running && isResult:
			fmt.Fprintln(&out, strings.TrimPrefix(result, " "))
			marked = i+1 < len(lines) && !strings.HasPrefix(lines[i+1], "--")
		case running:
			in.WriteString(line)
		}
		if marked {
			fmt.Fprintf(&in, "SELECT 'line %d';", i+1)
			fmt.Fprintf(&out, "line %d\n", i+1)
		}
		in.WriteString("\n")
	}
	return in.String(), out.String()
}
