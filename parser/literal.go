package parser

import (
	"encoding/hex"
	"strconv"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"

	"github.com/settdb/sett/internal/value"
)

// A Literal is a constant. A minus sign before a number is part of it, so
// -9223372036854775808 is one integer Literal.
type Literal struct{ Value value.Value }

func (l *Literal) String() string {
	if l.Value.Kind() == value.KindText {
		return quote(l.Value.Text(), '\'')
	}
	return l.Value.SQL()
}

func isConstant(token *lexer.Token) bool {
	return token.Type == tokenNumber || token.Type == tokenString || token.Type == tokenBlob || token.Value == "NULL"
}

// constant returns the value of a number, a string, a blob or NULL.
func constant(typ lexer.TokenType, text string) value.Value {
	switch typ {
	case tokenNumber:
		return number(text)
	case tokenString:
		return value.Text(unquote(text))
	case tokenBlob:
		bytes, _ := hex.DecodeString(text[2 : len(text)-1]) // scanBlob checked it
		return value.Blob(string(bytes))
	}
	return value.Null
}

// number converts what scanNumber accepted. A decimal one may have a minus sign.
func number(text string) value.Value {
	if isHex(text) {
		n, _ := hexInteger(text)
		return value.Int(n)
	}
	v, _ := value.ParseNumber(strings.ReplaceAll(text, "_", ""))
	return v
}

// hexInteger reads up to 64 bits as two's complement.
func hexInteger(text string) (int64, bool) {
	bits, err := strconv.ParseUint(strings.ReplaceAll(text[2:], "_", ""), 16, 64)
	return int64(bits), err == nil
}

// scanConstantRow returns the length of the row that starts text and its number
// of items, or zeros unless all of them are constants. It passes their values
// to collect, if that is not nil.
func scanConstantRow(text string, collect func(value.Value)) (length, count int) {
	length = len("(")
	next := func() (lexer.TokenType, string) {
		for length < len(text) {
			typ, n := scan(text[length:])
			if length += n; typ != tokenSpace {
				return typ, text[length-n : length]
			}
		}
		return lexer.EOF, ""
	}
	for {
		typ, item := next()
		if item == "-" {
			start := length - 1
			if typ, item = next(); typ != tokenNumber || isHex(item) || start+1+len(item) != length {
				return 0, 0
			}
			item = text[start:length]
		}
		if typ != tokenNumber && typ != tokenString && typ != tokenBlob && !strings.EqualFold(item, "NULL") {
			return 0, 0
		}
		if count++; collect != nil {
			collect(constant(typ, item))
		}
		if _, separator := next(); separator == ")" {
			return length, count
		} else if separator != "," {
			return 0, 0
		}
	}
}

// constantRow converts a tokenConstantRow that is likely to have this width.
func constantRow(text string, width int) []Expr {
	literals := make([]Literal, 0, width)
	scanConstantRow(text, func(v value.Value) { literals = append(literals, Literal{v}) })
	row := make([]Expr, len(literals))
	for i := range literals {
		row[i] = &literals[i]
	}
	return row
}
