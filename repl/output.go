package repl

import (
	"bufio"
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/value"
)

// An output is where results go, and how they look. Write to it with writeLine,
// which escapes text for a terminal.
type output struct {
	w        *bufio.Writer
	terminal bool
	header   bool
}

// writeRows streams rows as sqlite3's list mode does: no header without a row.
func (o *output) writeRows(rows *sett.Rows, floatText func(float64) string) error {
	needsHeader := o.header
	cells := make([]string, len(rows.Columns()))
	for row, err := range rows.All() {
		if err != nil {
			return err
		}
		if needsHeader {
			for i, column := range rows.Columns() {
				cells[i] = column.Name
			}
			if err := o.writeLine(strings.Join(cells, "|")); err != nil {
				return err
			}
			needsHeader = false
		}
		for i, v := range row.Values() {
			cells[i] = cellText(v, floatText)
		}
		if err := o.writeLine(strings.Join(cells, "|")); err != nil {
			return err
		}
	}
	return nil
}

// writeLine gives a pipe or a file the exact bytes, and a terminal escaped text at once.
func (o *output) writeLine(text string) error {
	if o.terminal {
		text = escape(text)
	}
	if _, err := o.w.WriteString(text + "\n"); err != nil || !o.terminal {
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

func cellText(v any, floatText func(float64) string) string {
	switch v := v.(type) {
	case int64:
		return strconv.FormatInt(v, 10)
	case float64:
		return floatText(v)
	case string:
		return v
	case []byte:
		return string(v)
	}
	return ""
}

func realText(f float64) string { return value.Real(f).Text() }

// scoreText gives the fewest digits that read back as f.
func scoreText(f float64) string {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return "inf"
	case math.IsInf(f, -1):
		return "-inf"
	case size == 0 || 1e-4 <= size && size < 1e17:
		return strconv.FormatFloat(f, 'f', -1, 64)
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}
