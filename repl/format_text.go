package repl

import (
	"regexp"
	"strings"

	"github.com/rivo/uniseg"
)

// A delimitedPrinter prints the modes list and csv. As in sqlite3, there is no header without a row.
type delimitedPrinter struct {
	result
	separator string
	quote     func(text string) string
	cells     []string
}

func (p *delimitedPrinter) row(values []any) error {
	if p.header {
		p.header = false
		names := make([]any, len(p.columns))
		for i, name := range p.columns {
			names[i] = name
		}
		if err := p.row(names); err != nil {
			return err
		}
	}
	p.cells = p.cells[:0]
	for _, v := range values {
		text := p.text(v)
		if !isNumber(v) && (v != nil || text != "") { // so CSV tells NULL from empty text
			text = p.quote(text)
		}
		p.cells = append(p.cells, text)
	}
	return p.out.writeLine(strings.Join(p.cells, p.separator))
}

func (p *delimitedPrinter) end(bool) error { return nil }

func isNumber(v any) bool {
	switch v.(type) {
	case int64, float64:
		return true
	}
	return false
}

var (
	formulaStart = regexp.MustCompile(`^([\t\r]|[\s\p{Z}\p{C}]*[-+=@－＋＝＠])`)
	signedNumber = regexp.MustCompile(`^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

// csvQuoter quotes what sqlite3 does, which unlike encoding/csv includes empty text. It also
// quotes a semicolon, at which some spreadsheets split. The guard is an apostrophe before a formula.
func csvQuoter(guarded bool) func(text string) string {
	needsQuotes := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"',;`, r) }
	return func(text string) string {
		if guarded && formulaStart.MatchString(text) && !signedNumber.MatchString(text) {
			text = "'" + text
		}
		if text != "" && !strings.ContainsFunc(text, needsQuotes) {
			return text
		}
		return `"` + strings.ReplaceAll(text, `"`, `""`) + `"`
	}
}

// A linePrinter gives each value a line, and parts rows with an empty one.
type linePrinter struct {
	result
	labels []string
}

func (p *linePrinter) row(values []any) error {
	var lines []string
	if p.labels == nil {
		p.labels = p.alignedNames()
	} else {
		lines = append(lines, "")
	}
	for i, v := range values {
		lines = append(lines, p.labels[i]+" = "+p.text(v))
	}
	return p.out.writeLines(lines)
}

func (p *linePrinter) alignedNames() []string {
	width := 5 // sqlite3's least
	names := make([]string, len(p.columns))
	for i, name := range p.columns {
		if names[i] = name; p.out.terminal {
			names[i] = escape(name)
		}
		width = max(width, uniseg.StringWidth(names[i]))
	}
	for i, name := range names {
		names[i] = padding(name, width) + name
	}
	return names
}

func (p *linePrinter) end(bool) error { return nil }
