package sqltests

import (
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/settdb/sett/internal/sqlerr"
)

const (
	byteOrderMark     = "\ufeff"
	defaultConnection = "default"
)

// A file is a parsed sqllogictest file.
type file struct {
	path    string
	lines   []string // as written, with their line ends
	records []record // those for this engine, up to a halt
}

// A line is numbered from 1, and has lost its line end.
type line struct {
	number int
	text   string
}

// words splits a header or directive, up to any comment.
func (l line) words() []string {
	words := strings.Fields(l.text)
	if i := slices.IndexFunc(words, isComment); i >= 0 {
		return words[:i]
	}
	return words
}

func isComment(text string) bool { return strings.HasPrefix(text, "#") }

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }

func parseFile(path, text string) (*file, error) {
	p := fileParser{
		file:       &file{path: path, lines: slices.Collect(strings.Lines(text))},
		connection: defaultConnection,
	}
	for block := range p.file.blocks() {
		if at, err := p.parseBlock(block); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, at.number, err)
		}
		if p.halted {
			return p.file, nil
		}
	}
	if !p.sawRecord {
		return nil, fmt.Errorf("%s: no records", path)
	}
	return p.file, nil
}

// blocks yields the runs of lines between blank ones, without their comments.
func (f *file) blocks() iter.Seq[[]line] {
	return func(yield func([]line) bool) {
		var block []line
		for i, text := range f.lines {
			if i == 0 {
				text = strings.TrimPrefix(text, byteOrderMark)
			}
			if !isBlank(text) && !isComment(text) {
				block = append(block, line{i + 1, strings.TrimRight(text, "\r\n")})
			}
			if len(block) > 0 && (isBlank(text) || i == len(f.lines)-1) {
				if !yield(block) {
					return
				}
				block = nil
			}
		}
	}
}

// A fileParser holds what directives have set so far.
type fileParser struct {
	file              *file
	connection        string
	hashThreshold     int64
	sawRecord, halted bool
}

// parseBlock reads directives and then at most one record. With an error, it
// returns the line at fault.
func (p *fileParser) parseBlock(block []line) (line, error) {
	connection, skip := p.connection, false
	var condition *line // one that has nothing to apply to yet
	for i, l := range block {
		words := l.words()
		if len(words) == 0 {
			continue
		}
		if words[0] == "statement" || words[0] == "query" {
			r, err := parseRecord(l, block[i+1:])
			r.connection, r.hashThreshold, p.sawRecord = connection, p.hashThreshold, true
			if !skip {
				p.file.records = append(p.file.records, r)
			}
			return l, err
		}
		if err := checkDirective(words); err != nil {
			return l, err
		}
		condition = nil
		switch directive := words[0]; {
		case directive == "skipif" || directive == "onlyif":
			skip = skip || isThisEngine(words[1]) == (directive == "skipif")
			condition = &l
		case skip:
		case directive == "connection":
			connection = words[1]
		case directive == "hash-threshold":
			var err error
			if p.hashThreshold, err = parseCount(words[1]); err != nil {
				return l, err
			}
		case directive == "halt":
			p.halted = true
			return l, nil
		}
	}
	if condition != nil {
		return *condition, errors.New("a condition must stand directly above its record")
	}
	p.connection = connection // with no record under it, it holds for the rest of the file
	return line{}, nil
}

func checkDirective(words []string) error {
	switch name, args := words[0], len(words)-1; name {
	case "skipif", "onlyif", "connection", "hash-threshold":
		if args != 1 {
			return fmt.Errorf("%s takes one argument", name)
		}
	case "halt":
		if args != 0 {
			return errors.New("halt takes no argument")
		}
	default:
		return sqlerr.Unknown("kind of record", printable(name),
			[]string{"statement", "query", "skipif", "onlyif", "connection", "hash-threshold", "halt"})
	}
	return nil
}

func isThisEngine(name string) bool {
	return strings.EqualFold(name, "sett") || strings.EqualFold(name, "sqlite")
}
