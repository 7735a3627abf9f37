package repl

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/tabular"
)

// Some codes look like numbers, and differ only in how the number is written: release 2.1 is not release 2.10,
// and part 41E2 is not part 4100. A column of numbers would make them equal. Yet 2.5 and 2.50 may well be one price.
//
// Of two cells that would become one number, at least one is "padded": it has a zero after its last digit, or
// an exponent. The first reading of a file keeps a few of those for each column. Only if a column has some, and
// does not write all its numbers alike, is the file read once more, for a cell that clashes with one of them.
// Such a column becomes TEXT if the clash looks like one of codes. Either way a note tells of it.

// maxPadded bounds the memory that a column takes.
const maxPadded = 1000

// exponentCode matches what a program would not write for a number, since it gives its exponents a sign.
var exponentCode = regexp.MustCompile(`^\d+[eE]\d+$`)

// spellings is what is known of how a column writes its numbers.
type spellings struct {
	padded  map[float64]paddedCell
	places  int  // after the point, in the latest number
	seen    bool // there is a latest number
	uneven  bool // two numbers differ in places, or one has an exponent
	amounts bool // some number is negative, or has a fraction such as .05, which no release has
}

type paddedCell struct {
	exampleCell
	bare string
}

// add takes a cell, and its number in bare notation.
func (s *spellings) add(bare string, cell exampleCell) {
	_, fraction, _ := strings.Cut(bare, ".")
	hasExponent := strings.ContainsAny(bare, "eE")
	s.uneven = s.uneven || hasExponent || s.seen && len(fraction) != s.places
	s.amounts = s.amounts || bare[0] == '-' || len(fraction) > 1 && fraction[0] == '0'
	s.places, s.seen = len(fraction), true
	// 5 and 5.00 are one amount beyond doubt.
	trailingZero := !hasExponent && strings.HasSuffix(fraction, "0") && strings.Trim(fraction, "0") != ""
	if len(s.padded) == maxPadded || !trailingZero && (!hasExponent || !exponentCode.MatchString(bare)) {
		return
	}
	if s.padded == nil {
		s.padded = map[float64]paddedCell{}
	}
	number, _ := strconv.ParseFloat(bare, 64) // one that is too large makes the column TEXT anyway
	if _, known := s.padded[number]; !known {
		s.padded[number] = paddedCell{exampleCell{strings.Clone(cell.text), cell.line}, strings.Clone(bare)}
	}
}

// A clashSearch looks through one column for another spelling of its padded cells.
type clashSearch struct {
	*spellings
	column int
	// clashes has the first other spelling of each padded number that has one.
	clashes map[float64]exampleCell
	// hasPrevious tells, for 2.9 if 2.10 is a padded cell, whether the column has it.
	hasPrevious map[string]bool
}

func newClashSearch(column int, s *spellings) *clashSearch {
	search := &clashSearch{spellings: s, column: column, clashes: map[float64]exampleCell{}, hasPrevious: map[string]bool{}}
	for _, padded := range s.padded {
		search.hasPrevious[previousRelease(padded.bare)] = false
	}
	return search
}

// previousRelease returns 2.9 for 2.10, and nothing for a number without a fraction.
func previousRelease(bare string) string {
	whole, fraction, _ := strings.Cut(bare, ".")
	minor, err := strconv.Atoi(fraction)
	if err != nil {
		return ""
	}
	return fmt.Sprint(whole, ".", minor-1)
}

func (c *clashSearch) add(row tabular.Row, notation tabular.Notation) {
	cell := row.Cells[c.column]
	_, bare, isNumber := notation.Parse(cell.Text)
	if !isNumber {
		return
	}
	if _, sought := c.hasPrevious[bare]; sought {
		c.hasPrevious[bare] = true
	}
	number, _ := strconv.ParseFloat(bare, 64)
	if padded, ok := c.padded[number]; ok && padded.bare != bare {
		c.clashes[number] = cmp.Or(c.clashes[number], exampleCell{strings.Clone(cell.Text), row.Line})
	}
}

// verdict returns the note on a column, if it has a clash, and whether the column holds codes.
func (c *clashSearch) verdict(name string) (note string, codes bool) {
	var shown paddedCell
	var other exampleCell
	for number, clash := range c.clashes {
		padded := c.padded[number]
		isCode := !c.amounts && (exponentCode.MatchString(padded.bare) || c.hasPrevious[previousRelease(padded.bare)])
		if shown.line == 0 || isCode && !codes || isCode == codes && padded.line < shown.line {
			shown, other, codes = padded, clash, isCode
		}
	}
	pair := fmt.Sprintf("%q on line %d and %q on line %d", other.text, other.line, shown.text, shown.line)
	switch {
	case codes:
		return fmt.Sprintf("column %s is TEXT, because %s would be one number; to store numbers, make the table first", name, pair), true
	case shown.line > 0:
		return fmt.Sprintf("in column %s, %s become one number; --text %s keeps them apart", name, pair, asWord(name)), false
	}
	return "", false
}

// findCodes makes text of the columns that hold codes, and notes each column that has a clash.
func (im *importer) findCodes(ctx context.Context, names []string, profiles []columnProfile) error {
	var searches []*clashSearch
	for i := range profiles {
		if s := &profiles[i]; !s.text && !im.keepsText(names[i]) && s.spellings.uneven && len(s.spellings.padded) > 0 {
			searches = append(searches, newClashSearch(i, &s.spellings))
		}
	}
	if len(searches) == 0 {
		return nil
	}
	if _, err := im.source.Seek(0, io.SeekStart); err != nil {
		return err
	}
	err := im.readRows(ctx, "Checking", func(header tabular.Header) error {
		// The file may have changed since its first reading.
		searches = slices.DeleteFunc(searches, func(c *clashSearch) bool { return c.column >= len(header.Names) })
		return nil
	}, func(row tabular.Row) error {
		for _, search := range searches {
			search.add(row, im.notation)
		}
		return nil
	})
	for _, search := range searches {
		if note, codes := search.verdict(names[search.column]); note != "" {
			profiles[search.column].text, im.notes = codes, append(im.notes, note)
		}
	}
	return err
}
