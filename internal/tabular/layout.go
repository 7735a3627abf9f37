package tabular

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const (
	sampleRecords = 100
	maxTitles     = 10
	maxComments   = 1000
)

// A layout is one way to read the start of a file as a table.
type layout struct {
	separator string
	above     int // the lines above the table's first row
	titles    int // those of them that hold text

	startsWell bool // the second row is as wide as the first
	misfits    int  // how many rows are not
	sparse     bool // most rows have one cell, so the titles may be rows too
	// below is the line of the next row that is no comment, if the first row may be a comment.
	below int
}

// separatorLine is how a file tells Excel its separator.
var separatorLine = regexp.MustCompile(`^(?i)"?sep=([^\r\n])"?[,;\t ]*(\r|\n|$)`)

// findLayout tries each separator that the file may have on its start.
func findLayout(start string, opts Options) (layout, error) {
	single := layout{separator: ","} // for a table of one column
	if opts.Format == TSV {
		single.separator = "\t"
	}
	if hint := separatorLine.FindStringSubmatch(start); hint != nil {
		opts.Separator, single.above = cmp.Or(opts.Separator, hint[1]), 1
	}
	if opts.Skip != nil {
		single.above = max(single.above, *opts.Skip)
	}
	separators := []string{"\t", ",", ";", "|"}
	if opts.Separator != "" {
		separators, single.separator = []string{opts.Separator}, opts.Separator
	}
	if opts.Separator == "" && isColumnOfNumbers(start, single.above, opts) {
		single.separator = ";"
		return single, nil
	}
	var found []layout
	for _, opts.Separator = range separators {
		// Where tabs are expected, a column of names such as "Lovelace, Ada" is not two below a title.
		unexpected := opts.Format == TSV && opts.Separator != single.separator
		if l, ok := layoutOf(sample(start, single.above, opts), opts); ok && (l.titles == 0 || !unexpected) {
			found = append(found, l)
		}
	}
	slices.SortStableFunc(found, compareLayouts)
	switch {
	case len(found) == 0:
		opts.Separator = single.separator
		return single.belowComments(sample(start, single.above, opts), opts), nil
	case len(found) > 1 && compareLayouts(found[0], found[1]) == 0 && found[0].separator != "\t":
		a, b := found[0].separator, found[1].separator
		return layout{}, Errorf(found[0].above+1, "both %q and %q split the rows evenly: choose with --separator %s or --separator '%s'", a, b, a, b)
	case found[0].sparse:
		return layout{}, Errorf(found[0].above+1, "this row may be the header below a title, or a row of a table that starts above it: "+
			"choose with --skip %d or --skip %d", found[0].above, single.above)
	case found[0].below > 0:
		return layout{}, Errorf(found[0].above+1, "this row may be a comment or the header: "+
			"--skip %d leaves it out, and --skip %d takes it for the header", found[0].below-1, found[0].above)
	}
	return found[0], nil
}

// isColumnOfNumbers reports whether the file is one name above numbers, whose commas then separate nothing.
func isColumnOfNumbers(start string, skip int, opts Options) bool {
	opts.Separator = ";"
	records := sample(start, skip, opts)
	for i, r := range records {
		if len(r.fields) > 1 || i > 0 && !isNumber(r.fields[0].text) || i == 0 && strings.ContainsAny(r.fields[0].text, ",\t|") {
			return false
		}
	}
	return len(records) > 1
}

// compareLayouts puts the likelier first.
func compareLayouts(a, b layout) int {
	switch {
	case a.startsWell == b.startsWell:
		return cmp.Or(cmp.Compare(a.above, b.above), cmp.Compare(a.misfits, b.misfits))
	case a.startsWell:
		return -1
	}
	return 1
}

// sample returns the first records, up to any fault, which the real reading will report.
func sample(start string, skip int, opts Options) (records []record) {
	s := newSplitter(strings.NewReader(start), opts)
	comments := 0 // at the start, where they may be many
	for err := s.skipLines(skip); err == nil && len(records) < comments+sampleRecords; {
		var r record
		if r, err = s.next(); err == nil {
			if comments == len(records) && comments < maxComments && r.isMarked() {
				comments++
			}
			records = append(records, record{r.line, slices.Clone(r.fields)})
		}
	}
	return records
}

// layoutOf fails unless the records hold a table of several columns.
func layoutOf(records []record, opts Options) (l layout, ok bool) {
	if opts.Skip == nil && !opts.NoHeader {
		l.titles, l.below = countTitles(records, opts)
	}
	if len(records) == 0 || len(records[l.titles].fields) < 2 {
		return l, false
	}
	header, rows := records[l.titles], records[l.titles+1:]
	l.separator, l.above, l.startsWell = opts.Separator, header.line-1, true
	lone := 0
	for i, r := range rows {
		if count, _ := r.filled(); count == 1 {
			lone++
		}
		if !fits(r.fields, header.fields) {
			l.misfits++
			l.startsWell = l.startsWell && i > 0
		}
	}
	if l.titles == 0 {
		return l, true
	}
	// The "titles" may be a table of one column, and the "header" a cell that holds a separator.
	title := records[l.titles-1]
	if title.isMarked() && (len(title.fields) > 1 || title.readsAsProse()) {
		return l, len(rows) == 0 || l.startsWell || opts.Ragged
	}
	l.sparse = len(title.fields) > 1 && title.line == l.above && (2*lone > len(rows) || len(rows) == 0 && l.titles > 1)
	setOff := len(title.fields) > 1 || title.line < l.above
	return l, setOff || len(rows) > 0 && l.startsWell
}

// countTitles counts the comments and the records of one cell above the first of several. If that
// one may be a comment too, it also returns the line where the table would then start.
func countTitles(records []record, opts Options) (titles, below int) {
	rightmost, unmarked := 0, 0
	for i, r := range records {
		count, first := r.filled()
		role := notComment
		if count > 1 && r.isMarked() {
			role = judgeMarked(r, records[i+1:], opts)
		}
		switch {
		case count <= 1 || role == comment:
			rightmost = max(rightmost, first)
		case rightmost > first: // a header that leaves its first column unnamed
			return 0, 0
		case role == perhapsComment:
			return i, withoutMarked(records[i:])[0].line
		default:
			return i, 0
		}
		if !r.isMarked() {
			if unmarked++; unmarked > maxTitles {
				break
			}
		}
	}
	return 0, 0
}

// fits allows a row and its header to differ by blank fields at their ends.
func fits(row, header []field) bool {
	shared := min(len(row), len(header))
	hasText := func(f field) bool { return !f.isBlank() }
	return !slices.ContainsFunc(row[shared:], hasText) && !slices.ContainsFunc(header[shared:], hasText)
}
