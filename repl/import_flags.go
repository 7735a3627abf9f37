package repl

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"github.com/settdb/sett/internal/tabular"
)

// importOptions are the arguments of .import.
type importOptions struct {
	tabular.Options
	file, table string

	hasHeader   bool // even if its names are all numbers
	ignoreExtra bool
	notation    tabular.Notation
	nulls       []string
	textColumns []string
	resolution  string // "OR IGNORE", "OR REPLACE" or nothing
	// describesFile says that some flag was given which only a file can have.
	describesFile bool
}

var formatsByName = map[string]tabular.Format{
	"csv": tabular.CSV, "tsv": tabular.TSV, "json": tabular.JSON, "jsonl": tabular.JSON, "ndjson": tabular.JSON,
}

func parseImportArgs(args []string) (*importOptions, error) {
	o := &importOptions{}
	flags := flag.NewFlagSet(".import", flag.ContinueOnError)
	for _, name := range []string{"csv", "tsv", "json", "jsonl"} {
		flags.BoolFunc(name, "", func(string) error { o.Format = formatsByName[name]; return nil })
	}
	flags.BoolVar(&o.hasHeader, "header", false, "")
	flags.BoolVar(&o.NoHeader, "no-header", false, "")
	flags.BoolVar(&o.NoQuotes, "no-quotes", false, "")
	flags.BoolVar(&o.Quotes, "quotes", false, "")
	flags.BoolVar(&o.Backslash, "backslash", false, "")
	flags.BoolVar(&o.KeepSpaces, "keep-spaces", false, "")
	flags.BoolVar(&o.Ragged, "ragged", false, "")
	flags.BoolVar(&o.ignoreExtra, "ignore-extra", false, "")
	flags.Func("separator", "", o.setSeparator)
	flags.Func("encoding", "", o.setEncoding)
	flags.Func("skip", "", o.setSkip)
	flags.Func("decimal", "", oneOf(&o.notation, map[string]tabular.Notation{"comma": tabular.Comma, "point": tabular.Point}))
	flags.Func("or", "", oneOf(&o.resolution, map[string]string{"ignore": "OR IGNORE", "replace": "OR REPLACE"}))
	flags.Func("null", "", func(text string) error { o.nulls = append(o.nulls, text); return nil })
	flags.Func("text", "", func(name string) error { o.textColumns = append(o.textColumns, name); return nil })

	operands, err := parseFlags(flags, args)
	switch {
	case err != nil:
		return nil, err
	case len(operands) != 2:
		return nil, errors.New("usage: .import [FLAGS] FILE TABLE; put quotes around a name that has spaces")
	case o.hasHeader && o.NoHeader:
		return nil, errors.New("give --header or --no-header, not both")
	case o.NoQuotes && (o.Quotes || o.Backslash):
		return nil, errors.New("--no-quotes goes with neither --quotes nor --backslash")
	}
	o.file, o.table = operands[0], operands[1]
	flags.Visit(func(f *flag.Flag) { o.describesFile = o.describesFile || f.Name != "or" })
	// CSV is the default anyway, and a download of JSON is often named so.
	if extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(o.file), ".")); o.Format == tabular.Unknown && extension != "csv" {
		o.Format = formatsByName[extension]
	}
	return o, nil
}

// parseFlags takes flags before, between and after the operands, which it returns.
func parseFlags(flags *flag.FlagSet, args []string) (operands []string, _ error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); err != nil {
			var names []string
			flags.VisitAll(func(f *flag.Flag) { names = append(names, "--"+f.Name) })
			return nil, fmt.Errorf("%w\n%s takes %s", err, flags.Name(), strings.Join(names, " "))
		}
		if flags.NArg() == 0 {
			return operands, nil
		}
		operands, args = append(operands, flags.Arg(0)), flags.Args()[1:]
	}
}

func oneOf[T any](setting *T, choices map[string]T) func(string) error {
	return func(word string) error {
		choice, ok := choices[strings.ToLower(word)]
		if !ok {
			return fmt.Errorf("expected %s", strings.Join(slices.Sorted(maps.Keys(choices)), " or "))
		}
		*setting = choice
		return nil
	}
}

func (o *importOptions) setSeparator(text string) error {
	if text == `\t` || text == "tab" {
		text = "\t"
	}
	if utf8.RuneCountInString(text) != 1 || text == `"` {
		return errors.New("expected tab, or one character other than a double quote")
	}
	o.Separator = text
	return nil
}

func (o *importOptions) setEncoding(name string) (err error) {
	if o.Encoding, err = htmlindex.Get(name); err != nil {
		return errors.New("expected a name such as windows-1252, iso-8859-2, shift_jis or utf-16le")
	}
	if o.Encoding == unicode.UTF8 {
		o.Encoding = nil // its decoder would replace bad bytes, which are refused without one
	}
	return nil
}

func (o *importOptions) setSkip(text string) error {
	lines, err := strconv.Atoi(text)
	if err != nil || lines < 0 {
		return errors.New("expected a number of lines")
	}
	o.Skip = &lines
	return nil
}

// keepsText reports whether --text names a column.
func (o *importOptions) keepsText(column string) bool {
	return slices.ContainsFunc(o.textColumns, func(name string) bool { return name == "*" || strings.EqualFold(name, column) })
}

// asWord writes text as one argument of a dot command.
func asWord(text string) string {
	switch {
	case strings.Contains(text, "'"):
		return `"` + text + `"`
	case text == "" || strings.ContainsAny(text, " \t;\""):
		return "'" + text + "'"
	}
	return text
}
