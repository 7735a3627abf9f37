// Sett is the shell of the Sett database, and its runner of sqllogictest files.
//
//	$ sett shop "SELECT 1 + 1, 'a'"
//	2|a
//
// Run "sett -help" for the flags, and see docs/shell.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"

	_ "github.com/settdb/sett/ext/etcd" // for the DSN option cluster
	_ "github.com/settdb/sett/ext/resp" // for the DSN option redis
	_ "github.com/settdb/sett/ext/s3"   // for archives at s3://
	"github.com/settdb/sett/repl"
	"github.com/settdb/sett/sqltests"
)

const usage = `Usage:
  sett [flags] [DIR [SQL...]]
        Open the database in the folder DIR, or one in memory. Run the SQL and dot
        commands in the arguments, or else those typed or piped in. If another
        process has DIR open, work through that one.
  sett -serve DSN
        Hold a database open for other processes, until a signal comes. With
        DIR?redis=unix:PATH, serve Redis's clients too.
  sett -test [-rewrite] FILE_OR_FOLDER...
        Run sqllogictest files.

Example:
  sett -csv -header shop "SELECT * FROM users" > users.csv

Flags:
`

const (
	exitFailure     = 1
	exitUsage       = 2
	exitInterrupted = 128 + 2  // as if killed by SIGINT
	exitClosedPipe  = 128 + 13 // as if killed by SIGPIPE
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // so that a write fails, and the database is closed in order
	os.Exit(run(context.Background(), os.Args[1:]))
}

func run(ctx context.Context, args []string) int {
	shell := repl.Options{HistoryFile: historyFile(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}
	tests := sqltests.Options{Output: os.Stdout}

	flags := flag.NewFlagSet("sett", flag.ExitOnError)
	for _, mode := range repl.Modes() {
		flags.BoolFunc(mode, "print rows as after .mode "+mode, func(string) error {
			shell.Mode = mode
			return nil
		})
	}
	flags.Func("nullvalue", "print this `text` for NULL", func(text string) error {
		shell.NullValue = &text
		return nil
	})
	flags.BoolVar(&shell.Unguarded, "unguarded", false, "in CSV, put no apostrophe before text that a spreadsheet would run as a formula")
	flags.BoolVar(&shell.ReadOnly, "readonly", false, "refuse every write to the database")
	showVersion := flags.Bool("version", false, "print the version")
	showHelp := flags.Bool("help", false, "print this help")
	flags.BoolVar(showHelp, "h", false, "the same as -help")
	flags.BoolVar(&shell.Header, "header", false, "print column names above the rows")
	serve := flags.Bool("serve", false, "hold the database open until SIGINT or SIGTERM")
	test := flags.Bool("test", false, "run sqllogictest files, and exit with 1 if a record fails")
	flags.BoolVar(&tests.Rewrite, "rewrite", false, "with -test, replace expected results with the actual ones")
	flags.Usage = func() {
		fmt.Fprint(flags.Output(), usage)
		flags.PrintDefaults()
	}
	operands := parseFlags(flags, args)

	switch {
	case *showHelp:
		flags.SetOutput(os.Stdout)
		flags.Usage()
		return 0
	case *showVersion:
		fmt.Println(version())
		return 0
	case *serve && (*test || tests.Rewrite || len(operands) != 1 || operands[0] == ""):
		return misuse("-serve takes one folder or DSN, and runs nothing")
	case *serve:
		ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // so that a second signal ends a close that hangs
		shell.Database = operands[0]
		return report(repl.Serve(ctx, shell))
	case *test && len(operands) == 0:
		return misuse("-test needs a file or a folder")
	case *test:
		return runTests(ctx, tests, operands)
	case tests.Rewrite:
		return misuse("-rewrite needs -test")
	case len(operands) > 0 && operands[0] == "":
		return misuse(`DIR is empty: give a folder, or ":memory:"`)
	case len(operands) > 0:
		shell.Database, shell.Scripts = operands[0], operands[1:]
	}
	return report(repl.Run(ctx, shell))
}

// parseFlags returns the operands. As in sqlite3, flags may follow them.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string) {
	isFlag := regexp.MustCompile(`^--?[a-z]+(=|$)`).MatchString // and not SQL that starts with a comment
	for {
		_ = flags.Parse(args) // it exits on an error
		args = flags.Args()
		next := slices.IndexFunc(args[min(1, len(args)):], isFlag) + 1
		if next == 0 {
			return append(operands, args...)
		}
		operands, args = append(operands, args[:next]...), args[next:]
	}
}

func runTests(ctx context.Context, opts sqltests.Options, paths []string) int {
	summary, err := sqltests.Run(ctx, opts, paths...)
	status := report(err)
	fmt.Printf("%d passed, %d failed\n", summary.Passed, summary.Failed)
	if status == 0 && summary.Failed > 0 {
		return exitFailure
	}
	return status
}

// report prints an error, unless it only means that nobody reads the output any more.
func report(err error) (status int) {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, syscall.EPIPE):
		return exitClosedPipe
	}
	fmt.Fprintln(os.Stderr, "Error:", err)
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return exitFailure
}

func misuse(message string) (status int) {
	fmt.Fprintf(os.Stderr, "Error: %s; see sett -help\n", message)
	return exitUsage
}

// version is the module's, which the go command takes from a tag or a commit.
func version() string {
	module := "(unknown)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return fmt.Sprintf("sett %s %s %s/%s", module, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func historyFile() string {
	if path, set := os.LookupEnv("SETT_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".sett_history")
}
