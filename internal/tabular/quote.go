package tabular

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const noQuotesRemedy = "--no-quotes reads quotes as ordinary text"

// quoteRemedy returns the advice for a fault in the latest record. Where that
// has \" in it, the usual advice would give a table, but the wrong one.
func (s *splitter) quoteRemedy(usual string) string {
	if s.sawEscape {
		return `--backslash reads \" as a quote`
	}
	return usual
}

// unquote takes what follows an opening quote, and reads on to the closing one.
func (s *splitter) unquote(rest string) (text, after string, err error) {
	var pieces strings.Builder
	for opened := s.line; ; {
		piece, after, found := s.cutAtQuote(rest)
		closes := found && !strings.HasPrefix(after, `"`)
		if closes && pieces.Len() == 0 {
			return piece, after, nil
		}
		pieces.WriteString(piece)
		switch {
		case closes:
			return pieces.String(), after, nil
		case found:
			pieces.WriteByte('"')
			rest = after[1:]
			continue
		case pieces.Len() > maxRowSize:
			return "", "", Errorf(opened, "%w: is a quote not closed? %s", errRowSize, s.quoteRemedy(noQuotesRemedy))
		}
		pieces.WriteString(s.ending)
		if rest, err = s.readLine(); errors.Is(err, io.EOF) {
			return "", "", Errorf(opened, "a quote is never closed: close it, or %s", s.quoteRemedy(noQuotesRemedy))
		} else if err != nil {
			return "", "", err
		}
	}
}

// cutAtQuote is strings.Cut at the first quote that no backslash escapes.
func (s *splitter) cutAtQuote(text string) (before, after string, found bool) {
	if !s.Backslash {
		before, after, found = strings.Cut(text, `"`)
		s.sawEscape = s.sawEscape || found && strings.HasSuffix(before, `\`)
		return before, after, found
	}
	var unescaped strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			return unescaped.String(), text[i+1:], true
		}
		if strings.HasPrefix(text[i:], `\"`) || strings.HasPrefix(text[i:], `\\`) {
			i++
		}
		unescaped.WriteByte(text[i])
	}
	return unescaped.String(), "", false
}

// Many programs write TSV with no quoting at all. If one of their cells starts with a quote and a later one
// ends with one, the file is still well formed, and all that lies between is one cell:
//
//	1	"Salt and smoke
//	2	Low tide
//	3	Single, 12"
//
// The sign of this is that each line, taken alone, has as many cells as the whole record. A true cell hardly
// ever holds tabs in that pattern, so such a file is refused. Commas fall so by chance, as in an address, so
// with any other separator the quotes are believed, and there is a doubt only if the lines look alike too.

// mayJoinCells reports whether quotes are all that keeps a field from being several.
func (s *splitter) mayJoinCells(f field) bool {
	return f.quoted && strings.Contains(f.text, s.Separator) && (s.Separator == "\t" || f.spansLines())
}

func (f field) spansLines() bool { return f.quoted && strings.ContainsAny(f.text, "\r\n") }

// checkJoinedLines looks for a quote that has made one record of several rows.
func (s *splitter) checkJoinedLines(r record) (doubt string, _ error) {
	if s.Quotes || s.line == r.line || !slices.ContainsFunc(r.fields, field.spansLines) {
		return "", nil
	}
	lines := r.linesAlone(s.Separator)
	areRows := len(lines) > 1 && !slices.ContainsFunc(lines, func(cells []string) bool { return len(cells) != len(r.fields) })
	message := fmt.Sprintf("a quoted cell joins lines %d to %d, which may be rows of their own: %s, and --quotes confirms that they are one row",
		r.line, s.line, noQuotesRemedy)
	switch tabs, wide := s.Separator == "\t", len(r.fields) > 1; {
	case tabs && wide && areRows:
		return "", Errorf(r.line, "%s", message)
	case tabs && (areRows || slices.ContainsFunc(r.fields, s.mayJoinCells)), wide && areRows && (len(lines) > 2 || hasColumnOfNumbers(lines)):
		return message, nil
	}
	return "", nil
}

// linesAlone returns the cells of each of a record's lines, as if no quote spanned them. It leaves out blank lines.
func (r record) linesAlone(separator string) [][]string {
	lines := [][]string{nil}
	for _, f := range r.fields {
		if !f.spansLines() {
			lines[len(lines)-1] = append(lines[len(lines)-1], f.text)
			continue
		}
		for i, part := range strings.Split(strings.ReplaceAll(f.text, "\r", "\n"), "\n") {
			if i > 0 {
				lines = append(lines, nil)
			}
			lines[len(lines)-1] = append(lines[len(lines)-1], strings.Split(part, separator)...)
		}
	}
	return slices.DeleteFunc(lines, func(cells []string) bool { return len(cells) == 1 && cells[0] == "" })
}

// hasColumnOfNumbers takes lines of one width.
func hasColumnOfNumbers(lines [][]string) bool {
	for i := range lines[0] {
		if !slices.ContainsFunc(lines, func(cells []string) bool { return !isNumber(cells[i]) }) {
			return true
		}
	}
	return false
}
