package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
)

// A survey is what the cells of one column have been, in the whole file.
type survey struct {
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

// createTable reads the whole file, so that its last row too has a say in the types.
func (im *importer) createTable(ctx context.Context) (*importTable, error) {
	var names []string
	var surveys []survey
	err := im.readRows(ctx, "Reading", func(header tabular.Header) error {
		names = columnNames(header)
		surveys = append(surveys, make([]survey, len(names)-len(surveys))...)
		return im.checkIsHeader(header)
	}, func(row tabular.Row) error {
		for i, cell := range row.Cells {
			surveys[i].add(cell, row.Line, im.notation)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var definitions []string
	for i, s := range surveys {
		switch doubt := s.doubt(im.header.Separator); {
		case im.keepsText(names[i]):
			s = survey{text: true}
		case doubt != nil:
			return nil, tabular.Errorf(doubt.line, "%w", notationError(names[i], doubt.text, im.notation))
		case im.header.Names[i] == "" && !im.NoHeader && !s.text && !s.integers && !s.reals:
			continue // a spreadsheet's margin
		case 0 < s.words && s.words < s.numbers && !s.inexact && !strings.Contains(s.firstWord.text, "\n"):
			im.notes = append(im.notes, fmt.Sprintf("column %s is mostly numbers, but is TEXT because line %d has %q; --null %s reads that as NULL",
				names[i], s.firstWord.line, s.firstWord.text, asWord(s.firstWord.text)))
		}
		definitions = append(definitions, strings.TrimSpace(quoteName(names[i])+" "+s.columnType()))
	}
	if len(definitions) == 0 {
		return nil, errors.New("the file has no columns to make a table from")
	}
	if _, err := im.shell.conn.Exec(ctx, "CREATE TABLE "+quoteName(im.table)+" ("+strings.Join(definitions, ", ")+")"); err != nil {
		return nil, err
	}
	if _, err := im.source.Seek(0, io.SeekStart); err != nil {
		return nil, err
	}
	return im.describeTable(ctx)
}

func (o *importOptions) checkIsHeader(header tabular.Header) error {
	names := slices.DeleteFunc(slices.Clone(header.Names), func(name string) bool { return name == "" })
	isWord := func(name string) bool { _, isNumber := value.ParseNumber(name); return !isNumber }
	if o.hasHeader || header.Keyed || len(names) == 0 || slices.ContainsFunc(names, isWord) {
		return nil
	}
	return errors.New("the first row has only numbers: --no-header reads it as data, and --header as the columns' names")
}

// columnNames gives a name to each column that has none, and a number to each that repeats one.
func columnNames(header tabular.Header) []string {
	names := slices.Clone(header.Names)
	taken := map[string]bool{}
	var unnamed []int
	for i, name := range names {
		if name == "" || taken[value.NoCase.Fold(name)] {
			unnamed = append(unnamed, i)
		}
		taken[value.NoCase.Fold(name)] = true
	}
	for _, i := range unnamed {
		stem := cmp.Or(names[i], fmt.Sprint("column", i+1))
		names[i] = stem
		for n := 2; taken[value.NoCase.Fold(names[i])]; n++ {
			names[i] = fmt.Sprint(stem, "_", n)
		}
		taken[value.NoCase.Fold(names[i])] = true
	}
	return names
}

func (s *survey) add(cell tabular.Cell, line int, notation tabular.Notation) {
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
