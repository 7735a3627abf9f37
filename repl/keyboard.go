package repl

import (
	"bufio"
	"bytes"
	"io"
	"strings"
	"unicode/utf8"
)

// These are Unicode noncharacters, which no keyboard types.
const (
	lineBreak = '\ufdd0' + iota // a newline in readline, which can edit only one line
	deleteKey
	pasteKey // its text is in keyboard.pastes
)

// A terminal that has been sent pasteOn marks the start and end of what is pasted.
const (
	pasteOn    = "\x1b[?2004h"
	pasteOff   = "\x1b[?2004l"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

// renamedKeys are those that readline does not know, or on which it would end the shell: it takes
// Ctrl-Space and Delete for the end of the input, and panics on Ctrl-T in a line of one character.
var renamedKeys = map[string]string{
	"\x00":      "\a", // Ctrl-Space
	"\x14":      "\a", // Ctrl-T
	"\x1b[3~":   string(deleteKey),
	"\x1b[1~":   "\x1b[H", // Home and End under tmux
	"\x1b[4~":   "\x1b[F",
	"\x1b[1;5D": "\x1bb", // Ctrl-Left and Ctrl-Right
	"\x1b[1;5C": "\x1bf",
	"\r\n":      "\r",
}

// A keyboard reads a terminal for readline. It gives a paste as one key, so that its
// tabs do not complete, and the line is not drawn again for each character.
type keyboard struct {
	terminal *bufio.Reader
	pastes   chan string
}

func newKeyboard(terminal io.Reader) keyboard {
	return keyboard{bufio.NewReader(terminal), make(chan string, 1)}
}

// Read gives one key, which always fits in readline's buffer.
func (k keyboard) Read(p []byte) (int, error) {
	key, err := k.next()
	return copy(p, key), err
}

func (k keyboard) next() (string, error) {
	if _, err := k.terminal.Peek(1); err != nil {
		return "", err
	}
	waiting, _ := k.terminal.Peek(k.terminal.Buffered())
	take := func(key string) bool {
		found := bytes.HasPrefix(waiting, []byte(key))
		if found {
			_, _ = k.terminal.Discard(len(key))
		}
		return found
	}
	if take(pasteStart) {
		return k.readPaste()
	}
	if len(waiting) > 1 && take("\t") { // nobody types so fast: this terminal does not mark pastes
		return k.paste("\t"), nil
	}
	for key, renamed := range renamedKeys {
		if take(key) {
			return renamed, nil
		}
	}
	r, _, err := k.terminal.ReadRune()
	if lineBreak <= r && r <= pasteKey {
		r = utf8.RuneError
	}
	return string(r), err
}

func (k keyboard) readPaste() (string, error) {
	var text []byte
	for !bytes.HasSuffix(text, []byte(pasteEnd)) {
		b, err := k.terminal.ReadByte()
		if err != nil {
			return "", err
		}
		text = append(text, b)
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	return k.paste(lineEnds.Replace(strings.TrimSuffix(string(text), pasteEnd))), nil
}

// paste returns the keys for some text: pasteKey, and Enter if the text ends the line.
func (k keyboard) paste(text string) string {
	k.pastes <- text
	if strings.Contains(text, "\n") {
		return string(pasteKey) + "\r"
	}
	return string(pasteKey)
}
