package parser_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/parser"
)

// scripts maps to the texts of the pieces. One that is not terminated ends in "…".
var scripts = map[string][]string{
	"":                                   nil,
	" ;; -- a;\n/* b;\n; */; /* c":       nil,
	"SELECT 1;SELECT\n2 ; SELECT 3\n":    {"SELECT 1", "SELECT\n2", "SELECT 3…"},
	"a ';\n'';' \";\n\" [;\n] `;\n`; b;": {"a ';\n'';' \";\n\" [;\n] `;\n`", "b"},
	"a -- ;\n/* ;\n*/ x';\n'; b '; c;":   {"a -- ;\n/* ;\n*/ x';\n'", "b '; c;…"},
	"a \"\\\"; b /* ;":                   {`a "\"`, "b /* ;…"},

	"zadd k 1 it's\r\nZREM k -- [a /*; SELECT\n1;ZCARD k": {"zadd k 1 it's", "ZREM k -- [a /*", "SELECT\n1", "ZCARD k"},
	"ZADD ';\n' \"\\\";\n\\\"\"\nZADD \"a\n":              {"ZADD ';\n' \"\\\";\n\\\"\"", "ZADD \"a…"},
	"EXPLAIN\nQUERY PLAN ZCARD k\nSELECT zcard\nk;":       {"EXPLAIN\nQUERY PLAN ZCARD k", "SELECT zcard\nk"},

	"CREATE TEMP TRIGGER g BEGIN a; SELECT CASE END; END; b;": {"CREATE TEMP TRIGGER g BEGIN a; SELECT CASE END; END", "b"},
	"CREATE TRIGGER g; BEGIN; a; END;":                        {"CREATE TRIGGER g", "BEGIN", "a", "END"},
}

func feed(script string) []parser.Piece {
	var splitter parser.Splitter
	var pieces []parser.Piece
	for line := range strings.Lines(script) {
		pieces = append(pieces, splitter.Feed(strings.TrimSuffix(line, "\n"))...)
	}
	if last, ok := splitter.Flush(); ok {
		pieces = append(pieces, last)
	}
	return pieces
}

func checkFeedingAgrees(t *testing.T, script string) {
	t.Helper()
	if diff := cmp.Diff(slices.Collect(parser.Split(script)), feed(script)); diff != "" {
		t.Errorf("%q splits differently line by line:\n%s", script, diff)
	}
}

func TestScriptsSplitIntoStatements(t *testing.T) {
	for script, want := range scripts {
		var got []string
		for piece := range parser.Split(script) {
			if !piece.Terminated {
				piece.Text += "…"
			}
			got = append(got, piece.Text)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q:\n%s", script, diff)
		}
		checkFeedingAgrees(t, script)
	}
}

func TestPiecesKnowTheirPlace(t *testing.T) {
	const script = "\uFEFFSELECT 'é'; ZCARD k\r\n-- note\r\n  SELECT\r\n 1 2"
	want := []parser.Piece{
		{Text: "SELECT 'é'", Offset: 3, Line: 1, Column: 1, Terminated: true},
		{Text: "ZCARD k", Offset: 16, Line: 1, Column: 13, Command: true, Terminated: true},
		{Text: "SELECT\r\n 1 2", Offset: 36, Line: 3, Column: 3},
	}
	if diff := cmp.Diff(want, slices.Collect(parser.Split(script))); diff != "" {
		t.Error(diff)
	}
	checkFeedingAgrees(t, script)
	if _, err := want[2].Parse(); err == nil || !strings.Contains(err.Error(), "line 4, column 4:") {
		t.Errorf("got %v, want an error at line 4, column 4", err)
	}
}

func TestSplitterKnowsWhenMoreIsNeeded(t *testing.T) {
	var splitter parser.Splitter
	for _, step := range []struct {
		line    string
		pieces  int
		pending bool
	}{
		{"-- note", 0, false}, {"/* open", 0, true}, {"*/ ", 0, false},
		{"SELECT", 0, true}, {"1; SELECT 2; SELECT ';", 2, true}, {"'; -- done", 1, false},
		{"ZCARD k", 1, false}, {"EXPLAIN", 0, true},
	} {
		if got := len(splitter.Feed(step.line)); got != step.pieces || splitter.Pending() != step.pending {
			t.Errorf("after %q: %d pieces, pending %t", step.line, got, splitter.Pending())
		}
	}
	if _, ok := splitter.Flush(); !ok || splitter.Pending() {
		t.Errorf("Flush gave %t and left pending %t", ok, splitter.Pending())
	}
}

func TestSplitterCopiesALongStatementOnlyAFewTimes(t *testing.T) {
	script := "SELECT '" + strings.Repeat("one line of a long string;\n", 100_000) + "';"
	var pieces []parser.Piece
	if bytes := allocated(func() { pieces = feed(script) }); bytes > 10*len(script) {
		t.Errorf("allocated %d bytes for a script of %d", bytes, len(script))
	}
	if len(pieces) != 1 || pieces[0].Text+";" != script {
		t.Errorf("got %d pieces, want the whole script as one", len(pieces))
	}
}
