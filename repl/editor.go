package repl

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/chzyer/readline"
)

// An editor reads lines from a terminal, and remembers whole entries.
type editor struct {
	readline *readline.Instance
	keyboard keyboard
	screen   io.Writer
	stderr   io.Writer
	complete func(before, after string) completion

	history history
	entries []string
	prompt  string
	pasted  []string // lines that are yet to be read; the last is not ended

	// These belong to readline's goroutine.
	key    rune // the one that onKey has kept for onChange
	search *search
}

func newEditor(opts Options) (*editor, error) {
	e := &editor{keyboard: newKeyboard(opts.Stdin), screen: opts.Stdout, stderr: opts.Stderr, history: history{opts.HistoryFile}}
	if !isTerminal(e.screen) {
		e.screen = opts.Stderr
	}
	var err error
	e.readline, err = readline.NewEx(&readline.Config{
		Stdin:                  readline.NewCancelableStdin(e.keyboard),
		Stdout:                 e.screen,
		Stderr:                 opts.Stderr,
		HistoryLimit:           historyLimit + 1, // it counts the line being typed
		DisableAutoSaveHistory: true,
		Painter:                painter{},
		FuncGetWidth:           func() int { return terminalWidth(e.screen) },
		FuncFilterInputRune:    e.onKey,
		Listener:               readline.FuncListener(e.onChange),
	})
	if err != nil {
		return nil, err
	}
	entries, err := e.history.load()
	e.checkHistory(err)
	for _, entry := range entries {
		e.offer(entry)
	}
	return e, nil
}

// readLines returns the line that was typed or pasted, or the lines of a recalled entry.
func (e *editor) readLines(prompt string) ([]string, error) {
	var text string
	if len(e.pasted) > 0 {
		text, e.pasted = e.pasted[0], e.pasted[1:]
	}
	if len(e.pasted) > 0 {
		_, err := fmt.Fprintln(e.screen, prompt+escape(text))
		return []string{text}, err
	}
	if marksPastes() {
		fmt.Fprint(e.screen, pasteOn)
		defer fmt.Fprint(e.screen, pasteOff)
	}
	e.prompt = prompt
	e.readline.SetPrompt(prompt)
	if text != "" { // this draws the prompt early, before the terminal passes on each key
		e.readline.Operation.SetBuffer(text)
	}
	text, err := e.readline.Readline()
	// This moves to the history's end. From elsewhere, readline would save the
	// line that was recalled in place of the next entry.
	_ = e.readline.SaveHistory("") // only its own file can fail
	return strings.Split(text, string(lineBreak)), err
}

func marksPastes() bool { return os.Getenv("TERM") != "dumb" }

// dropPaste forgets the rest of a paste, and reports whether there was any.
func (e *editor) dropPaste() bool {
	rest := strings.Join(e.pasted, "")
	e.pasted = nil
	return strings.TrimSpace(rest) != ""
}

// onKey keeps for onChange the keys that the editor handles itself. readline gets one that does nothing.
func (e *editor) onKey(key rune) (_ rune, process bool) {
	e.key = 0
	if e.search != nil && !isSearchKey(key) {
		e.endSearch()
	}
	if key == readline.CharCtrlZ {
		e.suspend()
		return readline.CharBell, true
	}
	if e.search == nil && !slices.Contains([]rune{'\t', deleteKey, pasteKey, readline.CharBckSearch, readline.CharFwdSearch}, key) {
		return key, true
	}
	e.key = key
	return readline.CharBell, true
}

func (e *editor) onChange(line []rune, cursor int, key rune) (newLine []rune, newCursor int, changed bool) {
	if key != readline.CharBell {
		return nil, 0, false
	}
	before, after := string(line[:cursor]), string(line[cursor:])
	switch {
	case e.search != nil:
		before, after = e.continueSearch()
	case e.key == readline.CharBckSearch:
		e.startSearch(before, after)
	case e.key == deleteKey:
		after = string(line[min(cursor+1, len(line)):])
	case e.key == pasteKey:
		before, after = e.insertPaste(before, after)
	case e.key == '\t':
		before = e.completeWord(before, after)
	}
	return []rune(before + after), len([]rune(before)), true
}

// insertPaste puts a paste's first line at the cursor, and keeps the others for readLines.
func (e *editor) insertPaste(before, after string) (string, string) {
	first, rest, several := strings.Cut(<-e.keyboard.pastes, "\n")
	if !several {
		return before + first, after
	}
	e.pasted = strings.Split(strings.ReplaceAll(rest+after, string(lineBreak), "\n"), "\n")
	return before + first, ""
}

// completeWord extends the word before the cursor, or lists the choices if it cannot. At the start of a line it indents.
func (e *editor) completeWord(before, after string) string {
	if strings.TrimSpace(before) == "" {
		return before + "\t"
	}
	lines := strings.NewReplacer(string(lineBreak), "\n")
	c := e.complete(lines.Replace(before), lines.Replace(after))
	if extended := c.extended(); extended != c.word {
		return strings.TrimSuffix(before, c.word) + extended
	}
	if len(c.choices) > 1 {
		// readline prints this above the line, so the line is put there first.
		typed := e.prompt + string(painter{}.Paint([]rune(before+after), len(before+after)))
		fmt.Fprint(e.readline.Stdout(), typed+"\n"+c.list(terminalWidth(e.screen)))
	}
	return before
}

func (e *editor) remember(lines []string) {
	entry := hideImportPasswords(strings.Join(lines, "\n"))
	repeated := len(e.entries) > 0 && e.entries[len(e.entries)-1] == entry
	if strings.TrimSpace(entry) != "" && !repeated {
		e.offer(entry)
		e.checkHistory(e.history.add(entry))
	}
}

// offer lets the arrow keys and Ctrl-R find an entry.
func (e *editor) offer(entry string) {
	e.entries = append(e.entries, entry)
	_ = e.readline.SaveHistory(onOneLine(entry))
}

func onOneLine(entry string) string { return strings.ReplaceAll(entry, "\n", string(lineBreak)) }

// checkHistory warns once about a history file that cannot be used.
func (e *editor) checkHistory(err error) {
	if err != nil {
		fmt.Fprintln(e.stderr, "Warning: history is not saved:", escape(err.Error()))
		e.history = history{}
	}
}

// A painter shows the line being edited, at the widths that readline assumes.
type painter struct{}

func (painter) Paint(line []rune, cursor int) []rune {
	shown := make([]rune, 0, len(line))
	for _, r := range line {
		if r == lineBreak {
			shown = append(shown, '↵')
		} else if !isControl(r) {
			shown = append(shown, r)
		}
	}
	// readline steps back to the cursor by one column for each character, however wide.
	after := line[min(cursor, len(line)):]
	return append(shown, slices.Repeat([]rune{'\b'}, max(0, readline.Runes{}.WidthAll(after)-len(after)))...)
}
