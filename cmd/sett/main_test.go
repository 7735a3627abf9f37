package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// TestMain lets the tests start this binary as the command.
func TestMain(m *testing.M) {
	if os.Getenv("RUN_AS_SETT") != "" {
		main()
	}
	os.Exit(m.Run())
}

func command(t *testing.T, stdin string, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = append(os.Environ(), "RUN_AS_SETT=1")
	cmd.Stdin = strings.NewReader(stdin)
	return cmd
}

type outcome struct {
	Stdout, Stderr string
	Status         int
}

func runSett(t *testing.T, stdin string, args ...string) outcome {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := command(t, stdin, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func expect(t *testing.T, want, got outcome) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestArgumentsAndExitStatus(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, test := range []struct {
		stdin string
		args  []string
		want  outcome
	}{
		{"SELECT 1, 'a';", nil, outcome{Stdout: "1|a\n"}},
		{"CREATE TABLE t (n); INSERT INTO t VALUES (7);", []string{"db"}, outcome{}},
		{"", []string{"-header", "db", "SELECT n FROM t"}, outcome{Stdout: "n\n7\n"}},
		{"", []string{"db", "-- a\nSELECT 1 a", "--header", "SELECT 2 b"}, outcome{Stdout: "a\n1\nb\n2\n"}},
		{"", []string{"file:db?sync=off", ".tables"}, outcome{Stdout: "t\n"}},
		{"", []string{"-csv", "-nullvalue", "none", "db", "SELECT '=1', NULL"}, outcome{Stdout: "\"'=1\",none\n"}},
		{"", []string{"-csv", "db", "SELECT '=1'", "-unguarded"}, outcome{Stdout: "=1\n"}},
		{"", []string{"-readonly", "-json", "db", "SELECT n FROM t"}, outcome{Stdout: `[{"n":7}]` + "\n"}},
		{"SELECT 1;\nDROP TABLE absent;\nSELECT 2;", nil, outcome{"1\n", "Error: line 2: no such table: absent\n", 1}},
		{"", []string{"-test"}, outcome{"", "Error: -test needs a file or a folder; see sett -help\n", 2}},
		{"", []string{"-rewrite", "db"}, outcome{"", "Error: -rewrite needs -test; see sett -help\n", 2}},
	} {
		expect(t, test.want, runSett(t, test.stdin, test.args...))
	}
	if got := runSett(t, "", "db", "-nonsense"); got.Status != 2 || !strings.Contains(got.Stderr, "Usage:") {
		t.Errorf("an unknown flag gave %+v", got)
	}
	for flag, want := range map[string]string{"-help": "Usage:", "-version": "sett "} {
		if got := runSett(t, "", flag); got.Status != 0 || !strings.HasPrefix(got.Stdout, want) {
			t.Errorf("%s gave %+v", flag, got)
		}
	}
	if got := runSett(t, "", "-readonly", "db", "DELETE FROM t"); got.Status != 1 || !strings.Contains(got.Stderr, "read-only") {
		t.Errorf("a write under -readonly gave %+v", got)
	}
}

func TestTestFlagReportsAndRewrites(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, outcome{"0 passed, 1 failed\n", "Error: .: no records: the folder holds no .slt or .test file\n", 1},
		runSett(t, "", "-test", "."))

	if err := os.WriteFile("a.slt", []byte("statement ok\nSELECT 1\n\nquery I\nSELECT 1 + 1\n----\n3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got := runSett(t, "", "-test", ".")
	if got.Status != 1 || !strings.HasPrefix(got.Stdout, "a.slt:4: ") || !strings.HasSuffix(got.Stdout, "\n1 passed, 1 failed\n") {
		t.Errorf("a wrong result gave %+v", got)
	}
	expect(t, outcome{Stdout: "2 passed, 0 failed\n"}, runSett(t, "", "-test", "a.slt", "-rewrite"))
	expect(t, outcome{Stdout: "4 passed, 0 failed\n"}, runSett(t, "", "-test", "a.slt", "."))
}

func TestOnceDoesNotReplaceTheFileBehindStandardOutput(t *testing.T) {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd := command(t, "", ":memory:", "SELECT 1", ".once /dev/stdout", "SELECT 2", "SELECT 3")
	cmd.Stdout = log
	ran := cmd.Run()
	if text, err := os.ReadFile(log.Name()); string(text) != "1\n2\n3\n" {
		t.Errorf("the file holds %q (%v, %v)", text, ran, err)
	}
}

func TestClosedPipeEndsQuietly(t *testing.T) {
	var stderr strings.Builder
	cmd := command(t, strings.Repeat(fmt.Sprintf("SELECT '%01000d';\n", 0), 2000))
	cmd.Stderr = &stderr
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
		t.Error(err)
	}
	stdout.Close()
	_ = cmd.Wait() // the status is compared below
	expect(t, outcome{Status: 141}, outcome{Stderr: stderr.String(), Status: cmd.ProcessState.ExitCode()})
}

func TestChinookLoadsAndAnswersInANewProcess(t *testing.T) {
	script, err := os.ReadFile("../../../shared/data/chinook.sql")
	if err != nil {
		t.Skipf("the Chinook sample is absent: %v", err)
	}
	dir := filepath.Join(t.TempDir(), "chinook")
	expect(t, outcome{}, runSett(t, string(script), dir))

	const latest = "SELECT InvoiceId, Total FROM Invoice WHERE CustomerId = 5 ORDER BY InvoiceDate DESC LIMIT 3"
	expect(t, outcome{Stdout: "361|8.91\n306|16.86\n295|1.98\nok\n"}, runSett(t, "", dir, latest, "PRAGMA integrity_check"))
	for query, want := range map[string]string{
		latest: "IFK_InvoiceCustomerId",
		"SELECT InvoiceId, Total FROM Invoice WHERE Total > 5": "Full scan",
	} {
		if plan := runSett(t, "", dir, "EXPLAIN "+query); !strings.Contains(plan.Stdout, want) {
			t.Errorf("the plan of %s lacks %q: %+v", query, want, plan)
		}
	}
}
