// Package repl is Sett's shell: line editing, scripts, dot commands and output.
//
//	repl.Run(ctx, repl.Options{Scripts: []string{"SELECT 1, 'a'"}, Stdout: os.Stdout, Stderr: os.Stderr})
//
// prints "1|a". This package is the inside of the sett command and may change.
package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/settdb/sett"
)

// Options configure [Run].
type Options struct {
	// Database is a folder, ":memory:", or a data source name that starts with
	// "file:". Empty means in memory.
	Database string
	// ReadOnly refuses writes to the database, and to those that .open opens.
	ReadOnly bool
	// Scripts are run in place of Stdin. Each holds SQL or dot commands.
	Scripts []string
	// Mode is one of [Modes]. Empty means a table on a terminal, and a list elsewhere.
	Mode string
	// Header prints the column names above the rows.
	Header bool
	// NullValue, if it is not nil, is printed for NULL.
	NullValue *string
	// Unguarded leaves CSV cells that a spreadsheet would run as formulas as they are.
	Unguarded bool
	// HistoryFile keeps what is typed on a terminal. Empty keeps nothing.
	HistoryFile string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A shell is one connection and the settings that dot commands change.
type shell struct {
	options Options
	db      *sett.DB
	conn    *sett.Conn

	out      *output  // wherever .output or .once sends results; it is flushed after each command
	outFile  *os.File // that of .output
	oncePath string   // where the next result goes
	stderr   io.Writer

	format    format
	timer     bool
	readDepth int
}

// errQuit unwinds the scripts that are running, and ends the shell without an error.
var errQuit = errors.New("quit")

// Run opens the database and runs the scripts, or else Stdin: with a prompt if it
// is a terminal, and as a script if not. It returns a script's first error, in
// words that are safe to print on Stderr.
func Run(ctx context.Context, opts Options) error {
	s := &shell{
		options: opts,
		out:     newOutput(opts.Stdout),
		stderr:  opts.Stderr,
		format:  format{mode: opts.Mode, null: opts.NullValue, unguarded: opts.Unguarded},
	}
	if opts.Header {
		s.format.header = new(true)
	}
	if err := s.run(ctx); err != nil {
		return shownError{err, opts.Stderr}
	}
	return nil
}

func (s *shell) run(ctx context.Context) error {
	if s.format.mode != "" {
		if err := checkMode(s.format.mode); err != nil {
			return err
		}
	}
	err := s.connect(s.options.Database, s.options.ReadOnly)
	if err != nil {
		return err
	}
	if err = s.runInput(ctx); errors.Is(err, errQuit) {
		err = nil
	}
	if s.conn.InTransaction() {
		const notice = "the open transaction is rolled back"
		if err != nil {
			err = fmt.Errorf("%w\n%s", err, notice)
		} else {
			fmt.Fprintln(s.stderr, "Warning:", notice)
		}
	}
	return errors.Join(err, s.closeOutput(), s.disconnect())
}

func (s *shell) runInput(ctx context.Context) error {
	opts := s.options
	switch {
	case len(opts.Scripts) > 0:
		for i, text := range opts.Scripts {
			name := ""
			if len(opts.Scripts) > 1 {
				name = fmt.Sprint("argument ", i+1)
			}
			if err := s.runScript(ctx, name, strings.NewReader(text)); err != nil {
				return err
			}
		}
		return nil
	case isTerminal(opts.Stdin):
		return s.interact(ctx)
	}
	return s.runScript(ctx, "", opts.Stdin)
}
