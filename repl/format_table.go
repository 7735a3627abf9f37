package repl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rivo/uniseg"
)

// sampleTime is how long a terminal waits for the rows that set a table's widths.
const sampleTime = 250 * time.Millisecond

// A rule is the characters of a horizontal line.
type rule struct{ left, fill, cross, right string }

func (r rule) across(widths []int) string {
	parts := make([]string, len(widths))
	for i, width := range widths {
		parts[i] = strings.Repeat(r.fill, width+2)
	}
	return r.left + strings.Join(parts, r.cross) + r.right
}

type frame struct {
	top, middle, bottom rule
	bar                 string
}

var (
	asciiRule  = rule{"+", "-", "+", "+"}
	asciiFrame = frame{asciiRule, asciiRule, asciiRule, "|"}
	boxFrame   = frame{rule{"┌", "─", "┬", "┐"}, rule{"├", "─", "┼", "┤"}, rule{"└", "─", "┴", "┘"}, "│"}
)

// A tablePrinter takes its widths from the first rows, and then streams. A later
// row that needs a wider column, where there is room for one, starts a new table.
type tablePrinter struct {
	result
	frame
	layout layout

	mu    sync.Mutex // the timer prints too
	timer *time.Timer
	sample
	released bool
	widths   []int // nil if the columns cannot fit, and so each value gets a line
	printed  int   // rows since the top
	tall     bool  // a row has taken several lines, so rules part the rows
}

func newTablePrinter(r result) *tablePrinter {
	p := &tablePrinter{result: r, frame: asciiFrame, layout: newLayout(len(r.columns), 0)}
	if r.out.terminal {
		p.frame, p.layout.room = boxFrame, terminalWidth(r.out.target)
	}
	return p
}

func (p *tablePrinter) row(values []any) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.released {
		return p.writeLater(p.cells(values))
	}
	if p.timer == nil && p.out.terminal {
		p.timer = time.AfterFunc(sampleTime, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			_ = p.release() // the next write fails in the same way
		})
	}
	if p.hold(values) {
		return nil
	}
	return p.release()
}

func (p *tablePrinter) end(complete bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer != nil {
		p.timer.Stop()
		if !complete {
			_, _ = p.out.w.WriteString(eraseLine) // the terminal's echo of Ctrl-C
		}
	}
	if err := p.release(); err != nil || p.widths == nil {
		return err
	}
	return p.writeRule(p.bottom)
}

// release lays out the rows that are held, and prints them.
func (p *tablePrinter) release() error {
	var rows [][]cell
	for _, values := range p.take() {
		rows = append(rows, p.cells(values))
		p.layout.measure(rows[len(rows)-1])
	}
	if rows == nil {
		return nil
	}
	if p.header {
		p.layout.measure(p.names())
	}
	p.released, p.widths = true, p.layout.widths()
	p.tall = p.widths != nil && slices.ContainsFunc(rows, p.isTall)
	err := p.writeTop()
	for _, cells := range rows {
		err = cmp.Or(err, p.writeRow(cells))
	}
	return err
}

func (p *tablePrinter) writeLater(cells []cell) error {
	if p.widths != nil && p.layout.stretch(cells) {
		if widths := p.layout.widths(); widths != nil && !slices.Equal(widths, p.widths) {
			err := p.writeRule(p.bottom)
			p.widths, p.printed = widths, 0
			return cmp.Or(err, p.writeTop(), p.writeRow(cells))
		}
	}
	return p.writeRow(cells)
}

func (p *tablePrinter) writeTop() error {
	switch {
	case p.widths == nil:
		return nil
	case !p.header:
		return p.writeRule(p.top)
	}
	return cmp.Or(p.writeRule(p.top), p.writeCells(p.names()), p.writeRule(p.middle))
}

func (p *tablePrinter) writeRow(cells []cell) error {
	p.printed++
	if p.widths == nil {
		return p.writeRecord(cells)
	}
	if p.tall = p.tall || p.isTall(cells); p.tall && p.printed > 1 {
		return cmp.Or(p.writeRule(p.middle), p.writeCells(cells))
	}
	return p.writeCells(cells)
}

func (p *tablePrinter) isTall(cells []cell) bool {
	for i, c := range cells {
		if c.width > p.widths[i] || strings.Contains(c.text, "\n") {
			return true
		}
	}
	return false
}

func (p *tablePrinter) writeRule(r rule) error {
	return p.out.writeEscaped(p.out.dim(r.across(p.widths)))
}

func (p *tablePrinter) writeCells(cells []cell) error {
	wrapped, height := make([][]string, len(cells)), 0
	for i, c := range cells {
		wrapped[i] = c.wrap(p.widths[i])
		height = max(height, len(wrapped[i]))
	}
	bar := p.out.dim(p.bar)
	for n := range height {
		var line strings.Builder
		for i, c := range cells {
			text := ""
			if n < len(wrapped[i]) {
				text = wrapped[i][n]
			}
			line.WriteString(bar + " " + p.aligned(c.kind, text, p.widths[i]) + " ")
		}
		if err := p.out.writeEscaped(line.String() + bar); err != nil {
			return err
		}
	}
	return nil
}

// writeRecord prints a row downwards, with each name beside its value.
func (p *tablePrinter) writeRecord(cells []cell) error {
	names, nameWidth := p.names(), narrowestColumn
	for _, name := range names {
		nameWidth = max(nameWidth, min(name.width, p.layout.room/3))
	}
	err := p.out.writeEscaped(p.out.dim(fmt.Sprintf("── row %d ──", p.printed)))
	for i, c := range cells {
		left, right := names[i].wrap(nameWidth), c.wrap(max(2, p.layout.room-nameWidth-3))
		height := max(len(left), len(right))
		left, right = append(left, make([]string, height)...), append(right, make([]string, height)...)
		for n := range height {
			line := p.aligned(nameCell, left[n], nameWidth) + " " + p.out.dim(p.bar) + " " + p.aligned(c.kind, right[n], 0)
			err = cmp.Or(err, p.out.writeEscaped(line))
		}
	}
	return err
}

func (p *tablePrinter) aligned(kind cellKind, text string, width int) string {
	pad := padding(text, width)
	switch kind {
	case numberCell:
		return pad + text
	case nameCell:
		return p.out.bold(text) + pad
	case nullCell:
		return p.out.dim(text) + pad
	}
	return text + pad
}

func (p *tablePrinter) names() []cell {
	cells := make([]cell, len(p.columns))
	for i, name := range p.columns {
		cells[i] = newCell(nameCell, name)
	}
	return cells
}

func (p *tablePrinter) cells(values []any) []cell {
	cells := make([]cell, len(values))
	for i, v := range values {
		kind := textCell
		if v == nil {
			kind = nullCell
		} else if isNumber(v) {
			kind = numberCell
		}
		cells[i] = newCell(kind, p.readable(v))
	}
	return cells
}

// readable is text, but with a blob as its literal.
func (r result) readable(v any) string {
	if blob, ok := v.([]byte); ok {
		return fmt.Sprintf("x'%x'", blob)
	}
	return r.text(v)
}

func padding(text string, width int) string {
	return strings.Repeat(" ", max(0, width-uniseg.StringWidth(text)))
}
