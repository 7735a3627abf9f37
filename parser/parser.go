// Package parser turns SQL text into a syntax tree, and a tree back into text.
//
//	select name from players where (points>?) limit 5,10
//
// becomes a [Select] that prints as
//
//	SELECT name FROM players WHERE points > ?1 LIMIT 10 OFFSET 5
//
// Printed text always parses to the same tree. The catalog relies on that, since it stores expressions as
// text. The parser knows no schema, so it checks no names.
//
// The grammar is SQLite's, with the ZRANGE clause, RANKED, HEAP and the sorted-set commands. Statements
// and clauses carry their grammar in struct tags, which the library participle reads, and a Parse method
// does what a tag cannot say. Expressions are read by precedence climbing. Neither ever backtracks, so the
// time is linear in the text, and no tree is higher than [MaxDepth].
//
// In the tree, a string field that holds keywords is upper case, with one space between words, and "" if
// absent.
//
// This package is internal to Sett and may change.
package parser

import "github.com/alecthomas/participle/v2/lexer"

// Parsed is one statement with what its caller needs to bind arguments.
type Parsed struct {
	Statement Statement
	// Params has an entry per parameter slot: its name with the sigil (":a", "@a", "$a"),
	// or "" for ?, ?N and $N, where N is the slot's number from 1.
	Params []string
}

// Parse reads exactly one statement, which may end with a semicolon. The error
// is a *sqlerr.SyntaxError, or wraps errors.ErrUnsupported for a feature that
// Sett lacks.
func Parse(text string) (*Parsed, error) {
	return parseStatement(text, textStart())
}

// TrimComments returns SQL without the comments and space after its last token.
func TrimComments(text string) string {
	end := 0
	for at := 0; at < len(text); {
		kind, size := scan(text[at:])
		if at += size; kind != tokenSpace && kind != tokenOpenComment {
			end = at
		}
	}
	return text[:end]
}

// HasNewerSyntax reports whether a statement has syntax that release 1 refuses.
func HasNewerSyntax(text string) bool {
	newer, _, _ := attempt(text, atStart, func(c cursor) bool {
		c.statement()
		return c.newerSyntax
	})
	return newer
}

// ParseExpr reads exactly one expression.
func ParseExpr(text string) (Expr, error) {
	expr, _, err := parse(text, textStart(), inSQL, cursor.expr)
	return expr, err
}

// ParseSelect reads exactly one query.
func ParseSelect(text string) (*Select, error) {
	query, _, err := parse(text, textStart(), inSQL, cursor.query)
	return query, err
}

func parseStatement(text string, origin lexer.Position) (*Parsed, error) {
	statement, params, err := parse(text, origin, atStart, cursor.statement)
	if err != nil {
		return nil, err
	}
	return &Parsed{Statement: statement, Params: params}, nil
}

// parse reads all of text with read. Errors give positions as if text began at origin.
func parse[T any](text string, origin lexer.Position, start phase, read func(cursor) T) (T, []string, error) {
	node, params, failed := attempt(text, start, read)
	if failed == nil {
		return node, params, nil
	}
	return node, nil, failed.diagnose(text, origin, func(other string) *failure {
		_, _, failed := attempt(other, start, read)
		return failed
	})
}

// attempt is where a failure, which unwinds the parser as a panic, is caught.
func attempt[T any](text string, start phase, read func(cursor) T) (_ T, _ []string, failed *failure) {
	tokens := &tokenizer{text: text, phase: start}
	defer func() {
		switch recovered := recover().(type) {
		case nil:
		case *failure:
			failed = recovered
			if tokens.illegal != nil && tokens.illegal.offset == failed.offset {
				failed = tokens.illegal
			}
		default:
			panic(recovered)
		}
	}()
	c := newCursor(tokens)
	defer c.close()
	node := read(c)
	c.end()
	return node, tokens.params.names, nil
}
