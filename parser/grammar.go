package parser

import (
	"errors"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

// A production is a struct whose tags are a rule of the grammar. A type with a
// Parse method hides its tags from participle, so it has a twin without
// methods, such as selectRule for Select.
type production any

// grammar is built on first use. It refers to itself through expressions, which
// a variable's initializer may not.
var grammar func() *participle.Parser[production]

func init() { grammar = sync.OnceValue(buildGrammar) }

func buildGrammar() *participle.Parser[production] {
	return participle.MustBuild[production](
		participle.Lexer(lexicon{}),
		// An alternative that has consumed a token is never abandoned, so parsing is linear.
		participle.UseLookahead(0),
		participle.ParseTypeWith(parseExpr),
		participle.Union[production](
			selectRule{}, coreRule{}, commonTableRule{}, sourceRule{}, joinRule{}, zrangeRule{}, Window{},
			Insert{}, Update{}, Delete{},
			CreateTable{}, tableBody{}, Constraint{}, tableKey{}, foreignKeyRule{}, deferral{},
			CreateIndex{}, CreateView{}, CreateChangefeed{}, WaitForIndex{}, Drop{}, AlterTable{},
			Begin{}, Rollback{}, Savepoint{}, Release{}, Analyze{}, Reindex{},
		),
	)
}

// match reads the production T, or returns nil if the next token does not start it.
func match[T any](c cursor) *T {
	rule, err := participle.ParserForProduction[T](grammar())
	if err != nil {
		panic(err) // T is missing from buildGrammar
	}
	start := c.Cursor()
	node, err := rule.ParseFromLexer(c.PeekingLexer, participle.AllowTrailing(true))
	if err == nil {
		return node
	}
	if c.Cursor() == start {
		return nil
	}
	if _, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		panic(c.unexpected(""))
	}
	// The tags have no other way to fail.
	panic(listTooLong(c.offset()))
}

// need reads the production T.
func need[T any](c cursor) *T {
	node := match[T](c)
	if node == nil {
		panic(c.unexpected(""))
	}
	return node
}

func parseExpr(lex *lexer.PeekingLexer) (Expr, error) {
	c := cursorOn(lex)
	if !c.atExpr() {
		return nil, participle.NextMatch
	}
	return c.expr(), nil
}

// A phrase captures keywords with a space between them, where a string would have none.
type phrase string

// Capture implements participle.Capture.
func (p *phrase) Capture(words []string) error {
	*p = phrase(strings.Join(words, " "))
	return nil
}
