package repl

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/settdb/sett/parser"
)

// A script takes lines, and runs each statement as soon as it is complete.
type script struct {
	shell    *shell
	name     string // for errors; empty if there is no other script to tell it from
	line     int
	splitter parser.Splitter
}

// runScript streams r, and stops at the first error.
func (s *shell) runScript(ctx context.Context, name string, r io.Reader) error {
	sc := &script{shell: s, name: name}
	lines := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	for {
		line, readErr := lines.ReadString('\n')
		if readErr != nil && !errors.Is(readErr, io.EOF) {
			return readErr
		}
		if line != "" {
			if err := sc.feed(ctx, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")); err != nil {
				return err
			}
		}
		if readErr != nil {
			break
		}
	}
	if last, ok := sc.splitter.Flush(); ok {
		return sc.execute(ctx, last)
	}
	return nil
}

// feed takes a line without its line end.
func (sc *script) feed(ctx context.Context, line string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	sc.line++
	start := strings.TrimSpace(line)
	if !sc.splitter.Pending() && hidesLines(start) {
		return sc.place(errors.New("a carriage return (CR) alone does not end a line: use LF or CRLF"))
	}
	if !sc.splitter.Pending() { // as SQL, such a line would wait for a semicolon
		if err := refuseLacking(start); err != nil {
			return sc.place(err)
		}
	}
	if sc.splitter.Pending() || !strings.HasPrefix(start, ".") && !strings.HasPrefix(start, "#") {
		return sc.execute(ctx, sc.splitter.Feed(line)...)
	}
	sc.splitter.Feed("") // it counts the lines too
	if strings.HasPrefix(start, "#") {
		return nil
	}
	return sc.place(withoutPasswords(sc.shell.runCommand(ctx, start), start))
}

// hidesLines reports whether a CR lies in a comment or a command that runs to the end
// of the line, and so would swallow the rest of a script whose lines end in CR.
func hidesLines(line string) bool {
	if !strings.Contains(line, "\r") {
		return false
	}
	// Statements put after each CR show whether a line feed there would split differently.
	statements := func(lineEnd string) (n int) {
		for range parser.Split(strings.ReplaceAll(line, "\r", lineEnd+"x;x;")) {
			n++
		}
		return n
	}
	return line[0] == '.' || line[0] == '#' || statements("\r") != statements("\n")
}

func (sc *script) execute(ctx context.Context, pieces ...parser.Piece) error {
	for _, piece := range pieces {
		if err := sc.shell.runStatement(ctx, piece); err != nil {
			return newStatementError(sc.name, piece, cmp.Or(refuseLacking(piece.Text), err))
		}
	}
	return nil
}

// place leaves alone an error from a script that this one read.
func (sc *script) place(err error) error {
	if _, placed := errors.AsType[*scriptError](err); placed || err == nil {
		return err
	}
	return &scriptError{name: sc.name, line: sc.line, err: err}
}
