package repl

import (
	"fmt"
	"io"
	"strings"

	"github.com/chzyer/readline"
)

// lineBreak stands for a newline while an entry is in readline, which can edit
// only one line. It is a Unicode noncharacter, so no keyboard types it.
const lineBreak = '\ufdd0'

// An editor reads lines from a terminal, and remembers whole entries.
type editor struct {
	readline *readline.Instance
	history  history
	stderr   io.Writer
}

func newEditor(opts Options) (*editor, error) {
	screen := opts.Stdout
	if !isTerminal(screen) {
		screen = opts.Stderr
	}
	instance, err := readline.NewEx(&readline.Config{
		Stdin:                  readline.NewCancelableStdin(newKeyboard(opts.Stdin)),
		Stdout:                 screen,
		Stderr:                 opts.Stderr,
		HistoryLimit:           historyLimit + 1, // it counts the line being typed
		HistorySearchFold:      true,
		DisableAutoSaveHistory: true,
		Painter:                painter{},
		FuncGetWidth:           screenWidth,
		Listener:               readline.FuncListener(deleteForward),
	})
	if err != nil {
		return nil, err
	}
	e := &editor{readline: instance, history: history{opts.HistoryFile}, stderr: opts.Stderr}
	entries, err := e.history.load()
	e.checkHistory(err)
	e.offer("") // readline panics when a search of an empty history is cancelled
	for _, entry := range entries {
		e.offer(entry)
	}
	return e, nil
}

// readLines returns the line that was typed, or the lines of a recalled entry.
func (e *editor) readLines(prompt string) ([]string, error) {
	e.readline.SetPrompt(prompt)
	text, err := e.readline.Readline()
	// This moves to the history's end. From elsewhere, readline would save the
	// line that was recalled in place of the next entry.
	e.offer("")
	return strings.Split(text, string(lineBreak)), err
}

func (e *editor) remember(lines []string) {
	if entry := strings.Join(lines, "\n"); strings.TrimSpace(entry) != "" {
		e.offer(entry)
		e.checkHistory(e.history.add(entry))
	}
}

// offer lets the arrow keys and Ctrl-R find an entry.
func (e *editor) offer(entry string) {
	_ = e.readline.SaveHistory(strings.ReplaceAll(entry, "\n", string(lineBreak))) // only its own file can fail
}

// checkHistory warns once about a history file that cannot be used.
func (e *editor) checkHistory(err error) {
	if err != nil {
		fmt.Fprintln(e.stderr, "Warning: history is not saved:", escape(err.Error()))
		e.history = history{}
	}
}

// A painter shows the line being edited, at the widths that readline assumes.
type painter struct{}

func (painter) Paint(line []rune, _ int) []rune {
	shown := make([]rune, 0, len(line))
	for _, r := range line {
		if r == lineBreak {
			shown = append(shown, '↵')
		} else if !isControl(r) {
			shown = append(shown, r)
		}
	}
	return shown
}

// screenWidth is never zero, on which readline loops for ever.
func screenWidth() int {
	if width := readline.GetScreenWidth(); width > 0 {
		return width
	}
	return 80
}
