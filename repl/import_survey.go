package repl

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
)

// A survey is what the cells of one column have been, in the whole file.
type survey struct {
	filled int // the cells that are not empty
	first  sighting

	integers, reals bool
	hugeIntegers    bool // which a real would round
	text            bool
	typed           bool // the file tells numbers from text, as JSON does
	// foreign is the first cell that is a number only in another notation.
	foreign *sighting
	// grouped is the first cell whose point may mark thousands, and truePoint says that another's cannot.
	grouped   *sighting
	truePoint bool

	// These count the cells whose type the file leaves open.
	numbers, words int
	inexact        bool // one is a number that would lose something, such as 01234
	firstWord      sighting
}

type sighting struct {
	text string
	line int
}

func (s *survey) add(cell tabular.Cell, line int, notation tabular.Notation) {
	if cell.Text != "" {
		if s.filled++; s.filled == 1 {
			s.first = sighting{cell.Text, line}
		}
	}
	switch cell.Kind {
	case tabular.String:
		s.text = true
	case tabular.Number:
		s.typed = true
		s.addNumber(cell.Text, tabular.Bare)
	case tabular.Plain:
		if s.addNumber(cell.Text, notation) {
			s.numbers++
		} else if _, isForeign := notation.Other(cell.Text); isForeign {
			s.numbers++
			s.foreign = cmp.Or(s.foreign, &sighting{cell.Text, line})
		} else {
			s.addWord(cell.Text, line)
		}
		if notation == tabular.Bare && !s.truePoint && strings.Contains(cell.Text, ".") {
			s.truePoint = !tabular.MayMarkThousands(cell.Text)
			s.grouped = cmp.Or(s.grouped, &sighting{cell.Text, line})
		}
	}
}

// doubt returns a cell that keeps a column of numbers from being read for certain, or nil.
func (s *survey) doubt(separator string) *sighting {
	switch {
	case s.text:
		return nil
	case separator == ";" && !s.truePoint: // semicolons come from where the decimal mark is a comma
		return cmp.Or(s.foreign, s.grouped)
	}
	return s.foreign
}

func (s *survey) addWord(text string, line int) {
	if s.words == 0 {
		s.firstWord = sighting{fmt.Sprintf("%.40s", text), line}
	}
	s.words++
	s.text = true
}

func (s *survey) addNumber(text string, notation tabular.Notation) (isNumber bool) {
	switch number, bare, ok := notation.Parse(text); {
	case !ok:
		return false
	case !tabular.Exact(number, bare):
		s.text, s.inexact = true, true
	case number.Kind() == value.KindInt:
		s.integers = true
		s.hugeIntegers = s.hugeIntegers || number.Int() > 1<<53 || number.Int() < -1<<53
	default:
		s.reals = true
	}
	return true
}

func (s *survey) columnType() string {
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
