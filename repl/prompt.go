package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/chzyer/readline"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/session"
)

// meantAsCommand matches what other shells leave or help with. No statement starts so.
var meantAsCommand = regexp.MustCompile(`(?i)^\s*(exit|quit|help|\\q)\s*;?\s*$`)

// interact runs what is typed on a terminal. An error ends its entry, not the shell.
func (s *shell) interact(ctx context.Context) error {
	e, err := newEditor(s.options)
	if err != nil {
		return err
	}
	defer e.readline.Close()

	// Between statements too, Ctrl-C must not kill the process.
	interrupts := make(chan os.Signal, 1)
	signal.Notify(interrupts, os.Interrupt)
	defer signal.Stop(interrupts)

	fmt.Fprintln(s.stderr, `Sett. Enter ".help" for the commands.`)
	if s.options.Database == "" {
		fmt.Fprintln(s.stderr, `This database is in memory. Run "sett DIR" for one that lasts.`)
	}
	s.sayIfAttached()
	for ctx.Err() == nil {
		switch err := s.runEntry(ctx, e); {
		case err == nil:
			continue
		case errors.Is(err, errQuit), errors.Is(err, syscall.EPIPE):
			return err
		default:
			printFailure(s.stderr, withoutTypedLine(err))
		}
		if e.dropPaste() {
			fmt.Fprintln(s.stderr, "Warning: the rest of the paste was not run")
		}
	}
	return ctx.Err()
}

// printFailure reports why an entry has ended early. Of an interruption's error it prints only
// what is news to the person who pressed Ctrl-C, such as why the archive kept a statement waiting.
func printFailure(stderr io.Writer, err error) {
	label := paletteOf(stderr).red("Error:")
	if !errors.Is(err, context.Canceled) || errors.Is(err, sett.ErrCommitUnknown) {
		fmt.Fprintln(stderr, label, shownError{err, stderr})
		return
	}
	fmt.Fprintln(stderr, "\nInterrupted.")
	for line := range strings.SplitSeq(err.Error(), "\n") { // errors.Join gives each cause a line
		if !strings.Contains(line, context.Canceled.Error()) {
			fmt.Fprintln(stderr, label, escape(line))
		}
	}
}

// runEntry reads and runs lines until no statement is left unfinished.
func (s *shell) runEntry(ctx context.Context, e *editor) error {
	var entry []string
	defer func() { e.remember(entry) }()
	sc := &script{shell: s}
	e.complete = func(before, after string) completion {
		return completer{session.Aside(ctx), s.conn}.complete(strings.Join(append(slices.Clip(entry), before), "\n"), after)
	}
	for len(entry) == 0 || sc.splitter.Pending() {
		lines, err := e.readLines(s.prompt(len(entry) > 0))
		if errors.Is(err, readline.ErrInterrupt) {
			return nil
		}
		if errors.Is(err, io.EOF) {
			if len(entry) > 0 {
				fmt.Fprintln(s.stderr, "Warning: the unfinished statement was not run")
			}
			return errQuit
		}
		entry = append(entry, lines...)
		if len(entry) == 1 && meantAsCommand.MatchString(entry[0]) {
			return errors.New(`commands start with a dot: enter ".quit" to leave, or ".help" for the others`)
		}
		if err := feedUntilInterrupt(ctx, sc, lines); err != nil {
			return err
		}
	}
	return nil
}

func feedUntilInterrupt(ctx context.Context, sc *script, lines []string) error {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	for _, line := range lines {
		if err := sc.feed(ctx, line); err != nil {
			return err
		}
	}
	return nil
}

func (s *shell) prompt(continued bool) string {
	prompt := "sett"
	if continued {
		prompt = " ..."
	}
	if s.conn.InTransaction() {
		prompt += "*"
	}
	return prompt + "> "
}

// withoutTypedLine drops the line number of what was just typed, but not of a file.
func withoutTypedLine(err error) error {
	if placed, ok := errors.AsType[*scriptError](err); ok && placed.name == "" {
		return &scriptError{err: placed.err, place: placed.place}
	}
	return err
}
