package repl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// A topic is one entry of .help.
type topic struct{ name, params, summary, example string }

func (t topic) lines() []string {
	usage := strings.TrimSpace(t.name + " " + t.params)
	return []string{usage, "    " + t.summary + ".", "    Example: " + t.example}
}

// helpTopics are the names that .help takes, besides those of commands.
var helpTopics = []string{"sets", "clause"}

func (s *shell) help(_ context.Context, args []string) error {
	if len(args) == 0 {
		return s.out.writeLines(overview())
	}
	topics, err := findTopics(args[0])
	if err != nil {
		return err
	}
	var lines []string
	for _, t := range topics {
		lines = append(append(lines, ""), t.lines()...)
	}
	return s.out.writeLines(lines[1:])
}

func overview() []string {
	const summaryAt = 26
	var lines []string
	for _, c := range commands() {
		usage := c.usage()
		if len(usage) >= summaryAt {
			lines, usage = append(lines, usage), ""
		}
		lines = append(lines, fmt.Sprintf("%-*s%s", summaryAt, usage, c.summary), fmt.Sprintf("%*s  e.g. %s", summaryAt, "", c.example))
	}
	return append(lines, "",
		"SQL ends with a semicolon. A sorted-set command ends with its line.",
		".help sets     The sorted-set commands:  ZADD board 120 ada",
		".help clause   The ZRANGE clause:        SELECT * FROM users ZRANGE id 0 TO 9;")
}

func findTopics(word string) ([]topic, error) {
	named := func(t topic) bool { return strings.EqualFold(t.name, word) }
	switch i := slices.IndexFunc(setTopics, named); {
	case strings.EqualFold(word, "sets"):
		return setTopics, nil
	case strings.EqualFold(word, "clause"):
		return clauseTopics, nil
	case strings.EqualFold(word, "zrange"):
		return append([]topic{setTopics[i]}, clauseTopics...), nil
	case i >= 0:
		return setTopics[i : i+1], nil
	case strings.HasPrefix(strings.ToLower(word), "z"):
		var names []string
		for _, t := range setTopics {
			names = append(names, t.name)
		}
		return nil, fmt.Errorf("%w; .help sets lists the commands", sqlerr.Unknown("command", word, names))
	}
	c, err := findCommand("." + strings.TrimPrefix(word, "."))
	return []topic{{c.name, c.params, c.summary, c.example}}, err
}
