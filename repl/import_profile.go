package repl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
)

// A columnProfile sums up the cells of one column of a file, so that a new table can get a type for it that loses
// nothing. For example, 1 and 2 give INTEGER, and 1 and 2.5 give REAL, but 1 and 01234 give TEXT, to keep the zero.
type columnProfile struct {
	filled int // the cells that are not empty
	first  exampleCell

	integers, reals bool
	hugeIntegers    bool // which a real would round
	text            bool
	typed           bool // the file tells numbers from text, as JSON does
	// foreign is the first cell that is a number only in another notation.
	foreign *exampleCell
	// grouped is the first cell whose point may mark thousands, and truePoint says that another's cannot.
	grouped   *exampleCell
	truePoint bool

	// These count the cells whose type the file leaves open.
	numbers, words int
	inexact        bool // one is a number that would lose something, such as 01234
	firstWord      exampleCell

	spellings spellings
}

// An exampleCell is a cell that is kept to be quoted in a message.
type exampleCell struct {
	text string
	line int
}

func (s *columnProfile) add(cell tabular.Cell, line int, notation tabular.Notation) {
	if cell.Text != "" {
		if s.filled++; s.filled == 1 {
			s.first = exampleCell{cell.Text, line}
		}
	}
	switch cell.Kind {
	case tabular.String:
		s.text = true
	case tabular.Number:
		s.typed = true
		s.addNumber(cell.Text, tabular.Bare)
	case tabular.Plain:
		if bare, isNumber := s.addNumber(cell.Text, notation); isNumber {
			s.numbers++
			s.spellings.add(bare, exampleCell{cell.Text, line})
		} else if _, isForeign := notation.Other(cell.Text); isForeign {
			s.numbers++
			s.foreign = cmp.Or(s.foreign, &exampleCell{cell.Text, line})
		} else {
			s.addWord(cell.Text, line)
		}
		if notation == tabular.Bare && !s.truePoint && strings.Contains(cell.Text, ".") {
			s.truePoint = !tabular.MayMarkThousands(cell.Text)
			s.grouped = cmp.Or(s.grouped, &exampleCell{cell.Text, line})
		}
	}
}

// ambiguousCell returns a cell that keeps a column of numbers from being read for certain, or nil.
func (s *columnProfile) ambiguousCell(separator string) *exampleCell {
	switch {
	case s.text:
		return nil
	case separator == ";" && !s.truePoint: // semicolons come from where the decimal mark is a comma
		return cmp.Or(s.foreign, s.grouped)
	}
	return s.foreign
}

func (s *columnProfile) addWord(text string, line int) {
	if s.words == 0 {
		s.firstWord = exampleCell{fmt.Sprintf("%.40s", text), line}
	}
	s.words++
	s.text = true
}

// addNumber also returns the number in bare notation.
func (s *columnProfile) addNumber(text string, notation tabular.Notation) (bare string, isNumber bool) {
	number, bare, isNumber := notation.Parse(text)
	switch {
	case !isNumber:
	case !tabular.Exact(number, bare):
		s.text, s.inexact = true, true
	case number.Kind() == value.KindInt:
		s.integers = true
		s.hugeIntegers = s.hugeIntegers || number.Int() > 1<<53 || number.Int() < -1<<53
	default:
		s.reals = true
	}
	return bare, isNumber
}

// absorb adds the profile of another spelling of a JSON key.
func (s *columnProfile) absorb(other columnProfile) {
	s.integers, s.reals, s.hugeIntegers = s.integers || other.integers, s.reals || other.reals, s.hugeIntegers || other.hugeIntegers
	s.text, s.typed = s.text || other.text, s.typed || other.typed
}

func (s *columnProfile) columnType() string {
	numbers := s.integers || s.reals
	switch {
	case s.text && numbers && s.typed:
		return "" // each value keeps its own
	case s.text || !numbers:
		return "TEXT"
	case !s.reals:
		return "INTEGER"
	case s.hugeIntegers:
		return "NUMERIC"
	}
	return "REAL"
}
