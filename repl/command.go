package repl

import (
	"context"
	"fmt"
	"os"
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
	example string // a test runs it, with a table users (id, name) and the files setup.sql and users.csv
	run     func(s *shell, ctx context.Context, args []string) error
}

func commands() []command {
	return append([]command{
		{".exit", "", "Leave the shell", ".exit", (*shell).quit},
		{".headers", "on|off", "Print column names above the rows, or not", ".headers on", (*shell).setHeaders},
		{".help", "[COMMAND]", "Describe the dot commands, or one of them", ".help read", (*shell).help},
		{".indexes", "[PATTERN]", "List the indexes of the tables LIKE the pattern", ".indexes users", (*shell).listIndexes},
		{".quit", "", "Leave the shell", ".quit", (*shell).quit},
		{".read", "FILE", "Run the script in a file", ".read setup.sql", (*shell).read},
		{".schema", "[PATTERN]", "Show the CREATE statements of names LIKE the pattern", ".schema users", (*shell).showSchema},
		{".tables", "[PATTERN]", "List the tables and views LIKE the pattern", ".tables u%", (*shell).listTables},
	}, dataCommands()...)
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
		if c.name == name {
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
	if !c.accepts(len(words) - 1) {
		return fmt.Errorf("usage: %s", c.usage())
	}
	return c.run(s, ctx, words[1:])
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

func (s *shell) setHeaders(_ context.Context, args []string) error {
	on, err := parseSwitch(args[0])
	if err == nil {
		s.out.header = on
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

func (s *shell) help(_ context.Context, args []string) error {
	described := commands()
	footer := []string{"", "SQL ends with a semicolon. A sorted-set command, such as ZADD, ends with its line."}
	if len(args) > 0 {
		c, err := findCommand("." + strings.TrimPrefix(args[0], "."))
		if err != nil {
			return err
		}
		described, footer = []command{c}, nil
	}
	var lines []string
	for _, c := range described {
		lines = append(lines, fmt.Sprintf("%-20s%s", c.usage(), c.summary))
	}
	return s.out.writeLines(append(lines, footer...))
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
