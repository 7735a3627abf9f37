package repl

import (
	"slices"
	"sort"
	"strings"

	"github.com/rivo/uniseg"
)

const (
	sampleRows  = 1000
	sampleBytes = 1 << 20

	narrowestColumn = 8   // to which text is wrapped
	widestPadding   = 200 // where there is no terminal to fit
)

// A sample is the first rows of a result, held back so that they can be measured.
type sample struct {
	rows  [][]any
	bytes int
}

// hold adds a row, and reports whether there is room for more.
func (s *sample) hold(values []any) bool {
	s.rows = append(s.rows, values)
	for _, v := range values {
		switch v := v.(type) {
		case string:
			s.bytes += len(v)
		case []byte:
			s.bytes += len(v)
		}
	}
	return len(s.rows) < sampleRows && s.bytes < sampleBytes
}

func (s *sample) take() [][]any {
	rows := s.rows
	*s = sample{}
	return rows
}

type cellKind int

const (
	textCell cellKind = iota
	numberCell
	nullCell
	nameCell
)

// A cell is escaped text, with the width of its longest line in a terminal's columns.
type cell struct {
	kind  cellKind
	text  string
	width int
}

func newCell(kind cellKind, text string) cell {
	c := cell{kind: kind, text: strings.ReplaceAll(escape(text), "\t", `\t`)}
	for line := range strings.SplitSeq(c.text, "\n") {
		c.width = max(c.width, uniseg.StringWidth(line))
	}
	return c
}

// wrap breaks the text after spaces where it can, and never within a character.
func (c cell) wrap(width int) []string {
	if c.width <= width {
		return strings.Split(c.text, "\n")
	}
	var lines []string
	for line := range strings.SplitSeq(c.text, "\n") {
		for more := true; more; more = line != "" {
			end := fitting(line, width)
			if space := strings.LastIndexByte(line[:end], ' '); space > 0 && end < len(line) && line[end] != ' ' {
				end = space + 1
			}
			lines, line = append(lines, line[:end]), strings.TrimPrefix(line[end:], " ")
		}
	}
	return lines
}

// fitting returns the length of the longest start of a line that fits, or else of its first character.
func fitting(line string, width int) (end int) {
	for rest, state := line, -1; rest != ""; end = len(line) - len(rest) {
		var used int
		_, rest, used, state = uniseg.FirstGraphemeClusterInString(rest, state)
		if width -= used; width < 0 && end > 0 {
			break
		}
	}
	return end
}

// A layout shares a terminal's width among columns.
type layout struct {
	room   int   // zero if there is no terminal
	wanted []int // by each column's widest cell
	needed []int // so that no number is broken, and text is not too thin to read
}

func newLayout(columns, room int) layout {
	return layout{room, slices.Repeat([]int{1}, columns), slices.Repeat([]int{1}, columns)}
}

func (l layout) measure(cells []cell) {
	for i, c := range cells {
		l.wanted[i] = max(l.wanted[i], c.width)
		if c.kind != numberCell {
			c.width = min(c.width, narrowestColumn)
		}
		l.needed[i] = max(l.needed[i], c.width)
	}
}

// stretch measures a later row, and reports whether it asks for more. A column
// that grows gets some to spare, so that it does not grow again with each row.
func (l layout) stretch(cells []cell) (grown bool) {
	for i, c := range cells {
		if c.width > l.wanted[i] {
			l.wanted[i], grown = c.width+c.width/4, true
		}
		grown = grown || c.kind == numberCell && c.width > l.needed[i]
	}
	l.measure(cells)
	return grown
}

// widths narrows the widest columns until the table fits. It returns nil if it cannot.
func (l layout) widths() []int {
	if l.room == 0 {
		widths, _ := l.capped(widestPadding)
		return widths
	}
	tooWide := sort.Search(l.room, func(limit int) bool {
		_, total := l.capped(limit)
		return total > l.room
	})
	if tooWide == 0 {
		return nil
	}
	widths, _ := l.capped(tooWide - 1)
	return widths
}

// capped returns the widths if none passes the limit without need, and that of the table with its frame.
func (l layout) capped(limit int) (widths []int, total int) {
	for i, wanted := range l.wanted {
		widths = append(widths, max(l.needed[i], min(wanted, limit)))
		total += len("| ") + widths[i] + len(" ")
	}
	return widths, total + len("|")
}
