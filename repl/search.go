package repl

import (
	"fmt"
	"regexp"
	"slices"
	"unicode"

	"github.com/chzyer/readline"
)

// A search is Ctrl-R's walk through the history. It shows in the prompt. readline's
// own search draws past the painter, and loses its place in an entry that wraps.
type search struct {
	text          []rune
	entry         int       // the one that is shown
	before, after string    // that entry, cut where the text starts
	typed         [2]string // the line to go back to, cut at the cursor
}

func isSearchKey(key rune) bool {
	return unicode.IsPrint(key) || slices.Contains([]rune{
		readline.CharBckSearch, readline.CharFwdSearch, readline.CharBackspace, readline.CharCtrlH, readline.CharBell,
	}, key)
}

func (e *editor) startSearch(before, after string) {
	e.search = &search{entry: len(e.entries), before: before, after: after, typed: [2]string{before, after}}
	e.showPrompt(e.search.prompt(true))
}

func (e *editor) endSearch() {
	e.search = nil
	e.showPrompt(e.prompt)
}

// continueSearch takes the editor's key, and returns the line to show.
func (e *editor) continueSearch() (before, after string) {
	s := e.search
	from, step := min(s.entry, len(e.entries)-1), -1
	switch e.key {
	case readline.CharBell:
		e.endSearch()
		return s.typed[0], s.typed[1]
	case readline.CharBckSearch:
		from = s.entry - 1
	case readline.CharFwdSearch:
		from, step = s.entry+1, 1
	case readline.CharBackspace, readline.CharCtrlH:
		s.text, from = s.text[:max(0, len(s.text)-1)], len(e.entries)-1
	default:
		s.text = append(s.text, e.key)
	}
	e.showPrompt(s.prompt(s.find(e.entries, from, step)))
	return s.before, s.after
}

func (s *search) find(entries []string, from, step int) bool {
	pattern := regexp.MustCompile("(?i)" + regexp.QuoteMeta(string(s.text)))
	for i := from; 0 <= i && i < len(entries); i += step {
		line := onOneLine(entries[i])
		if match := pattern.FindStringIndex(line); match != nil {
			s.entry, s.before, s.after = i, line[:match[0]], line[match[0]:]
			return true
		}
	}
	return false
}

func (s *search) prompt(found bool) string {
	label := "search"
	if !found {
		label = "no match"
	}
	return fmt.Sprintf("(%s: %s) ", label, string(s.text))
}

// showPrompt erases the line first, while readline still knows how many rows it takes.
func (e *editor) showPrompt(prompt string) {
	e.readline.Clean()
	e.readline.SetPrompt(prompt)
	e.readline.Refresh()
}
