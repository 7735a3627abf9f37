package repl

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// A topic is one entry of .help.
type topic struct{ name, params, summary, example string }

func (t topic) lines(width int) []string {
	return slices.Concat(hanging(t.name+" ", t.params, width), hanging("    ", t.summary+".", width), []string{"    Example: " + t.example})
}

// hanging wraps text to the right of a label.
func hanging(label, text string, width int) []string {
	lines := newCell(textCell, text).wrap(max(20, width-len(label)))
	for i, line := range lines {
		lines[i], label = strings.TrimRight(label+line, " "), padding("", len(label))
	}
	return lines
}

// helpTopics are the names that .help takes, besides those of commands.
var helpTopics = []string{"sets", "clause"}

func (s *shell) help(_ context.Context, args []string) error {
	width := terminalWidth(s.out.target)
	if len(args) == 0 {
		return s.out.writeLines(overview(width))
	}
	topics, err := findTopics(args[0])
	if err != nil {
		return err
	}
	var lines []string
	for _, t := range topics {
		lines = append(append(lines, ""), t.lines(width)...)
	}
	return s.out.writeLines(lines[1:])
}

func overview(width int) []string {
	const summaryAt = 26
	var lines []string
	for _, c := range commands() {
		usage := c.usage()
		if len(usage) >= summaryAt {
			lines, usage = append(lines, usage), ""
		}
		text := c.summary
		if c.example != c.name {
			text += "\n  e.g. " + c.example
		}
		lines = append(lines, hanging(usage+padding(usage, summaryAt), text, width)...)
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
	if err != nil {
		return nil, cmp.Or(refuseLacking(word), err)
	}
	return []topic{{c.name, c.params, c.summary, c.example}}, nil
}
