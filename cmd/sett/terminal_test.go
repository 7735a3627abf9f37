//go:build unix

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

const (
	ctrlC, ctrlD, ctrlG, ctrlR = "\x03", "\x04", "\a", "\x12"
	up, left, del              = "\x1b[A", "\x1b[D", "\x1b[3~"

	// The terminal's next prompt follows this.
	reading = "\x1b[?2004h"
	forever = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "
)

// A terminal is the command, running in a pseudo-terminal of 60 columns.
type terminal struct {
	t      *testing.T
	cmd    *exec.Cmd
	pty    *os.File
	chunks chan string
	unread string
}

func startTerminal(t *testing.T, env []string, args ...string) *terminal {
	t.Helper()
	return startOnTerminal(t, command(t, "", args...), env)
}

func startOnTerminal(t *testing.T, cmd *exec.Cmd, env []string) *terminal {
	t.Helper()
	cmd.Stdin = nil
	cmd.Env = append(append(cmd.Env, "TERM=xterm", "NO_COLOR=1", "SETT_HISTORY="), env...)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 60})
	if err != nil {
		t.Fatal(err)
	}
	term := &terminal{t: t, cmd: cmd, pty: file, chunks: make(chan string)}
	go func() {
		defer close(term.chunks)
		for buffer := make([]byte, 4096); ; {
			n, err := file.Read(buffer)
			if err != nil {
				return
			}
			term.chunks <- string(buffer[:n])
		}
	}()
	t.Cleanup(func() { // the test's context has killed the process by now
		for range term.chunks { //nolint:revive // it only drains
		}
		_ = cmd.Wait()
		file.Close()
	})
	return term
}

func startShell(t *testing.T, env ...string) *terminal {
	t.Helper()
	term := startTerminal(t, env)
	term.await("sett> ")
	return term
}

// await returns what is printed up to the end of the text.
func (term *terminal) await(text string) string {
	term.t.Helper()
	timeout := time.After(time.Minute)
	for {
		if before, after, found := strings.Cut(term.unread, text); found {
			term.unread = after
			return before + text
		}
		select {
		case chunk, open := <-term.chunks:
			if !open {
				term.t.Fatalf("the shell ended without printing %q:\n%q", text, term.unread)
			}
			term.unread = strings.ReplaceAll(term.unread+chunk, "\r\n", "\n")
		case <-timeout:
			term.t.Fatalf("%q was not printed:\n%q", text, term.unread)
		}
	}
}

func (term *terminal) press(keys string) {
	term.t.Helper()
	if _, err := term.pty.WriteString(keys); err != nil {
		term.t.Fatal(err)
	}
}

// enter presses the keys and Enter, and expects this output before the next prompt, which it returns.
func (term *terminal) enter(keys, want string) (prompt string) {
	term.t.Helper()
	term.press(keys + "\r")
	term.await("\x1b[?2004l")
	if got := strings.TrimSuffix(term.await(reading), reading); got != want {
		term.t.Errorf("%q printed\n%s\nwant\n%s", keys, got, want)
	}
	return regexp.MustCompile(`[^\r]*$`).FindString(term.await("> "))
}

func (term *terminal) leave(keys string) {
	term.t.Helper()
	term.press(keys)
	for chunk := range term.chunks {
		term.unread += chunk
	}
	if err := term.cmd.Wait(); err != nil {
		term.t.Errorf("%v after %q", err, term.unread)
	}
}

func pasted(text string) string {
	return "\x1b[200~" + strings.ReplaceAll(text, "\n", "\r") + "\x1b[201~"
}

func TestTerminalGetsTablesThatFit(t *testing.T) {
	term := startShell(t)
	term.enter("SELECT 1 n, '山田' who, NULL z, char(27) || '[2J' || printf('%.45c', 'x') note;", `┌───┬──────┬──────┬────────────────────────────────────────┐
│ n │ who  │ z    │ note                                   │
├───┼──────┼──────┼────────────────────────────────────────┤
│ 1 │ 山田 │ NULL │ \x1b[2Jxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx │
│   │      │      │ xxxxxxxxxxxxxx                         │
└───┴──────┴──────┴────────────────────────────────────────┘
1 row
`)
	term.enter("CREATE TABLE t (n); SELECT * FROM t; INSERT INTO t VALUES (1), (2);", "0 rows\n2 rows changed\n")
	if err := pty.Setsize(term.pty, &pty.Winsize{Rows: 24, Cols: 20}); err != nil {
		t.Fatal(err)
	}
	term.enter("SELECT 1234567 a, 7654321 b;", "── row 1 ──\na        │ 1234567\nb        │ 7654321\n1 row\n")
}

func TestErrorsHaveACaretAndDoNotEndTheShell(t *testing.T) {
	term := startShell(t)
	term.enter("SELECT '語', nme;", "Error: no such column: nme\n  SELECT '語', nme\n               ^\n")
	term.enter("SELECT 1,", "")
	term.press("  2 + FROM;\r")
	term.await("Error: syntax error at line 2, column 7")
	term.await("\n    2 + FROM\n        ^\n")

	script := startTerminal(t, nil, ":memory:", "BEGIN; SELECT nme")
	script.await("Error: line 1: no such column: nme\n  SELECT nme\n         ^\nthe open transaction is rolled back\n")
}

func TestExitWithoutADotGetsAHint(t *testing.T) {
	term := startShell(t)
	term.enter("exit", `Error: commands start with a dot: enter ".quit" to leave, or ".help" for the others`+"\n")
	term.leave(".quit\r")
}

func TestColoursUnlessRefused(t *testing.T) {
	colour := regexp.MustCompile(`\x1b\[[\d;]*m`)
	for env, want := range map[string]bool{"NO_COLOR=": true, "NO_COLOR=1": false} {
		term := startShell(t, env)
		term.leave("SELECT NULL; SELECT x;\r" + ctrlR + "x" + ctrlG + ".quit\r")
		if colour.MatchString(term.unread) != want {
			t.Errorf("with %s: %q", env, term.unread)
		}
	}
}

func TestPromptShowsATransactionAndLeavingRollsItBack(t *testing.T) {
	term := startShell(t)
	for _, step := range [][2]string{{"BEGIN", " ...> "}, {";", "sett*> "}, {"COMMIT", " ...*> "}, {";", "sett> "}, {"BEGIN;", "sett*> "}} {
		if got := term.enter(step[0], ""); got != step[1] {
			t.Errorf("the prompt after %s is %q", step[0], got)
		}
	}
	term.leave(ctrlD)
	term.await("Warning: the open transaction is rolled back")
}

func TestRowsStreamUntilCtrlCCancelsOnlyTheStatement(t *testing.T) {
	term := startShell(t)
	term.enter("CREATE TABLE t (n); BEGIN; INSERT INTO t VALUES (41);", "1 row changed\n")
	for statement, sign := range map[string]string{
		forever + "SELECT n FROM c;":                             " 2500 │",
		forever + "SELECT n FROM c WHERE n = 7;":                 "│ 7 │",
		"SELECT 7;" + forever + "SELECT max(n) FROM c;":          "1 row",
		"SELECT 8;" + forever + "INSERT INTO t SELECT n FROM c;": "1 row",
	} {
		term.press(statement + "\r")
		term.await(sign)
		term.press(ctrlC)
		term.await("Interrupted.")
		term.await("sett*> ")
	}
	term.enter("SELECT 'unfinished", "")
	term.press(ctrlC)
	term.await("sett*> ")
	term.enter(".mode list", "")
	term.enter("SELECT n FROM t;", "41\n")
}

func TestTabCompletesOrLists(t *testing.T) {
	term := startShell(t)
	term.enter(".mode list", "")
	term.enter("CREATE TABLE Users (name, note); INSERT INTO users VALUES ('ada', 1);", "")
	term.enter("SELECT name FROM users", "")
	term.press("WHERE n\t")
	term.await("\nname  note\n")
	term.press("o\t")
	term.await("WHERE note")
	term.enter(";", "ada\n")
	term.press(".schema us\t")
	term.await(".schema Users")
}

func TestPastingKeepsTabsAndStopsAtAnError(t *testing.T) {
	term := startShell(t)
	term.enter(".mode list", "")
	term.enter("SELECT\thex('a\tb');", "610962\n") // from a terminal that does not mark pastes
	term.enter("SELECT ;"+left+pasted("hex('\t"+ctrlC+"')"), "0903\n")

	term.press(pasted("SELECT\n\tlength('" + strings.Repeat("é", 9000) + "');\nSELECT 2"))
	term.await("\n9000\n")
	term.await("sett> SELECT 2")
	term.enter("1;", "21\n")

	term.press(pasted("BEGIN;\nSELECT x;\nCOMMIT;\n"))
	term.await("Warning: the rest of the paste was not run")
	term.await("sett*> ")
}

func TestHistoryKeepsStatementsWholeForTheNextShell(t *testing.T) {
	file := filepath.Join(t.TempDir(), "history")
	first := startShell(t, "SETT_HISTORY="+file)
	first.enter("SELECT 40 -- a comment", "")
	first.leave("+ 2;\rSELECT 'a later comment';\r.quit\r")
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the history file is %v, %v", info, err)
	}

	second := startShell(t, "SETT_HISTORY="+file)
	second.enter(".mode list", "")
	second.enter(strings.Repeat(up, 4), "42\n")
	second.enter(ctrlR+"COMMENT"+ctrlR, "a later comment\n")
	second.enter("SELECT 55"+left+del+ctrlR+"comment"+ctrlG+";", "5\n")
	second.press(ctrlR + "a comm")
	second.await("(search: a comm) SELECT 40 -- a comment↵+ 2;")
	second.press("x")
	second.await("(no match: a commx) SELECT 40")
	second.enter("", "42\n")
}

func TestIndexBuildShowsABarOnATerminal(t *testing.T) {
	term := startShell(t)
	// The expression is slow, so that the bar appears however fast the machine is.
	term.enter("CREATE TABLE t AS "+forever+"SELECT n FROM c LIMIT 100000;", "")
	term.press("CREATE INDEX slow ON t (length(hex(zeroblob(1000000 + n))));\r")
	term.await("% Building slow")
	term.press(ctrlC)
	term.await("Interrupted.")
	term.await("sett> ")
	term.enter(".indexes", "")
}
