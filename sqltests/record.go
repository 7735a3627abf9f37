package sqltests

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

// An expectation is what a record's SQL must do.
type expectation int

const (
	expectSuccess expectation = iota // statement ok
	expectCount                      // statement count N
	expectError                      // statement error, query error
	expectRows                       // query TYPES
)

type sortMode string

const (
	noSort    sortMode = "nosort"
	rowSort   sortMode = "rowsort"
	valueSort sortMode = "valuesort"
)

// A record is one statement or query, with the directives that apply to it.
type record struct {
	header     line
	connection string
	sql        string
	expect     expectation

	count   int64
	pattern *regexp.Regexp

	types         string // a letter for each column
	sort          sortMode
	label         string
	hashThreshold int64
	results       []line

	hasDivider bool
	lastLine   int
}

const divider = "----"

// headerPattern finds a record that a missing blank line has joined to the SQL
// before it, where it would pass for the error that is expected.
var headerPattern = regexp.MustCompile(`^(statement (ok|error|count)|query (error|[ITR]+))(\s|$)`)

// parseRecord reads a header and the lines under it.
func parseRecord(header line, body []line) (record, error) {
	r := record{header: header, lastLine: header.number}
	if err := r.parseHeader(); err != nil {
		return r, err
	}
	var sql []string
	for _, l := range body {
		r.lastLine = l.number
		switch {
		case r.hasDivider:
			r.results = append(r.results, l)
		case strings.TrimSpace(l.text) == divider:
			r.hasDivider = true
		case headerPattern.MatchString(l.text):
			return r, fmt.Errorf("a blank line must end this record before line %d", l.number)
		default:
			sql = append(sql, l.text)
		}
	}
	r.sql = strings.Join(sql, "\n")
	if r.sql == "" {
		return r, errors.New("the record has no SQL")
	}
	if len(r.results) > 0 && r.expect != expectRows {
		return r, errors.New("only a query with column types has results; an error's pattern goes on the record's first line")
	}
	return r, nil
}

func (r *record) parseHeader() (err error) {
	words := r.header.words()
	kind, args := words[0], words[1:]
	switch {
	case len(args) > 0 && args[0] == "error":
		_, pattern, _ := strings.Cut(r.header.text, "error")
		r.expect = expectError
		r.pattern, err = regexp.Compile(strings.TrimSpace(pattern))
	case kind == "query":
		r.expect = expectRows
		err = r.parseQueryHeader(args)
	case slices.Equal(args, []string{"ok"}):
		r.expect = expectSuccess
	case len(args) == 2 && args[0] == "count":
		r.expect = expectCount
		r.count, err = parseCount(args[1])
	default:
		err = errors.New(`expected "statement ok", "statement error [REGEXP]" or "statement count N"`)
	}
	return err
}

func (r *record) parseQueryHeader(args []string) error {
	if len(args) == 0 || len(args) > 3 {
		return errors.New(`expected "query TYPES [SORT [LABEL]]" or "query error [REGEXP]"`)
	}
	r.types, r.sort = args[0], noSort
	if strings.Trim(r.types, "ITR") != "" {
		return fmt.Errorf("column types are I, T and R, not %q", r.types)
	}
	if len(args) > 1 {
		r.sort = sortMode(args[1])
		if modes := []string{string(noSort), string(rowSort), string(valueSort)}; !slices.Contains(modes, args[1]) {
			return sqlerr.Unknown("sort mode", printable(args[1]), modes)
		}
	}
	if len(args) > 2 {
		r.label = args[2]
	}
	return nil
}

func parseCount(word string) (int64, error) {
	n, err := strconv.ParseInt(word, 10, 64)
	if err != nil || n < 0 {
		return 0, fmt.Errorf("expected a count, not %q", word)
	}
	return n, nil
}

// explainPattern matches SQL whose first word, after any comments, is EXPLAIN.
var explainPattern = regexp.MustCompile(`(?is)^(\s|--[^\n]*\n|/\*.*?\*/)*explain\b`)

func (r *record) isExplain() bool { return explainPattern.MatchString(r.sql) }

func (r *record) expectedLines() []string {
	lines := make([]string, len(r.results))
	for i, l := range r.results {
		lines[i] = l.text
	}
	return lines
}
