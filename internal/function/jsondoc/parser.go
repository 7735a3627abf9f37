package jsondoc

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

const (
	infinity  = "9e999"
	hexDigits = "0123456789abcdefABCDEF"
)

// Parse reads JSON or JSON5, up to any zero byte.
func Parse(text string) (Element, error) {
	p, err := parse(text)
	if err != nil {
		return "", err
	}
	if len(p.out) > value.MaxSize {
		return "", value.ErrTooBig
	}
	return Element(p.out), nil
}

// Check reports whether text is JSON, and whether it is JSON5, which includes JSON.
func Check(text string) (isJSON, isJSON5 bool) {
	p, err := parse(text)
	return err == nil && !p.sawJSON5, err == nil
}

// TextFault returns the position, in characters from 1, at which text stops being JSON5, or 0 if it is that.
func TextFault(text string) int {
	p, err := parse(text)
	if err == nil {
		return 0
	}
	text, position := chars.BeforeZero(text), 1
	for i := range len(text) - len(p.blamed) {
		if utf8.RuneStart(text[i]) {
			position++
		}
	}
	return position
}

// A parser converts text to JSONB.
type parser struct {
	rest     string
	out      []byte
	sawJSON5 bool
	// blamed is the text from the place that a failure is reported at. As in SQLite, text after a complete
	// document does not move it: it stays where something other than a value was last met in place of one.
	blamed string
}

func parse(text string) (parser, error) {
	const largestGuess = 1 << 20 // long text may turn out to be malformed at its start
	text = chars.BeforeZero(text)
	p := parser{rest: text, blamed: text, out: make([]byte, 0, min(len(text)+1, largestGuess))}
	if p.peek() == 0 {
		return p, errMalformed
	}
	err := p.value(0)
	if err == nil && p.peek() != 0 {
		err = errMalformed
	}
	return p, err
}

func (p *parser) failAt(rest string) error {
	p.blamed = rest
	return errMalformed
}

func (p *parser) emit(k kind, payload string) {
	p.out = append(appendHeader(p.out, k, len(payload), leastWidth(len(payload))), payload...)
}

// peek skips white space and comments, and returns the next byte or 0.
func (p *parser) peek() byte {
	for p.skipPlainSpace(); p.rest != ""; p.skipPlainSpace() {
		size := json5Space(p.rest)
		if size == 0 {
			return p.rest[0]
		}
		p.rest, p.sawJSON5 = p.rest[size:], true
	}
	return 0
}

func (p *parser) skipPlainSpace() {
	for p.rest != "" && (p.rest[0] == ' ' || p.rest[0] == '\n' || p.rest[0] == '\t' || p.rest[0] == '\r') {
		p.rest = p.rest[1:]
	}
}

// json5Space returns the size of a comment, or of a space that JSON lacks, at the start of s.
func json5Space(s string) int {
	switch {
	case s[0] == '\v' || s[0] == '\f':
		return 1
	case s[0] >= utf8.RuneSelf:
		if r, size := utf8.DecodeRuneInString(s); r == '\uFEFF' || unicode.Is(unicode.Z, r) {
			return size
		}
	case strings.HasPrefix(s, "/*"):
		if end := strings.Index(s[2:], "*/"); end >= 0 {
			return end + len("/**/")
		}
	case strings.HasPrefix(s, "//"):
		if end := strings.IndexAny(s, "\n\r\u2028\u2029"); end >= 0 {
			return end
		}
		return len(s)
	}
	return 0
}

// isPunctuation reports whether c, which peek gave, can only end a value.
func isPunctuation(c byte) bool { return c == 0 || c == ',' || c == ':' || c == ']' || c == '}' }

func (p *parser) value(depth int) error {
	before := p.rest
	switch c := p.peek(); {
	case c == '[':
		return p.container(kindArray, ']', depth)
	case c == '{':
		return p.container(kindObject, '}', depth)
	case c == '"' || c == '\'':
		return p.quoted()
	case isDigit(c) || c == '-' || c == '+' || c == '.':
		return p.number()
	case isPunctuation(c) && depth > 0:
		return p.failAt(before)
	}
	return p.word()
}

func (p *parser) container(k kind, closing byte, depth int) error {
	if depth >= maxDepth {
		p.blamed = p.rest
		return errTooDeep
	}
	// The payload's size is not known yet, but it is about that of the remaining text at most.
	start, guess := len(p.out), leastWidth(len(p.rest))
	p.out, p.rest = appendHeader(p.out, k, 0, guess), p.rest[1:]
	if err := p.children(k, closing, depth+1); err != nil {
		return err
	}
	size := len(p.out) - start - guess
	width := leastWidth(size)
	if width != guess {
		p.out = append(p.out, make([]byte, max(0, width-guess))...)
		copy(p.out[start+width:], p.out[start+guess:start+guess+size])
	}
	p.out = appendHeader(p.out[:start], k, size, width)[:start+width+size]
	return nil
}

// children reads a container's children and its closing bracket.
func (p *parser) children(k kind, closing byte, depth int) error {
	for empty := true; ; empty = false {
		before := p.rest
		if p.peek() == closing {
			p.blamed, p.rest, p.sawJSON5 = p.rest, p.rest[1:], p.sawJSON5 || !empty
			return nil
		}
		if k == kindArray {
			p.rest = before
		} else if err := p.label(before, depth); err != nil {
			return err
		}
		if err := p.value(depth); err != nil {
			return err
		}
		switch c, expected := p.separator(); c {
		case closing:
			return nil
		case ',':
		default:
			return p.failAt(expected)
		}
	}
}

// separator takes the next byte if it is punctuation. It also returns the text from where that was expected.
func (p *parser) separator() (c byte, expected string) {
	p.skipPlainSpace()
	expected = p.rest
	if c = p.peek(); c != 0 && isPunctuation(c) {
		if len(p.rest) < len(expected) {
			p.blamed = p.rest
		}
		p.rest = p.rest[1:]
	}
	return c, expected
}

// label reads a string, or an identifier that is no value, and then a colon.
func (p *parser) label(before string, depth int) error {
	start, offset := p.rest, len(p.out)
	if err := p.value(depth); err == nil && !kind(p.out[offset]&0x0f).isText() {
		return p.failAt(before)
	} else if err != nil {
		name := identifier(start)
		if name == "" {
			return err
		}
		k := kindText
		if strings.Contains(name, `\`) {
			k = kindTextEscaped
		}
		p.emit(k, name)
		p.rest, p.sawJSON5 = start[len(name):], true
	}
	c, expected := p.separator()
	if c == ':' {
		return nil
	}
	if !isPunctuation(c) {
		if err := p.value(depth); err != nil {
			return err
		}
	}
	return p.failAt(expected)
}

// identifier returns the name that s starts with, if any.
func identifier(s string) string {
	end := 0
	for ; end < len(s) && !isDigit(s[0]) && json5Space(s[end:]) == 0; end++ {
		c := s[end]
		isEscape := strings.HasPrefix(s[end:], `\u`) && readEscape(s[end+1:]).size > 0
		if !isAlphanumeric(c) && c != '_' && c != '$' && c < utf8.RuneSelf && !isEscape {
			break
		}
	}
	return s[:end]
}

func (p *parser) quoted() error {
	s, k := p.rest, kindText
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == s[0]:
			p.emit(k, s[1:i])
			p.rest, p.sawJSON5 = s[i+1:], p.sawJSON5 || k == kindText5 || c == '\''
			return nil
		case c == '\\':
			e := readEscape(s[i+1:])
			if e.size == 0 {
				return p.failAt(s[i+1:])
			}
			if i, k = i+e.size, max(k, kindTextEscaped); e.isJSON5 {
				k = kindText5
			}
		case c < ' ' || c == '"':
			k = kindText5
		}
	}
	return p.failAt("")
}

func (p *parser) word() error {
	end := 0
	for end < len(p.rest) && isAlphanumeric(p.rest[end]) {
		end++
	}
	switch word := p.rest[:end]; word {
	case "null":
		p.emit(kindNull, "")
	case "true":
		p.emit(kindTrue, "")
	case "false":
		p.emit(kindFalse, "")
	default:
		switch p.sawJSON5 = true; value.Lower(word) {
		case "nan", "qnan", "snan":
			p.emit(kindNull, "")
		case "inf", "infinity":
			p.emit(kindReal, infinity)
		default:
			return p.failAt(p.rest)
		}
	}
	p.rest = p.rest[end:]
	return nil
}

func (p *parser) number() (err error) {
	start := p.rest
	signed := p.acceptAny("+-")
	k := kindInteger5
	switch {
	case signed && p.acceptWord("inf"):
		p.acceptWord("inity")
		p.emit(kindReal, strings.TrimPrefix(start[:1], "+")+infinity)
		p.sawJSON5 = true
		return nil
	case isHex(p.rest) && len(p.rest) > len("0x") && strings.IndexByte(hexDigits, p.rest[len("0x")]) >= 0:
		p.rest = strings.TrimLeft(p.rest[len("0x"):], hexDigits)
	default:
		if k, err = p.decimal(start, signed); err != nil {
			return err
		}
	}
	p.emit(k, strings.TrimPrefix(start[:len(start)-len(p.rest)], "+"))
	p.sawJSON5 = p.sawJSON5 || start[0] == '+' || k == kindInteger5 || k == kindReal5
	return nil
}

// decimal reads a number from after its sign.
func (p *parser) decimal(start string, signed bool) (kind, error) {
	k, whole := kindInteger, p.digits()
	if len(whole) > 1 && whole[0] == '0' {
		return k, p.failAt(start[1:])
	}
	if p.acceptAny(".") {
		switch fraction := p.digits(); {
		case whole != "" && fraction != "":
			k = kindReal
		case whole != "" || fraction != "":
			k = kindReal5
		case signed:
			return k, p.failAt(p.rest)
		}
	}
	if k == kindInteger && whole == "" {
		return k, p.failAt(start)
	}
	if last := p.rest; p.acceptAny("eE") {
		if sign := p.rest; p.acceptAny("+-") {
			last = sign
		}
		if k = max(k, kindReal); p.digits() == "" {
			return k, p.failAt(last)
		}
	}
	if extra := p.rest; p.acceptAny(".eE") {
		return k, p.failAt(extra)
	}
	return k, nil
}

// acceptWord takes a word in any case, with no white space before it.
func (p *parser) acceptWord(word string) bool {
	if len(p.rest) < len(word) || value.Lower(p.rest[:len(word)]) != word {
		return false
	}
	p.rest = p.rest[len(word):]
	return true
}

// acceptAny takes one byte of a set, with no white space before it.
func (p *parser) acceptAny(set string) bool {
	if p.rest == "" || strings.IndexByte(set, p.rest[0]) < 0 {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) digits() (digits string) {
	digits, p.rest = chars.CutDigits(p.rest)
	return digits
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c|0x20 && c|0x20 <= 'z' }

func isHex(unsigned string) bool {
	return strings.HasPrefix(unsigned, "0x") || strings.HasPrefix(unsigned, "0X")
}
