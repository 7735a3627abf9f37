package sqltests

import (
	"crypto/md5"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/internal/value/decimal"
)

// A result is a query's values as text, row after row.
type result struct {
	values  []string
	columns int
}

// A layout is a way to write a result in a file.
type layout int

const (
	valuePerLine layout = iota
	rowPerLine
	hashed
)

var hashPattern = regexp.MustCompile(`^\d+ values hashing to [0-9a-f]{32}$`)

func isHash(lines []string) bool { return len(lines) == 1 && hashPattern.MatchString(lines[0]) }

// layoutOf tells how lines are laid out, without the values that they should hold.
func layoutOf(lines []string, columns int) layout {
	isOneWord := func(line string) bool { return len(strings.Fields(line)) < 2 }
	switch {
	case isHash(lines):
		return hashed
	case columns == 1 || slices.ContainsFunc(lines, isOneWord):
		return valuePerLine
	}
	return rowPerLine
}

func (r result) rows() [][]string { return slices.Collect(slices.Chunk(r.values, r.columns)) }

func (r *result) sort(mode sortMode) {
	switch mode {
	case rowSort:
		rows := r.rows()
		slices.SortFunc(rows, slices.Compare)
		r.values = slices.Concat(rows...)
	case valueSort:
		slices.Sort(r.values)
	}
}

func (r result) hash() string {
	sum := md5.New()
	for _, v := range r.values {
		fmt.Fprintln(sum, v)
	}
	return fmt.Sprintf("%d values hashing to %x", len(r.values), sum.Sum(nil))
}

func (r result) lines(l layout) []string {
	switch l {
	case hashed:
		return []string{r.hash()}
	case rowPerLine:
		var lines []string
		for _, row := range r.rows() {
			lines = append(lines, strings.Join(row, " "))
		}
		return lines
	}
	return r.values
}

// matches reports whether lines spell the result in any layout.
func (r result) matches(lines []string) bool {
	if isHash(lines) {
		return lines[0] == r.hash()
	}
	return slices.Equal(lines, r.values) || r.columns > 1 && slices.EqualFunc(lines, r.rows(), spellsRow)
}

// spellsRow lets spaces and tabs line the columns up, but keeps those inside a value exact.
func spellsRow(line string, row []string) bool {
	const padding = " \t"
	for _, v := range row {
		rest, found := strings.CutPrefix(strings.TrimLeft(line, padding), strings.Trim(v, padding))
		if !found || !isBlank(v) && rest != "" && !strings.ContainsAny(rest[:1], padding) {
			return false
		}
		line = rest
	}
	return isBlank(line)
}

// render converts a column's value to its type letter, as sqllogictest does for SQLite.
func render(column any, letter byte) string {
	var v value.Value
	switch column := column.(type) {
	case nil:
		return "NULL"
	case int64:
		v = value.Int(column)
	case float64:
		v = value.Real(column)
	case string:
		v = value.Text(column)
	case []byte:
		v = value.Blob(string(column))
	}
	switch letter {
	case 'I':
		return strconv.FormatInt(v.Int(), 10)
	case 'R':
		return renderReal(v.Real())
	}
	if v.Text() == "" {
		return "(empty)"
	}
	return printable(v.Text())
}

// renderReal is SQLite's "%.3f", which unlike Go's rounds a half up and keeps 16 digits.
func renderReal(f float64) string {
	if math.IsInf(f, 0) {
		return value.Real(f).Text()
	}
	whole, fraction := decimal.Fixed(f, 3, 16).Split()
	if f < 0 {
		whole = "-" + whole
	}
	return whole + "." + (fraction + "000")[:3]
}

// printable replaces each byte outside printable ASCII with '@'.
func printable(text string) string {
	bytes := []byte(text)
	for i, b := range bytes {
		if b < ' ' || b > '~' {
			bytes[i] = '@'
		}
	}
	return string(bytes)
}
