package repl

import (
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
)

// A markdownPrinter prints a table that is padded to the widths of its first rows.
type markdownPrinter struct {
	result
	sample
	widths []int // nil until the header is printed
}

func (p *markdownPrinter) row(values []any) error {
	if p.widths != nil {
		return p.writeCells(p.cells(values))
	}
	if p.hold(values) {
		return nil
	}
	return p.release()
}

func (p *markdownPrinter) end(bool) error { return p.release() }

func (p *markdownPrinter) release() error {
	held := p.take()
	if len(held) == 0 {
		return nil
	}
	lines := [][]string{nil}
	for _, name := range p.columns {
		lines[0] = append(lines[0], markdownText(name))
	}
	for _, values := range held {
		lines = append(lines, p.cells(values))
	}
	p.widths = make([]int, len(p.columns))
	for _, cells := range lines {
		for i, text := range cells {
			p.widths[i] = max(p.widths[i], min(uniseg.StringWidth(text), widestPadding))
		}
	}
	if err := p.writeCells(lines[0]); err != nil {
		return err
	}
	if err := p.out.writeLine(rule{"|", "-", "|", "|"}.across(p.widths)); err != nil {
		return err
	}
	for _, cells := range lines[1:] {
		if err := p.writeCells(cells); err != nil {
			return err
		}
	}
	return nil
}

func (p *markdownPrinter) cells(values []any) []string {
	cells := make([]string, len(values))
	for i, v := range values {
		cells[i] = markdownText(p.readable(v))
	}
	return cells
}

func (p *markdownPrinter) writeCells(cells []string) error {
	for i, text := range cells {
		cells[i] += padding(text, p.widths[i])
	}
	return p.out.writeLine("| " + strings.Join(cells, " | ") + " |")
}

// markup matches what Markdown would act on. An underscore within a word is only text.
var markup = regexp.MustCompile("[\\\\|`*~<&\\[]|\\b_+|_+\\b")

func markdownText(text string) string {
	text = markup.ReplaceAllStringFunc(escape(text), func(marks string) string {
		return strings.Repeat(`\`+marks[:1], len(marks))
	})
	return strings.ReplaceAll(text, "\n", "<br>")
}
