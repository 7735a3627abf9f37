package tabular

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// A csvReader makes rows of the records below a header.
type csvReader struct {
	*splitter
	header Header
	first  record // the header, or else the first row
	// pending says that first is a row, and has yet to be returned.
	pending bool
	rows    int
	cells   []Cell
}

func newCSVReader(text io.Reader, start string, opts Options) (*csvReader, error) {
	l, err := findLayout(start, opts)
	if err != nil {
		return nil, err
	}
	opts.Separator = l.separator
	r := &csvReader{splitter: newSplitter(text, opts), pending: opts.NoHeader}
	if err := r.skipLines(l.above); err != nil {
		return nil, err
	}
	if r.first, err = r.next(); errors.Is(err, io.EOF) {
		return r, nil
	} else if err != nil {
		return nil, err
	}
	r.first.fields = slices.Clone(r.first.fields)
	if _, err := r.checkJoinedLines(r.first); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(r.first.fields, func(f field) bool { return strings.Contains(f.text, "\x00") }) && !opts.NoHeader {
		return nil, Errorf(r.first.line, "the header holds a zero byte: if this is UTF-16 without a mark, add --encoding utf-16le")
	}
	r.header.Names, r.header.Separator = make([]string, len(r.first.fields)), r.Separator
	if !opts.NoHeader {
		r.header.Line, r.header.Titles = r.first.line, l.titles
		for i, f := range r.first.fields {
			r.header.Names[i] = strings.TrimSpace(f.text)
		}
	}
	return r, nil
}

func (r *csvReader) Header() Header { return r.header }

func (r *csvReader) Next() (_ Row, err error) {
	next := r.first
	if !r.pending || next.fields == nil {
		if next, err = r.next(); err != nil {
			return Row{}, err
		}
	}
	r.pending = false
	r.rows++
	if !r.Ragged && !fits(next.fields, r.first.fields) {
		return Row{}, r.raggedError(next)
	}
	doubt, err := r.checkJoinedLines(next)
	if err != nil {
		return Row{}, err
	}
	r.cells = append(r.cells[:0], make([]Cell, len(r.header.Names))...)
	for i, f := range next.fields[:min(len(next.fields), len(r.cells))] {
		switch {
		case f.text != "":
			r.cells[i] = Cell{Plain, f.text}
		case f.quoted && (!next.quotesAll() || !r.first.quotesAll()):
			r.cells[i] = Cell{Kind: String}
		default:
			r.cells[i] = Cell{Kind: Blank}
		}
	}
	return Row{next.line, r.cells, doubt}, nil
}

func (r record) quotesAll() bool {
	return !slices.ContainsFunc(r.fields, func(f field) bool { return !f.quoted })
}

func (r *csvReader) raggedError(row record) error {
	remedy := "--ragged fills short rows with NULL"
	if len(row.fields) > len(r.first.fields) {
		remedy = fmt.Sprintf("put quotes around a cell that holds %q, or --ragged drops the extra cells", r.Separator)
	}
	if r.rows <= maxTitles && len(row.fields) > len(r.first.fields) {
		remedy += fmt.Sprintf("; if the table starts here, --skip %d", row.line-1)
	}
	if len(row.fields) < len(r.first.fields) && slices.ContainsFunc(row.fields, r.mayJoinCells) {
		remedy += "; if a quote has joined cells, " + noQuotesRemedy
	}
	return Errorf(row.line, "the row has %s, but line %d has %d: %s", cellCount(len(row.fields)), r.first.line, len(r.first.fields), r.quoteRemedy(remedy))
}

func cellCount(n int) string {
	if n == 1 {
		return "1 cell"
	}
	return fmt.Sprint(n, " cells")
}
