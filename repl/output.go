package repl

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"strings"

	"github.com/chzyer/readline"
)

// An output is where results go. Write to it with writeLine, which escapes text for a terminal.
type output struct {
	w        *bufio.Writer
	target   io.Writer
	terminal bool
	palette
}

func newOutput(target io.Writer) *output {
	return &output{w: bufio.NewWriter(target), target: target, terminal: isTerminal(target), palette: paletteOf(target)}
}

// writeLine gives a pipe or a file the exact bytes, and a terminal escaped text at once.
func (o *output) writeLine(text string) error {
	if o.terminal {
		text = escape(text)
	}
	return o.writeEscaped(text)
}

// writeEscaped writes a line that is safe already, and may have colours.
func (o *output) writeEscaped(text string) error {
	_, _ = o.w.WriteString(text) // a bufio.Writer repeats its error
	if err := o.w.WriteByte('\n'); err != nil || !o.terminal {
		return err
	}
	return o.w.Flush()
}

func (o *output) writeLines(lines []string) error {
	if len(lines) == 0 {
		return nil
	}
	return o.writeLine(strings.Join(lines, "\n"))
}

// flushAfter ends the output of a statement or command, and passes on its error.
func (o *output) flushAfter(err error) error { return cmp.Or(err, o.w.Flush()) }

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && readline.IsTerminal(int(file.Fd()))
}

// terminalWidth is never zero, though some terminals report that.
func terminalWidth(terminal io.Writer) int {
	if file, ok := terminal.(*os.File); ok {
		if width, _, err := readline.GetSize(int(file.Fd())); err == nil && width > 0 {
			return width
		}
	}
	return 80
}

// A palette colours text, unless it is the zero value.
type palette struct{ coloured bool }

func paletteOf(stream io.Writer) palette {
	return palette{isTerminal(stream) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"}
}

func (p palette) bold(text string) string { return p.paint("1", text) }
func (p palette) dim(text string) string  { return p.paint("2", text) }
func (p palette) red(text string) string  { return p.paint("31", text) }

func (p palette) paint(code, text string) string {
	if !p.coloured || text == "" {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
