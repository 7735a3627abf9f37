package repl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/settdb/sett/internal/tabular"
	"github.com/settdb/sett/internal/value"
)

// createTable reads the whole file, so that its last row too has a say in the types.
func (im *importer) createTable(ctx context.Context) (*importTable, error) {
	var profiles []columnProfile
	var keys keyGroups
	rows := 0
	err := im.readRows(ctx, "Reading", func(header tabular.Header) error {
		profiles = append(profiles, make([]columnProfile, len(header.Names)-len(profiles))...)
		keys.extend(header)
		return im.checkIsHeader(header)
	}, func(row tabular.Row) error {
		rows++
		keys.add(row)
		for i, cell := range row.Cells {
			profiles[i].add(cell, row.Line, im.notation)
		}
		return nil
	})
	if err := cmp.Or(err, im.checkIsNoTitle(profiles, rows)); err != nil {
		return nil, err
	}
	names := keys.columnNames(im.header)
	for i := range profiles {
		if first := keys.columnOf(i); first != i {
			profiles[first].absorb(profiles[i])
		}
	}
	if err := im.findCodes(ctx, names, profiles); err != nil {
		return nil, err
	}
	var definitions []string
	for i, s := range profiles {
		switch ambiguous := s.ambiguousCell(im.header.Separator); {
		case keys.columnOf(i) != i:
			continue
		case im.keepsText(names[i]):
			s = columnProfile{text: true}
		case ambiguous != nil:
			return nil, tabular.Errorf(ambiguous.line, "%w", notationError(names[i], ambiguous.text, im.notation))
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
	table, err := im.describeTable(ctx)
	if err == nil && im.header.Keyed {
		table.keyColumns = names
	}
	return table, err
}

func (o *importOptions) checkIsHeader(header tabular.Header) error {
	names := slices.DeleteFunc(slices.Clone(header.Names), func(name string) bool { return name == "" })
	isWord := func(name string) bool { _, isNumber := value.ParseNumber(name); return !isNumber }
	if o.hasHeader || header.Keyed || len(names) == 0 || slices.ContainsFunc(names, isWord) {
		return nil
	}
	return errors.New("the first row has only numbers: --no-header reads it as data, and --header as the columns' names")
}

// checkIsNoTitle doubts a header that leaves a full column unnamed, if that starts with a word.
// Columns before the first name are exempt: that is how a table's row labels are saved.
func (im *importer) checkIsNoTitle(profiles []columnProfile, rows int) error {
	if im.hasHeader || im.Skip != nil || im.header.Line == 0 || rows < 2 {
		return nil
	}
	named := false
	for i, s := range profiles {
		initial, _ := utf8.DecodeRuneInString(s.first.text)
		if im.header.Names[i] != "" {
			named = true
		} else if named && 2*s.filled > rows && unicode.IsLetter(initial) {
			return tabular.Errorf(im.header.Line, "this row has no name for column %d: add --header if it is the header, or --skip %d if it is a title",
				i+1, s.first.line-1)
		}
	}
	return nil
}

// columnNames gives a name to each column that has none, and a number to each that repeats one.
func columnNames(written []string) []string {
	names := slices.Clone(written)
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
