// Package repl is Sett's shell: line editing, scripts, dot commands and output.
//
//	repl.Run(ctx, repl.Options{Scripts: []string{"SELECT 1, 'a'"}, Stdout: os.Stdout, Stderr: os.Stderr})
//
// prints "1|a". This package is the inside of the sett command and may change.
package repl

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/chzyer/readline"

	"github.com/settdb/sett"
)

// Options configure [Run].
type Options struct {
	// Database is a folder, ":memory:", or a data source name that starts with
	// "file:". Empty means in memory.
	Database string
	// Scripts are run in place of Stdin. Each holds SQL or dot commands.
	Scripts []string
	// Header prints the column names above the rows.
	Header bool
	// HistoryFile keeps what is typed on a terminal. Empty keeps nothing.
	HistoryFile string

	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// A shell is one connection and the settings that dot commands change.
type shell struct {
	conn      *sett.Conn
	out       *output // wherever .output or .once sends results; it is flushed after each command
	stderr    io.Writer
	readDepth int
}

// errQuit unwinds the scripts that are running, and ends the shell without an error.
var errQuit = errors.New("quit")

// Run opens the database and runs the scripts, or else Stdin: with a prompt if it
// is a terminal, and as a script if not. It returns a script's first error, in
// words that are safe to print on a terminal.
func Run(ctx context.Context, opts Options) error {
	if err := run(ctx, opts); err != nil {
		return escapedError{err}
	}
	return nil
}

func run(ctx context.Context, opts Options) error {
	db, err := sett.Open(dataSourceName(opts.Database))
	if err != nil {
		return err
	}
	s := &shell{
		conn:   db.Conn(),
		out:    &output{w: bufio.NewWriter(opts.Stdout), terminal: isTerminal(opts.Stdout), header: opts.Header},
		stderr: opts.Stderr,
	}
	if err = s.runInput(ctx, opts); errors.Is(err, errQuit) {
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
	return errors.Join(err, s.conn.Close(), db.Close())
}

func (s *shell) runInput(ctx context.Context, opts Options) error {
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
		return s.interact(ctx, opts)
	}
	return s.runScript(ctx, "", opts.Stdin)
}

// dataSourceName keeps a '?' in a folder's name from starting options.
func dataSourceName(database string) string {
	if database == "" || database == ":memory:" || strings.HasPrefix(database, "file:") {
		return cmp.Or(database, ":memory:")
	}
	return "file:" + url.PathEscape(database)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && readline.IsTerminal(int(file.Fd()))
}
