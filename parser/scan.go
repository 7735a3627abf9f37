package parser

import (
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// The types of token. Only a keyword's or a symbol's Value differs from its
// text: it is the canonical spelling. Quoted tokens keep their quotes, so a
// Value alone tells the keyword FROM from the string 'FROM'.
const (
	tokenSpace       lexer.TokenType = iota + 1 // comments too
	tokenOpenComment                            // a /* that runs to the end of the text
	tokenOpenQuote                              // a quote that runs to the end of the text
	tokenIllegal
	tokenSymbol
	tokenNumber
	tokenString
	tokenBlob
	tokenIdentifier
	tokenQuoted      // "x", [x] or `x`
	tokenSoftKeyword // is a name wherever it cannot be the keyword
	tokenJoinKeyword // is a name too, but never a type or an alias without AS
	tokenReserved    // is never a name
	tokenConstantRow // a whole row of VALUES, such as (1, 'a', NULL)
	tokenCommand     // the name of a sorted-set command
	tokenArgument    // one of its words
	tokenParam       // the parameter in slot n has the type tokenParam + n
)

const (
	byteOrderMark = "\uFEFF"
	spaces        = " \t\n\v\f\r"
)

// scan returns the type and length of the SQL token that starts text, which is
// not empty. It reports keywords as identifiers.
func scan(text string) (lexer.TokenType, int) {
	switch first := text[0]; {
	case isSpace(first):
		return tokenSpace, skip(text, 1, isSpace)
	case isDigit(first), first == '.' && isDigit(byteAt(text, 1)):
		return scanNumber(text)
	case first == '\'':
		return scanQuoted(text, tokenString, false)
	case first == '"', first == '`', first == '[':
		return scanQuoted(text, tokenQuoted, false)
	case first == '?':
		return tokenParam, skip(text, 1, isDigit)
	case first == ':', first == '@', first == '$':
		if n := skip(text, 1, isNameByte); n > 1 {
			return tokenParam, n
		}
		return tokenIllegal, 1
	case strings.HasPrefix(text, byteOrderMark):
		return tokenSpace, len(byteOrderMark)
	case (first == 'x' || first == 'X') && byteAt(text, 1) == '\'':
		return scanBlob(text)
	case isNameByte(first):
		return tokenIdentifier, skip(text, 1, isNameByte)
	}
	return scanSymbol(text)
}

func scanSymbol(text string) (lexer.TokenType, int) {
	switch text[:min(2, len(text))] {
	case "--":
		return tokenSpace, skip(text, 2, func(b byte) bool { return b != '\n' })
	case "/*":
		if n, closed := commentEnd(text[2:]); closed {
			return tokenSpace, 2 + n
		}
		return tokenOpenComment, len(text)
	case "->":
		if byteAt(text, 2) == '>' {
			return tokenSymbol, 3
		}
		return tokenSymbol, 2
	case "||", "<<", ">>", "<=", ">=", "<>", "!=", "==":
		return tokenSymbol, 2
	}
	if strings.IndexByte(",();.=+-*/%<>&|~", text[0]) < 0 {
		return tokenIllegal, 1
	}
	return tokenSymbol, 1
}

func scanNumber(text string) (lexer.TokenType, int) {
	var n int
	if isHex(text) && isHexDigit(byteAt(text, 2)) {
		n = skipDigits(text, 2, isHexDigit)
	} else {
		n = skipDigits(text, 0, isDigit)
		if byteAt(text, n) == '.' {
			n = skipDigits(text, n+1, isDigit)
		}
		if e := byteAt(text, n); e == 'e' || e == 'E' {
			exponent := n + 1
			if sign := byteAt(text, exponent); sign == '+' || sign == '-' {
				exponent++
			}
			if isDigit(byteAt(text, exponent)) {
				n = skipDigits(text, exponent, isDigit)
			}
		}
	}
	if end := skip(text, n, isNameByte); end > n {
		return tokenIllegal, end
	}
	if isHex(text) {
		if _, ok := hexInteger(text[:n]); !ok {
			return tokenIllegal, n
		}
	}
	return tokenNumber, n
}

// skipDigits passes digits, and single underscores between them.
func skipDigits(text string, i int, digit func(byte) bool) int {
	for digit(byteAt(text, i)) {
		i++
		if byteAt(text, i) == '_' && digit(byteAt(text, i+1)) {
			i++
		}
	}
	return i
}

func scanBlob(text string) (lexer.TokenType, int) {
	n, closed := quoteEnd(text[2:], '\'', false)
	if !closed {
		return tokenIdentifier, 1 // the open quote is the next token
	}
	if digits := n - 1; digits%2 != 0 || skip(text, 2, isHexDigit) != 2+digits {
		return tokenIllegal, 2 + n
	}
	return tokenBlob, 2 + n
}

func scanQuoted(text string, typ lexer.TokenType, inCommand bool) (lexer.TokenType, int) {
	n, closed := quoteEnd(text[1:], text[0], inCommand)
	if !closed {
		typ = tokenOpenQuote
	}
	return typ, 1 + n
}

// quoteEnd returns the length of text up to and with the end of a quotation
// that began before it. In a command, "..." escapes with backslashes.
func quoteEnd(text string, opening byte, inCommand bool) (n int, closed bool) {
	if inCommand && opening == '"' {
		for ; n < len(text); n++ {
			switch text[n] {
			case '\\':
				n++
			case '"':
				return n + 1, true
			}
		}
		return len(text), false
	}
	closing := opening
	if opening == '[' {
		closing = ']'
	}
	for {
		i := strings.IndexByte(text[n:], closing)
		if i < 0 {
			return len(text), false
		}
		n += i + 1
		if opening == '[' || byteAt(text, n) != closing {
			return n, true
		}
		n++
	}
}

// commentEnd is quoteEnd for a /* comment.
func commentEnd(text string) (n int, closed bool) {
	if i := strings.Index(text, "*/"); i >= 0 {
		return i + 2, true
	}
	return len(text), false
}

// scanArgument is scan for the rest of a command's line. Its only symbols are
// the two that end the command: a semicolon and a line feed.
func scanArgument(text string) (lexer.TokenType, int) {
	switch first := text[0]; {
	case first == ';', first == '\n':
		return tokenSymbol, 1
	case isSpace(first):
		return tokenSpace, 1
	case first == '\'', first == '"':
		return scanQuoted(text, tokenArgument, true)
	}
	n := skip(text, 1, isArgumentByte)
	if (text[0] == '?' || text[0] == '$' && n > 1) && skip(text, 1, isDigit) == n {
		return tokenParam, n
	}
	return tokenArgument, n
}

// skip returns the index of the first byte from i on that does not match.
func skip(text string, i int, match func(byte) bool) int {
	for i < len(text) && match(text[i]) {
		i++
	}
	return i
}

// byteAt returns 0 past the end.
func byteAt(text string, i int) byte {
	if i < len(text) {
		return text[i]
	}
	return 0
}

func isSpace(b byte) bool        { return b == ' ' || '\t' <= b && b <= '\r' }
func isDigit(b byte) bool        { return '0' <= b && b <= '9' }
func isHexDigit(b byte) bool     { return isDigit(b) || 'a' <= b|0x20 && b|0x20 <= 'f' }
func isArgumentByte(b byte) bool { return b != ';' && !isSpace(b) }
func isHex(number string) bool   { return number[0] == '0' && byteAt(number, 1)|0x20 == 'x' }

func isNameByte(b byte) bool {
	return 'a' <= b|0x20 && b|0x20 <= 'z' || isDigit(b) || b == '_' || b == '$' || b >= 0x80
}
