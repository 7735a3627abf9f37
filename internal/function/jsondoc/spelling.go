package jsondoc

import (
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
)

// A spelling is a string without its quotes, as it was written.
type spelling struct {
	text    string
	escaped bool // its backslashes start escapes
}

// spell returns the spelling of text in which backslashes start escapes.
func spell(text string) spelling { return spelling{text, strings.Contains(text, `\`)} }

func (e Element) spelling() spelling {
	return spelling{e.payload(), e.kind() == kindTextEscaped || e.kind() == kindText5}
}

// An escape is what follows a backslash.
type escape struct {
	size     int    // in the source, or 0 if it is no escape
	meaning  string // the character, or nothing for a line break
	standard string // the same in JSON, if only JSON5 has it
	isJSON5  bool
}

func readEscape(s string) escape {
	if s == "" {
		return escape{}
	}
	if i := strings.IndexByte(`"\/bfnrt`, s[0]); i >= 0 {
		return escape{size: 1, meaning: "\"\\/\b\f\n\r\t"[i : i+1]}
	}
	switch s[0] {
	case 'u':
		return readUnicodeEscape(s)
	case 'x':
		if code, _, ok := chars.CutHex(s[1:], 2); ok {
			return escape{3, chars.Encode(code), `\u00` + s[1:3], true}
		}
	case '\'':
		return escape{1, "'", "'", true}
	case 'v':
		return escape{1, "\v", `\u000b`, true}
	case '0':
		if len(s) == 1 || !isDigit(s[1]) {
			return escape{1, "\x00", `\u0000`, true}
		}
	}
	for _, lineBreak := range [...]string{"\r\n", "\r", "\n", "\u2028", "\u2029"} {
		if strings.HasPrefix(s, lineBreak) {
			return escape{size: len(lineBreak), isJSON5: true}
		}
	}
	return escape{}
}

func readUnicodeEscape(s string) escape {
	code, rest, ok := chars.CutHex(s[1:], 4)
	if !ok {
		return escape{}
	}
	if digits, ok := strings.CutPrefix(rest, `\u`); ok {
		low, _, _ := chars.CutHex(digits, 4)
		if pair := utf16.DecodeRune(rune(code), rune(low)); pair != utf8.RuneError {
			return escape{size: len(`uXXXX\uXXXX`), meaning: string(pair)}
		}
	}
	return escape{size: len("uXXXX"), meaning: chars.Encode(code)}
}

func (s spelling) decoded() string {
	if !s.escaped {
		return s.text
	}
	var b strings.Builder
	for rest := s.text; rest != ""; {
		literal, after, _ := strings.Cut(rest, `\`)
		e := readEscape(after)
		b.WriteString(literal)
		b.WriteString(e.meaning)
		rest = after[e.size:]
	}
	return b.String()
}

func (s spelling) equals(other spelling) bool {
	if !s.escaped && !other.escaped {
		return s.text == other.text
	}
	return chars.BeforeZero(s.decoded()) == chars.BeforeZero(other.decoded())
}

// write adds s as a JSON string, with the escapes that it came with where JSON has them.
func (s spelling) write(b *chars.Builder) {
	b.Add(`"`)
	rest := s.text
	for s.escaped {
		literal, after, found := strings.Cut(rest, `\`)
		if !found {
			break
		}
		b.AddEscaped(literal, chars.JSON)
		e := readEscape(after)
		if e.isJSON5 {
			b.Add(e.standard)
		} else {
			b.Add(`\`, after[:e.size])
		}
		rest = after[e.size:]
	}
	b.AddEscaped(rest, chars.JSON)
	b.Add(`"`)
}
