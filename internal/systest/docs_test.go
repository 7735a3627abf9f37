package systest

import (
	"fmt"
	"iter"
	"os"
	osexec "os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/parser"
	"github.com/settdb/sett/repl"
)

func allPages() []string {
	return append(must(filepath.Glob(repository+"/docs/*.md")), repository+"/README.md")
}

func readPage(path string) string {
	return strings.ReplaceAll(string(must(os.ReadFile(path))), "\r\n", "\n")
}

// pagesWith yields the path and text of each page that has a code block of this kind.
func pagesWith(t *testing.T, kind string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		found := false
		for _, path := range allPages() {
			page := readPage(path)
			if len(blocksOf(page, kind)) == 0 {
				continue
			}
			if found = true; !yield(path, page) {
				return
			}
		}
		if !found {
			t.Errorf("no page has a block of %s", kind)
		}
	}
}

func blocksOf(page, kind string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?ms)^```"+kind+"\n(.*?)^```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

// TestDocsShowWhatTheShellPrints runs each page's "sql run" blocks on one new database.
func TestDocsShowWhatTheShellPrints(t *testing.T) {
	for path, page := range pagesWith(t, "sql run") {
		script, want := docsScript(page)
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

// A plain "sql" block speaks of the README's shop. One that is only a grammar is marked "sql syntax".
func TestDocsStatementsRunOnTheShop(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, string(must(os.ReadFile(repository+"/examples/shop.sql"))))
	for path, page := range pagesWith(t, "sql") {
		for _, block := range blocksOf(page, "sql") {
			args := make([]any, strings.Count(block, "?"))
			if _, err := db.Exec(t.Context(), block, args...); err != nil {
				t.Errorf("%s: %s: %v", path, block, err)
			}
		}
	}
}

func TestDocsGoHoldsValidSQL(t *testing.T) {
	call := regexp.MustCompile(`\.(?:Exec|Query|QueryRow)\((?:ctx, )?("[^"]*")`)
	for path, page := range pagesWith(t, "go") {
		for _, match := range call.FindAllStringSubmatch(strings.Join(blocksOf(page, "go"), ""), -1) {
			for piece := range parser.Split(must(strconv.Unquote(match[1]))) {
				if _, err := piece.Parse(); err != nil {
					t.Errorf("%s: %s: %v", path, piece.Text, err)
				}
			}
		}
	}
}

// TestDocsSessionsAreReal runs the sett commands of each page's "console" blocks in one new folder.
func TestDocsSessionsAreReal(t *testing.T) {
	if _, err := osexec.LookPath("sh"); err != nil || testing.Short() {
		t.Skip("it builds the command, and needs sh")
	}
	bin := t.TempDir()
	if output, err := osexec.Command("go", "build", "-o", bin, repository+"/cmd/sett").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	t.Setenv("PATH", bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
	for path, page := range pagesWith(t, "console") {
		t.Run(filepath.Base(path), func(t *testing.T) {
			dir := t.TempDir()
			if err := os.CopyFS(filepath.Join(dir, "examples"), os.DirFS(repository+"/examples")); err != nil {
				t.Fatal(err)
			}
			session := strings.ReplaceAll(strings.Join(blocksOf(page, "console"), ""), "go run ./cmd/sett", "sett")
			for _, step := range regexp.MustCompile(`(?m)^\$ `).Split(session, -1)[1:] {
				command, shown, _ := strings.Cut(step, "\n")
				replay(t, dir, command, shown)
			}
		})
	}
}

var (
	showsFile = regexp.MustCompile(`^cat ([\w.]+)$`)
	runsSett  = regexp.MustCompile(`(^|\| |&& )sett `)
	typedLine = regexp.MustCompile(`(?m)^ *(?:sett\*?|\.\.\.)> (.*\n)`)
	// An archive's times differ from run to run.
	commitTime = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z`)
	errorLine  = regexp.MustCompile(`(?m)^Error: (?:line \d+: )?(.*\n)`)
)

// replay runs a command that uses sett, or makes the file that a cat shows.
func replay(t *testing.T, dir, command, want string) {
	if file := showsFile.FindStringSubmatch(command); file != nil {
		if err := os.WriteFile(filepath.Join(dir, file[1]), []byte(want), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if !runsSett.MatchString(command) {
		return
	}
	only := func(lines *regexp.Regexp, text string) (kept string) {
		for _, match := range lines.FindAllStringSubmatch(text, -1) {
			kept += match[1]
		}
		return kept
	}
	typed := only(typedLine, want)
	shell := osexec.CommandContext(t.Context(), "sh", "-c", command)
	shell.Dir, shell.Stdin = dir, strings.NewReader(typed)
	output, err := shell.CombinedOutput()
	if err != nil && !errorLine.MatchString(want) {
		t.Errorf("%s: %v", command, err)
	}
	got := string(output)
	if typed != "" { // the page shows a terminal, so only the errors look the same
		want, got = only(errorLine, want), only(errorLine, got)
	}
	if diff := cmp.Diff(commitTime.ReplaceAllString(want, "TIME"), commitTime.ReplaceAllString(got, "TIME")); diff != "" {
		t.Errorf("%s (-page +shell):\n%s", command, diff)
	}
}
