package tabular

import (
	"slices"
	"strings"
)

// A line that starts with # or // is "marked". Above a table it is usually a comment, but some programs mark
// the header so, and a comment may hold as many commas as a row. So the records below it decide:
//
//	#units: day, mm     a comment, since the next      #day,rain     the header, since the
//	day,rain            row has words above numbers    1,4.5         next row has numbers
//	1,4.5

// A role is what a marked record turns out to be.
type role uint8

const (
	notComment role = iota
	perhapsComment
	comment
)

func (r record) isMarked() bool {
	first := r.fields[0].text
	return strings.HasPrefix(first, "#") || strings.HasPrefix(first, "//")
}

// readsAsProse reports whether a marked record starts with more than a name.
func (r record) readsAsProse() bool {
	return strings.ContainsAny(strings.Trim(r.fields[0].text, "#/ "), " :=")
}

// withoutMarked drops the marked records at the start.
func withoutMarked(records []record) []record {
	for len(records) > 0 && records[0].isMarked() {
		records = records[1:]
	}
	return records
}

// judgeMarked decides on a marked record of several cells.
func judgeMarked(r record, below []record, opts Options) role {
	table := withoutMarked(below)
	if len(table) == 0 {
		return notComment
	}
	prose, spaced := r.readsAsProse(), strings.HasPrefix(r.fields[0].text, "# ")
	headed := startsWithHeader(table)
	switch {
	case !fits(table[0].fields, r.fields) && (prose || spaced || !opts.Ragged):
		return comment
	case below[0].isMarked() && (prose || spaced), prose && headed:
		return comment
	case headed, prose && !slices.ContainsFunc(table[0].fields, func(f field) bool { return isNumber(f.text) }):
		return perhapsComment
	}
	return notComment
}

// startsWithHeader reports whether the first record has a word above a column of numbers.
func startsWithHeader(records []record) bool {
	for i, top := range records[0].fields {
		numbers, words := 0, 0
		for _, r := range records[1:] {
			if i < len(r.fields) && isNumber(r.fields[i].text) {
				numbers++
			} else if i < len(r.fields) && !r.fields[i].isBlank() {
				words++
			}
		}
		if !top.isBlank() && !isNumber(top.text) && numbers > 0 && words == 0 {
			return true
		}
	}
	return false
}

// isNumber reports whether text is a number in any notation.
func isNumber(text string) bool {
	_, found := Bare.Other(strings.TrimSpace(text))
	return found
}

// belowComments moves a table of one column down, past the comments at its start.
func (l layout) belowComments(records []record, opts Options) layout {
	table := withoutMarked(records)
	comments := records[:len(records)-len(table)]
	if opts.Skip != nil || opts.NoHeader || len(table) == 0 || isNumber(table[0].fields[0].text) {
		return l
	}
	if slices.ContainsFunc(comments, record.readsAsProse) || len(comments) > 0 && startsWithHeader(table) {
		l.titles, l.above = len(comments), table[0].line-1
	}
	return l
}
