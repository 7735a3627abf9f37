package repl

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rivo/uniseg"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// A scriptError places an error in its script.
type scriptError struct {
	name  string
	line  int // zero if err gives its own, or if the line was just typed
	err   error
	place *place
}

func (e *scriptError) Error() string {
	text := e.err.Error()
	if e.line > 0 {
		text = fmt.Sprintf("line %d: %s", e.line, text)
	}
	if e.name != "" {
		text = e.name + ": " + text
	}
	return text
}

func (e *scriptError) Unwrap() error { return e.err }

func newStatementError(script string, piece parser.Piece, err error) error {
	syntax, ok := errors.AsType[*sett.SyntaxError](err)
	if !ok {
		return &scriptError{script, piece.Line, err, placeOfUnknownName(piece.Text, err)}
	}
	inScript := *syntax
	if inScript.Line == 1 {
		inScript.Column += piece.Column - 1
	}
	inScript.Line += piece.Line - 1
	return &scriptError{script, 0, &inScript, placeAt(piece.Text, syntax.Line, syntax.Column)}
}

// A place is a statement, cut where its error is.
type place struct{ before, after string }

func placeAt(statement string, line, column int) *place {
	rest := statement
	for range line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	for range column - 1 {
		_, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	return &place{statement[:len(statement)-len(rest)], rest}
}

// placeOfUnknownName finds the name that an error quotes, if it occurs just once.
func placeOfUnknownName(statement string, err error) *place {
	unknown, ok := errors.AsType[*sqlerr.UnknownNameError](err)
	// An error that has been given a prefix is about some other text, such as a view's.
	if !ok || unknown.Error() != err.Error() || !isBareName(unknown.Kind) || !isBareName(unknown.Name) {
		return nil
	}
	word := regexp.MustCompile(`[^\pL\pN_](` + regexp.QuoteMeta(unknown.Name) + `)($|[^\pL\pN_])`)
	found := word.FindStringSubmatchIndex(statement)
	if found == nil || word.MatchString(statement[found[3]:]) {
		return nil
	}
	return &place{statement[:found[2]], statement[found[2]:]}
}

// isBareName reports whether a name, which may be qualified, is made only of letters, digits and underscores.
func isBareName(name string) bool {
	return name != "" && !strings.ContainsFunc(name, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsNumber(r) && r != '_' && r != '.'
	})
}

// excerpt gives as much of the place's line as fits in the width, with a caret below.
func (p place) excerpt(width int, colours palette) string {
	const indent, ellipsis = "  ", "…"
	shown := func(text string) string { return escape(strings.ReplaceAll(text, "\t", " ")) }
	if hideImportPasswords(p.before+p.after) != p.before+p.after {
		return ""
	}
	before := shown(p.before[strings.LastIndexByte(p.before, '\n')+1:])
	after, _, _ := strings.Cut(p.after, "\n")
	after = shown(after)

	room := width - len(indent) - 1 // the caret may lie past the end
	excess := uniseg.StringWidth(before) - max(room*2/3, room-uniseg.StringWidth(after))
	if excess > 0 {
		before = ellipsis + before[fitting(before, excess+2):]
	}
	column := uniseg.StringWidth(before)
	if uniseg.StringWidth(after) > room-column {
		after = after[:fitting(after, room-column-1)] + ellipsis
	}
	return indent + before + after + "\n" + indent + strings.Repeat(" ", column) + colours.red("^")
}

// A shownError is safe to print, whatever names and values it quotes. On a terminal it points at its place.
type shownError struct {
	err    error
	stderr io.Writer
}

func (e shownError) Error() string {
	text := escape(e.err.Error())
	placed, ok := errors.AsType[*scriptError](e.err)
	if !ok || placed.place == nil || !isTerminal(e.stderr) {
		return text
	}
	message := escape(placed.Error())
	return strings.Replace(text, message, message+"\n"+placed.place.excerpt(terminalWidth(e.stderr), paletteOf(e.stderr)), 1)
}

func (e shownError) Unwrap() error { return e.err }
