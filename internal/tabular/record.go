package tabular

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
)

// A field is a cell's text, without its quotes.
type field struct {
	text   string
	quoted bool
}

func (f field) isBlank() bool { return strings.TrimSpace(f.text) == "" }

// A record is the fields of a line, or of several if a quoted field spans them.
type record struct {
	line   int
	fields []field
}

// filled counts the fields that are not blank, and gives the place of the first.
func (r record) filled() (count, first int) {
	for i := len(r.fields) - 1; i >= 0; i-- {
		if !r.fields[i].isBlank() {
			count, first = count+1, i
		}
	}
	return count, first
}

// A splitter cuts text into records. encoding/csv would not do: it cannot tell "" from an
// empty field, end a line at CR or bound a record, and it takes the inches in 5" for a fault
// unless it is told to overlook a quote that is never closed too.
type splitter struct {
	Options
	lines  *bufio.Scanner
	line   int
	ending string // what the latest line's end stands for inside quotes
	fields []field
	// sawEscape says that the latest record has \" inside quotes, and that it was not read as a quote.
	sawEscape bool
}

func newSplitter(r io.Reader, opts Options) *splitter {
	s := &splitter{Options: opts, lines: bufio.NewScanner(r)}
	s.lines.Buffer(make([]byte, 64<<10), maxRowSize)
	s.lines.Split(s.cutLine)
	return s
}

// cutLine ends a line at LF, CRLF or CR.
func (s *splitter) cutLine(data []byte, atEOF bool) (advance int, line []byte, err error) {
	end := bytes.IndexAny(data, "\r\n")
	s.ending = "\n"
	switch {
	case end < 0 && atEOF && len(data) > 0:
		return len(data), data, s.lines.Err() // a line that an error cut short is not one
	case end < 0 || data[end] == '\r' && end+1 == len(data) && !atEOF:
		return 0, nil, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	case data[end] == '\r':
		s.ending = "\r"
	}
	return end + 1, data[:end], nil
}

func (s *splitter) readLine() (string, error) {
	if s.lines.Scan() {
		s.line++
		return s.lines.Text(), nil
	}
	switch err := s.lines.Err(); {
	case err == nil:
		return "", io.EOF
	case errors.Is(err, bufio.ErrTooLong):
		return "", readError(s.line+1, errRowSize)
	default:
		return "", readError(s.line+1, err)
	}
}

// skipLines stops early, without an error, at the end of the text.
func (s *splitter) skipLines(n int) error {
	for range n {
		if _, err := s.readLine(); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	return nil
}

// next returns the next record that is not all blank, which is valid until the one after it.
func (s *splitter) next() (record, error) {
	for {
		r, err := s.split()
		if err != nil {
			return r, err
		}
		for _, f := range r.fields {
			// A lone "" is how a row of one empty cell is told from no row.
			if !f.isBlank() || f.quoted && len(r.fields) == 1 {
				return r, nil
			}
		}
	}
}

func (s *splitter) split() (record, error) {
	rest, err := s.readLine()
	r := record{line: s.line, fields: s.fields[:0]}
	s.sawEscape = false
	for more := true; more && err == nil; {
		var f field
		if len(r.fields) > 8*maxColumns { // a spreadsheet may save up to 16,384, most of them empty
			return r, Errorf(r.line, "%w", errColumns)
		}
		if inside, opens := strings.CutPrefix(s.trimLeft(rest), `"`); opens && !s.NoQuotes {
			f.quoted = true
			f.text, rest, err = s.unquote(inside)
			if rest, more = strings.CutPrefix(s.trimLeft(rest), s.Separator); !more && rest != "" {
				err = Errorf(s.line, "text follows the quote that closes a cell%s: %s", s.openedAbove(r.line),
					s.quoteRemedy(`write a quote inside a cell as "", or `+noQuotesRemedy))
			}
		} else if f.text, rest, more = strings.Cut(rest, s.Separator); !s.KeepSpaces {
			f.text = strings.Trim(f.text, " ")
		}
		r.fields = append(r.fields, f)
	}
	s.fields = r.fields
	return r, err
}

func (s *splitter) openedAbove(line int) string {
	if line == s.line {
		return ""
	}
	return " of the row that starts on line " + strconv.Itoa(line)
}

func (s *splitter) trimLeft(text string) string {
	if s.Separator == " " {
		return text
	}
	return strings.TrimLeft(text, " ")
}
