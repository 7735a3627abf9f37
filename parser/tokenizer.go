package parser

import (
	"fmt"
	"io"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// lexicon is the lexer.Definition of Sett's language.
type lexicon struct{}

// Symbols needs no type but EOF: struct tags match tokens by their values.
func (lexicon) Symbols() map[string]lexer.TokenType {
	return map[string]lexer.TokenType{"EOF": lexer.EOF}
}

// Lex returns the tokens of one statement.
func (lexicon) Lex(_ string, r io.Reader) (lexer.Lexer, error) {
	text, err := io.ReadAll(r)
	return &tokenizer{text: string(text)}, err
}

// A tokenizer yields the tokens of its text. Positions hold only
// an offset; lines and columns are counted when an error needs them.
type tokenizer struct {
	text      string
	offset    int
	phase     phase
	params    paramSlots
	count     int // of tokens, towards MaxTokens
	depth     int // of open parentheses
	sizeCheck sizeCheck

	inRows    bool // between the rows of a VALUES...
	rowsDepth int  // ...which stands at this depth

	// illegal explains the last token if that is a tokenIllegal. The parser gets
	// to read up to it, so that an earlier mistake is reported first.
	illegal *failure
}

// Next implements lexer.Lexer. Its error is a *failure for a limit that was passed.
func (t *tokenizer) Next() (lexer.Token, error) {
	for t.offset < len(t.text) && t.illegal == nil {
		typ, n := t.phase.scan(t.text[t.offset:])
		if typ == tokenSpace || typ == tokenOpenComment {
			t.offset += n
			continue
		}
		token := lexer.Token{Type: typ, Value: t.text[t.offset : t.offset+n], Pos: lexer.Position{Offset: t.offset}}
		t.offset += n
		t.refine(&token)
		switch t.count++; {
		case t.depth > MaxDepth:
			return token, tooDeep(token.Pos.Offset)
		case t.count > MaxTokens:
			return token, refusal(token.Pos.Offset, "the statement is too long: the limit is %d tokens", MaxTokens)
		case len(t.text) > MaxListItems && t.phase != inCommand:
			if failed := t.sizeCheck.measure(&token); failed != nil {
				return token, failed
			}
		}
		return token, nil
	}
	return lexer.EOFToken(lexer.Position{Offset: t.offset}), nil
}

// refine adds to a token what depends on those before it.
func (t *tokenizer) refine(token *lexer.Token) {
	wasCommand := t.phase == inCommand
	t.phase = t.phase.after(token.Value)
	switch {
	case token.Type == tokenIllegal, token.Type == tokenOpenQuote:
		t.reject(token, whyIllegal(token))
	case token.Type == tokenParam:
		slot, ok := t.params.slot(token.Value)
		if token.Type += lexer.TokenType(slot); !ok {
			t.reject(token, fmt.Sprintf("found %s, but parameters are numbered from 1 to the limit of %d", excerpt(token.Value), MaxParams))
		}
	case wasCommand && token.Type == tokenSymbol:
		token.Value, t.phase = ";", inSQL
	case t.phase == inCommand:
		if !wasCommand {
			token.Type, token.Value = tokenCommand, upper(token.Value)
		}
		if t.offset < len(t.text) && isArgumentByte(t.text[t.offset]) {
			t.reject(token, fmt.Sprintf("found %s with more attached to it, expected a space after it", excerpt(token.Value)))
		}
	case token.Type == tokenIdentifier:
		if word, ok := lookupKeyword(token.Value); ok {
			token.Type, token.Value = word.typ, word.text
		}
	case token.Type == tokenSymbol:
		t.refineSymbol(token)
	}
	if token.Value == "VALUES" {
		t.inRows, t.rowsDepth = true, t.depth
	} else if t.depth < t.rowsDepth || t.depth == t.rowsDepth && token.Type != tokenSymbol && token.Type != tokenConstantRow {
		t.inRows = false
	}
}

func (t *tokenizer) refineSymbol(token *lexer.Token) {
	switch token.Value {
	case "==":
		token.Value = "="
	case "<>":
		token.Value = "!="
	case ")":
		t.depth--
	case "(":
		// participle keeps 64 bytes per token, and rows of constants are the bulk of a dump.
		if t.inRows && t.depth == t.rowsDepth {
			rest := t.text[token.Pos.Offset:]
			if n, constants := scanConstantRow(rest, nil); n > 0 {
				token.Type, token.Value = tokenConstantRow, rest[:n]
				t.offset = token.Pos.Offset + n
				t.count += constants - 1
				return
			}
		}
		t.depth++
	}
}

func (t *tokenizer) reject(token *lexer.Token, message string) {
	t.illegal = &failure{offset: token.Pos.Offset, message: message}
	token.Type, token.Value = tokenIllegal, ""
}

func whyIllegal(token *lexer.Token) string {
	text, why := token.Value, "which is not part of SQL"
	switch {
	case token.Type == tokenOpenQuote:
		why = "expected a closing " + strings.Replace(text[:1], "[", "]", 1)
	case isHex(text) && len(text) > 2 && skipDigits(text, 2, isHexDigit) == len(text):
		why = "expected a hexadecimal number of at most 64 bits"
	case isDigit(text[0]), text[0] == '.':
		why = "which is neither a number nor a name"
	case text[0] == 'x', text[0] == 'X':
		why = "expected pairs of hexadecimal digits in a blob"
	case text == ":", text == "@", text == "$":
		why = "expected a parameter's name after it"
	}
	return fmt.Sprintf("found %s, %s", excerpt(text), why)
}
