package repl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// maxReadDepth stops a script that reads itself.
const maxReadDepth = 25

// A command is a dot command.
type command struct {
	name    string
	params  string // a word for each argument, in brackets if it is optional; "..." lifts the limit on their number
	summary string
	example string // a test runs these in order, with a table users (id, name) and the files setup.sql and users.csv, and an archive
	run     func(s *shell, ctx context.Context, args []string) error
}

// errUsage makes runCommand show the command's parameters.
var errUsage = errors.New("usage")

func commands() []command {
	return []command{
		{".archive", "list|verify URL [KEY_FILE]", "Show the time that an archive covers; verify also reads all of it", ".archive list file:///backups/shop", (*shell).showArchive},
		{".backup", "FILE", "Write a backup of what is committed", ".backup today.bak", (*shell).backup},
		{".dump", "[PATTERN...]", "Print SQL that restores the database, or the tables LIKE a pattern", ".dump users", (*shell).dump},
		{".exit", "", "Leave the shell", ".exit", (*shell).quit},
		{".headers", "on|off", "Print column names above the rows, or not", ".headers on", (*shell).setHeaders},
		{".help", "[TOPIC]", "List the commands, or explain one with an example", ".help zadd", (*shell).help},
		{".import", "[FLAGS...] FILE TABLE", "Add the rows of a CSV, TSV or JSON file to a table, new or not; redis://HOST zsets copies sorted sets", ".import users.csv users", (*shell).importFile},
		{".indexes", "[PATTERN]", "List the indexes of the tables LIKE the pattern", ".indexes users", (*shell).listIndexes},
		{".mode", "[MODE] [-unguarded]", "Print as table, list, csv, json, markdown or line", ".mode json", (*shell).setMode},
		{".nullvalue", "TEXT", "Print this for NULL", ".nullvalue (none)", (*shell).setNullValue},
		{".once", "FILE", "Send the next result to a file", ".once report.txt", (*shell).setOnce},
		{".open", "[-readonly] [DIR]", "Switch to another database, or to one in memory", ".open shop", (*shell).open},
		{".output", "[FILE]", "Send results to a file, or back to stdout", ".output log.txt", (*shell).setOutput},
		{".print", "[TEXT...]", "Print a line of text", ".print 'Loading users'", (*shell).print},
		{".quit", "", "Leave the shell", ".quit", (*shell).quit},
		{".read", "FILE", "Run the script in a file", ".read setup.sql", (*shell).read},
		{".restore", "FILE|URL DIR [TIME] [HISTORY]", "Make a new database of a backup, or of an archive as it was at a time", ".restore today.bak copy", (*shell).restore},
		{".schema", "[PATTERN]", "Show the CREATE statements of names LIKE the pattern", ".schema users", (*shell).showSchema},
		{".stats", "", "Show the database's counters, with times in seconds", ".stats", (*shell).showStats},
		{".tables", "[PATTERN]", "List the tables and views LIKE the pattern", ".tables u%", (*shell).listTables},
		{".timer", "on|off", "Report the time that each statement takes, or not", ".timer on", (*shell).setTimer},
	}
}

// isSetting reports whether a command only changes how later ones print. It does not use up .once.
func (c command) isSetting() bool {
	return slices.Contains([]string{".headers", ".mode", ".nullvalue", ".once", ".output", ".timer"}, c.name)
}

func (c command) usage() string { return strings.TrimSpace(c.name + " " + c.params) }

func (c command) accepts(args int) bool {
	params := strings.Fields(c.params)
	least := len(params) - strings.Count(c.params, "[")
	return least <= args && (args <= len(params) || strings.Contains(c.params, "..."))
}

// findCommand takes a whole name, or the start of just one.
func findCommand(name string) (command, error) {
	var names []string
	var matches []command
	for _, c := range commands() {
		if c.name == name || name == ".s" && c.name == ".schema" { // scripts had that short form before there was .stats
			return c, nil
		}
		if strings.HasPrefix(c.name, name) {
			matches = append(matches, c)
		}
		names = append(names, c.name)
	}
	if len(matches) != 1 {
		return command{}, fmt.Errorf("%w; .help lists the commands", sqlerr.Unknown("command", name, names))
	}
	return matches[0], nil
}

// runCommand runs a line that starts with a dot. A semicolon at its end is only habit.
func (s *shell) runCommand(ctx context.Context, line string) error {
	words, err := splitWords(strings.TrimSuffix(line, ";"))
	if err != nil {
		return err
	}
	c, err := findCommand(words[0])
	if err != nil {
		return err
	}
	run := func(ctx context.Context) error { return c.run(s, ctx, words[1:]) }
	switch {
	case !c.accepts(len(words) - 1):
		err = errUsage
	case c.isSetting():
		err = s.out.flushAfter(run(ctx))
	default:
		err = s.withOutput(ctx, run)
	}
	if errors.Is(err, errUsage) {
		return fmt.Errorf("usage: %s", c.usage())
	}
	return err
}

// cutFlag removes a flag, written with one dash or two.
func cutFlag(args []string, name string) (rest []string, found bool) {
	rest = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return arg == "-"+name || arg == "--"+name })
	return rest, len(rest) < len(args)
}

// splitWords splits at spaces and tabs, except in a word that starts with a quote.
// A backslash is ordinary, for the sake of Windows paths.
func splitWords(line string) ([]string, error) {
	var words []string
	for {
		line = strings.TrimLeft(line, " \t")
		if line == "" {
			return words, nil
		}
		var word string
		if quote := line[:1]; quote == `"` || quote == "'" {
			var closed bool
			if word, line, closed = strings.Cut(line[1:], quote); !closed {
				return nil, fmt.Errorf("the quote %s is not closed", quote)
			}
		} else {
			end := strings.IndexAny(line+" ", " \t")
			word, line = line[:end], line[end:]
		}
		words = append(words, word)
	}
}

func (s *shell) quit(context.Context, []string) error { return errQuit }

func (s *shell) print(_ context.Context, args []string) error {
	return s.out.writeLine(strings.Join(args, " "))
}

func (s *shell) setTimer(_ context.Context, args []string) error {
	on, err := parseSwitch(args[0])
	if err == nil {
		s.timer = on
	}
	return err
}

func parseSwitch(word string) (bool, error) {
	switch strings.ToLower(word) {
	case "on", "yes", "true", "1":
		return true, nil
	case "off", "no", "false", "0":
		return false, nil
	}
	return false, fmt.Errorf("expected on or off, not %q", word)
}

func (s *shell) read(ctx context.Context, args []string) error {
	if s.readDepth == maxReadDepth {
		return fmt.Errorf(".read is nested more than %d deep; does a script read itself?", maxReadDepth)
	}
	file, err := os.Open(args[0])
	if err != nil {
		return err
	}
	defer file.Close()
	s.readDepth++
	defer func() { s.readDepth-- }()
	return s.runScript(ctx, args[0], file)
}
