package parser

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/sqlerr"
)

// This file words syntax errors.
//
// Code that meets a wrong token panics with a failure, which attempt catches. To say what would have been
// right, the parser does not keep lists that could drift from the grammar. It parses the text up to the
// mistake again, once with each keyword and kind of token after it, and lists those that fit. After SELECT
// a FROM t ORDER, only BY does.

const (
	endOfStatement = "the end of the statement"
	aStatement     = "a statement"
	anExpression   = "an expression"
	aName          = "a name"
)

// A failure is why a text was not parsed. It has a feature, or a message, or
// else blames the token at its offset for being unexpected.
type failure struct {
	offset   int
	feature  string // that Sett lacks
	message  string
	expected string // as far as the code that met the token knows
}

func (f *failure) Error() string { return f.message }

func refusal(offset int, format string, args ...any) *failure {
	return &failure{offset: offset, message: fmt.Sprintf(format, args...)}
}

func unsupported(feature string) *failure { return &failure{offset: -1, feature: feature} }

// diagnose makes the error that a user sees. reparse reads another text as this one was read.
func (f *failure) diagnose(text string, origin lexer.Position, reparse func(string) *failure) error {
	if f.feature != "" {
		return sqlerr.Unsupported(f.feature)
	}
	message := f.message
	if message == "" {
		message = f.describeUnexpected(text, reparse)
	}
	position := advance(origin, text[:f.offset])
	return &sqlerr.SyntaxError{Line: position.Line, Column: position.Column, Message: message}
}

func (f *failure) describeUnexpected(text string, reparse func(string) *failure) string {
	const longestProbed = 8 << 10 // continuations parses the text once per keyword
	expected := f.expected
	var candidates []string
	if expected == aStatement {
		candidates = slices.Concat(statementWords, Commands())
	} else if f.offset <= longestProbed {
		if candidates = continuations(text[:f.offset], reparse); len(candidates) > 0 {
			expected = oneOf(candidates)
		}
	}
	if expected == "" {
		return fmt.Sprintf("found %s, which was not expected here", found(text, f.offset))
	}
	message := fmt.Sprintf("found %s, expected %s", found(text, f.offset), expected)
	word := text[f.offset:skip(text, f.offset, isNameByte)]
	if keyword, ok := lookupKeyword(word); ok {
		if keyword.typ == tokenReserved && slices.Contains(candidates, aName) {
			message += " (to use this keyword as a name, put it in double quotes)"
		}
	} else if suggestion := sqlerr.Nearest(word, keywordsAmong(candidates)); suggestion != "" {
		message += fmt.Sprintf(" (did you mean %s?)", suggestion)
	}
	return message
}

// continuations lists what may follow prefix, by trying each kind of token
// there. That keeps the list true to the grammar, tags and code alike.
func continuations(prefix string, reparse func(string) *failure) []string {
	fits := func(token string) bool {
		failed := reparse(prefix + " " + token)
		return failed == nil || failed.offset > len(prefix)+1 && failed.message == ""
	}
	var kinds []string
	tokens := append([]string{"(", ")", ",", "=", "*"}, Keywords()...)
	// A kind of token stands for all the keywords and symbols that it covers.
	try := func(kind, sample string, covers func(token string) bool) bool {
		if !fits(sample) {
			return false
		}
		kinds, tokens = append(kinds, kind), slices.DeleteFunc(tokens, covers)
		return true
	}
	isName := func(token string) bool { return isNameByte(token[0]) && keywords[token].typ != tokenReserved }
	if !try(anExpression, "~", func(token string) bool { return isName(token) || startsExpr(token) }) {
		try(aName, "x", isName)
		try("a number", "1", func(string) bool { return false })
	}
	try("an operator", "||", func(token string) bool {
		return infixPrecedence(token) > 0 || slices.Contains([]string{"(", "ESCAPE", "FILTER", "OVER"}, token)
	})
	kinds = append(kinds, slices.DeleteFunc(tokens, func(token string) bool { return !fits(token) })...)
	if reparse(prefix) == nil {
		kinds = append(kinds, endOfStatement)
	}
	return kinds
}

// keywordsAmong leaves out the symbols, and the kinds of token, such as "a name".
func keywordsAmong(candidates []string) []string {
	return slices.DeleteFunc(slices.Clone(candidates), func(candidate string) bool { return skip(candidate, 0, isNameByte) < len(candidate) })
}

// oneOf gives `a name, "(" or SELECT`.
func oneOf(choices []string) string {
	var list strings.Builder
	for i, choice := range choices {
		if i > 0 && i == len(choices)-1 {
			list.WriteString(" or ")
		} else if i > 0 {
			list.WriteString(", ")
		}
		if !isNameByte(choice[0]) {
			choice = strconv.Quote(choice)
		}
		list.WriteString(choice)
	}
	return list.String()
}

// found describes the token at an offset.
func found(text string, offset int) string {
	if offset == len(text) {
		return endOfStatement
	}
	_, n := scan(text[offset:])
	return excerpt(text[offset : offset+n])
}

// excerpt makes a token short, and safe for a terminal.
func excerpt(token string) string {
	const longest = 40
	if len(token) > longest {
		token = strings.ToValidUTF8(token[:longest], "") + "..."
	}
	return strconv.Quote(token)
}

func textStart() lexer.Position { return lexer.Position{Line: 1, Column: 1} }

// advance returns the position after span. A leading byte-order mark takes no column.
func advance(position lexer.Position, span string) lexer.Position {
	if position.Offset == 0 && strings.HasPrefix(span, byteOrderMark) {
		position.Offset, span = len(byteOrderMark), span[len(byteOrderMark):]
	}
	position.Advance(span)
	return position
}
