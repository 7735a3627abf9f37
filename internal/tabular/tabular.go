// Package tabular streams the rows of CSV, TSV, JSON and JSON Lines files, as people save them.
//
//	Stock list;;
//	;;
//	 item ;count;
//	nails;0120;
//
// has the names "item" and "count", and one row. Where a file can be read in two ways, the
// error gives the line and the flag of the shell's .import that settles it.
package tabular

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	// maxRowSize keeps a quote that is never closed from drawing a whole file into memory.
	maxRowSize = 64 << 20
	maxColumns = 2000
	// sampleSize is how much of a file's start decides its format, separator and header.
	sampleSize = 256 << 10
)

// A Format is a family of files.
type Format uint8

// The formats.
const (
	Unknown Format = iota // JSON if it starts like that, or else CSV
	CSV
	TSV  // CSV that is expected to have tabs
	JSON // an array of objects, or one object after another
)

// Options say what a file does not. The zero value finds out all it can.
type Options struct {
	Format   Format
	Encoding encoding.Encoding // nil for UTF-8; a byte-order mark overrides it
	// Skip is the number of lines above the table, if that is known.
	Skip *int

	Separator  string // empty to find it
	NoHeader   bool
	NoQuotes   bool // a quote is a character like any other
	Quotes     bool // quotes are meant as quotes, even where they seem to join rows
	Backslash  bool // inside quotes, \" is a quote and \\ a backslash
	KeepSpaces bool
	Ragged     bool // rows are cut or filled to the header's width
}

// A Kind is what a file says of a cell's type.
type Kind uint8

// The kinds.
const (
	Absent Kind = iota // a key that an object lacks, or the end of a short row
	Null               // JSON's null
	Blank              // an empty cell
	Plain              // a cell that may be a number or text
	String
	Number
)

// A Cell is one value as it is written.
type Cell struct {
	Kind Kind
	Text string
}

// A Row has a cell for each of the names that were known when it was read.
type Row struct {
	Line  int
	Cells []Cell
	// Doubt says how else the row could be read, if it is well formed but may not be what was meant.
	Doubt string
}

// A Reader yields the rows of a file.
type Reader interface {
	// Next returns a row that is valid until the next call, or io.EOF.
	Next() (Row, error)
	// Header describes the columns. In JSON, each row may add to them.
	Header() Header
}

// A Header names a file's columns.
type Header struct {
	// Names is empty where a column has no name.
	Names []string
	// Line is zero if the names are not a row of the file.
	Line int
	// Keyed says that the names are JSON's keys, so that only the end of the file settles them.
	// Each spelling of a key is a column of its own.
	Keyed bool
	// Titles counts the rows above Line that were passed over as a title.
	Titles int
	// Separator is empty for JSON.
	Separator string
}

// Errorf returns an error at a line of the file.
func Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("line %d: %w", line, fmt.Errorf(format, args...))
}

var (
	errRowSize   = fmt.Errorf("the row is longer than the limit of %d MiB", maxRowSize>>20)
	errColumns   = fmt.Errorf("there are more columns than the limit of %d", maxColumns)
	startsAsJSON = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]|^\s*\[\s*\]\s*$`)
)

// NewReader reads as far as the header.
func NewReader(r io.Reader, opts Options) (Reader, error) {
	decoder := transform.Transformer(transform.Nop)
	if opts.Encoding != nil {
		decoder = opts.Encoding.NewDecoder()
	}
	text := transform.NewReader(r, transform.Chain(unicode.BOMOverride(decoder), encoding.UTF8Validator))
	buffered := bufio.NewReaderSize(text, sampleSize)
	start, _ := buffered.Peek(sampleSize) // a transform.Reader repeats its error, when the line is known
	mayBeJSON := opts.Format == Unknown && opts.Separator == "" && !opts.NoHeader
	if opts.Format == JSON || mayBeJSON && startsAsJSON.Match(start) {
		return newJSONReader(buffered, opts)
	}
	return newCSVReader(buffered, string(start), opts)
}

// readError explains why a line could not be read.
func readError(line int, err error) error {
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return Errorf(line, "the text is not UTF-8: name its encoding, as in --encoding windows-1252")
	}
	return Errorf(line, "%w", err)
}
