package repl

import (
	"io"
	"slices"
	"strings"
)

// deleteKey stands for the Delete key between a keyboard and deleteForward.
const deleteKey = '\ufdd1'

// A keyboard keeps from readline the keys that would end the shell, and with it
// an open transaction: it takes Ctrl-Space and Delete for the end of the input,
// and panics on Ctrl-T in a line of one character.
type keyboard struct {
	terminal io.Reader
	keys     *strings.Replacer
}

func newKeyboard(terminal io.Reader) keyboard {
	return keyboard{terminal, strings.NewReplacer(
		"\x00", "\a", // Ctrl-Space
		"\x14", "\a", // Ctrl-T
		"\x1b[3~", string(deleteKey),
		"\x1b[1~", "\x1b[H", // Home and End under tmux, in the form that readline knows
		"\x1b[4~", "\x1b[F",
	)}
}

func (k keyboard) Read(p []byte) (int, error) {
	n, err := k.terminal.Read(p)
	return copy(p, k.keys.Replace(string(p[:n]))), err // no replacement is longer than its key
}

// deleteForward removes the deleteKey that readline has just inserted, and the character after it.
func deleteForward(line []rune, cursor int, key rune) (newLine []rune, newCursor int, changed bool) {
	if key != deleteKey || cursor == 0 || line[cursor-1] != deleteKey {
		return nil, 0, false
	}
	return slices.Delete(line, cursor-1, min(cursor+1, len(line))), cursor - 1, true
}
