package parser

import (
	"slices"
	"strings"
	"sync"

	"github.com/alecthomas/participle/v2/lexer"
)

// A cursor reads tokens for the parts of the grammar that are written by hand.
// Its methods panic with a *failure on bad input.
type cursor struct {
	*lexer.PeekingLexer
	*parseState
}

// parseState is what all the cursors of one parse share.
//
// It measures the height of the tree as that is read, so that no later pass can overflow its stack.
// Counting recursive calls would not do: 1 + 2 + 3 is read in a loop, yet each + pushes all
// that came before it one level down.
type parseState struct {
	text    string
	depth   int // of the node being read
	deepest int // of any node under it so far

	newerSyntax bool // some was met that release 1 refuses
}

// parses holds the *parseState of each parse under way, by the address of its first token.
//
// participle has no way to pass a value of ours to a Parse method. It hands over only a copy of
// the lexer, and all copies share one array of tokens, so that array identifies the parse.
var parses sync.Map

func firstToken(lex *lexer.PeekingLexer) *lexer.Token { return &lex.Range(0, 1)[0] }

// cursorOn returns a cursor for a Parse method, which participle has called with lex.
func cursorOn(lex *lexer.PeekingLexer) cursor {
	state, _ := parses.Load(firstToken(lex))
	return cursor{lex, state.(*parseState)}
}

// close ends the parse that newCursor began.
func (c cursor) close() { parses.Delete(firstToken(c.PeekingLexer)) }

// newCursor begins a parse, which must be closed.
func newCursor(tokens *tokenizer) cursor {
	const worthMeasuring = 256 << 10
	if len(tokens.text) > worthMeasuring {
		mustFitLimits(*tokens)
	}
	lex, err := lexer.Upgrade(tokens)
	if err != nil {
		panic(err)
	}
	state := &parseState{text: tokens.text}
	parses.Store(firstToken(lex), state)
	return cursor{lex, state}
}

// mustFitLimits refuses an oversized text before its tokens take up memory.
func mustFitLimits(tokens tokenizer) {
	if len(tokens.text) > MaxSize {
		panic(refusal(0, "the statement is too long: the limit is %d bytes", MaxSize))
	}
	for {
		token, err := tokens.Next()
		if err != nil {
			panic(err)
		}
		if token.EOF() {
			return
		}
	}
}

func (c cursor) offset() int { return c.Peek().Pos.Offset }

// descend starts a node one level down. Its result is for the matching ascend.
func (c cursor) descend() (outerDeepest int) {
	outerDeepest, c.deepest = c.deepest, c.depth
	c.depth++
	c.addParent()
	return outerDeepest
}

// addParent moves all that was read since descend one level down, under a new parent.
func (c cursor) addParent() {
	if c.deepest++; c.deepest > MaxDepth {
		panic(tooDeep(c.offset()))
	}
}

func (c cursor) ascend(outerDeepest int) {
	c.depth--
	c.deepest = max(c.deepest, outerDeepest)
}

// ahead returns the token n places after the next one.
func (c cursor) ahead(n int) *lexer.Token {
	lookahead := *c.PeekingLexer
	for range n {
		lookahead.Next()
	}
	return lookahead.Peek()
}

// at reports whether the next token is one of these keywords or symbols.
func (c cursor) at(words ...string) bool { return slices.Contains(words, c.Peek().Value) }

// follows reports whether the token before the next is one of these.
func (c cursor) follows(words ...string) bool {
	next := c.RawCursor()
	return next > 0 && slices.Contains(words, c.Range(next-1, next)[0].Value)
}

// accept consumes a sequence of keywords or symbols if its first is next. The
// rest must then follow.
func (c cursor) accept(first string, rest ...string) bool {
	if c.Peek().Value != first {
		return false
	}
	c.Next()
	for _, word := range rest {
		c.expect(word)
	}
	return true
}

// expect consumes and returns one of these keywords or symbols.
func (c cursor) expect(words ...string) string {
	if !c.at(words...) {
		panic(c.unexpected(oneOf(words)))
	}
	return c.Next().Value
}

// end requires that nothing but semicolons is left.
func (c cursor) end() {
	if !c.at(";") && !c.Peek().EOF() {
		panic(c.unexpected(endOfStatement))
	}
	for c.at(";") {
		c.Next()
	}
	if !c.Peek().EOF() {
		panic(refusal(c.offset(), "found %s after the end of the statement, expected only one statement", found(c.text, c.offset())))
	}
}

// written returns a word as the text has it, where its token may be in upper case.
func (c cursor) written(word *lexer.Token) string {
	return c.text[word.Pos.Offset:][:len(word.Value)]
}

// since returns the text from an offset up to the next token, without the space before that.
func (c cursor) since(offset int) string {
	return strings.TrimRight(c.text[offset:c.offset()], spaces)
}

// unexpected blames the next token. What was expected may be "" if it is not known.
func (c cursor) unexpected(expected string) *failure {
	return &failure{offset: c.offset(), expected: expected}
}

// commaList reads one or more items with commas between them.
func commaList[T any](c cursor, item func(cursor) T) []T {
	items := []T{item(c)}
	for c.accept(",") {
		items = append(items, item(c))
	}
	return items
}
