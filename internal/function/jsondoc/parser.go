package jsondoc

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

const infinity = "9e999"

// Parse reads JSON or JSON5, up to any zero byte.
func Parse(text string) (Node, error) {
	if err := CheckSize(text); err != nil {
		return Node{}, err
	}
	p := parser{rest: chars.BeforeZero(text)}
	return p.document()
}

// CheckSize refuses documents that have too many elements between them, without building their trees.
func CheckSize(texts ...string) error {
	size := int64(0)
	for _, text := range texts {
		size += int64(len(text))
	}
	if size <= maxElements {
		return nil
	}
	p := parser{discards: true, counts: true}
	for _, text := range texts {
		p.rest = chars.BeforeZero(text)
		if _, err := p.document(); errors.Is(err, errTooMany) {
			return err
		}
	}
	return nil
}

// Check reports whether text is JSON, and whether it is JSON5, which includes JSON.
func Check(text string) (isJSON, isJSON5 bool) {
	p := parser{rest: chars.BeforeZero(text), discards: true}
	_, err := p.document()
	return err == nil && !p.sawJSON5, err == nil
}

type parser struct {
	rest     string
	open     []Node // the children so far of all unclosed containers
	sawJSON5 bool

	discards bool // children, and so builds no tree
	counts   bool // elements, up to maxElements
	elements int
}

func (p *parser) document() (Node, error) {
	n, err := p.node(0)
	if p.skipSpace(); err == nil && p.rest != "" {
		err = errMalformed
	}
	return n, err
}

// peek skips white space, and returns the next byte or 0.
func (p *parser) peek() byte {
	if p.skipSpace(); p.rest == "" {
		return 0
	}
	return p.rest[0]
}

func (p *parser) accept(c byte) bool {
	if p.peek() != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *parser) skipSpace() {
	for p.rest != "" {
		size := 1
		if c := p.rest[0]; c != ' ' && c != '\n' && c != '\t' && c != '\r' {
			if size = json5Space(p.rest); size == 0 {
				return
			}
			p.sawJSON5 = true
		}
		p.rest = p.rest[size:]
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

func (p *parser) node(depth int) (Node, error) {
	switch c := p.peek(); {
	case c == '[':
		return p.container(kindArray, ']', depth)
	case c == '{':
		return p.container(kindObject, '}', depth)
	case c == '"' || c == '\'':
		s, err := p.quoted()
		return Node{kind: kindText, spelling: s}, err
	case isDigit(c) || c == '-' || c == '+' || c == '.':
		return p.number()
	}
	return p.word()
}

func (p *parser) container(k kind, closing byte, depth int) (Node, error) {
	if depth >= maxDepth {
		return Node{}, errTooDeep
	}
	p.rest = p.rest[1:]
	start := len(p.open)
	for first := true; !p.accept(closing); first = false {
		if !first {
			if !p.accept(',') {
				return Node{}, errMalformed
			}
			if p.accept(closing) {
				p.sawJSON5 = true
				break
			}
		}
		child, err := p.child(k, depth+1)
		if err != nil {
			return Node{}, err
		}
		if p.elements++; p.counts && p.elements > maxElements {
			return Node{}, errTooMany
		}
		if !p.discards {
			p.open = append(p.open, child)
		}
	}
	n := Node{kind: k, children: slices.Clone(p.open[start:])}
	p.open = p.open[:start]
	return n, nil
}

func (p *parser) child(parent kind, depth int) (Node, error) {
	if parent == kindArray {
		return p.node(depth)
	}
	label, err := p.label()
	if err != nil || !p.accept(':') {
		return Node{}, errMalformed
	}
	n, err := p.node(depth)
	n.label = label
	return n, err
}

// label reads a string, or an identifier that does not start with a word of JSON5.
func (p *parser) label() (spelling, error) {
	first := p.peek()
	if first == '"' || first == '\'' {
		return p.quoted()
	}
	s, end := p.rest, 0
	for ; end < len(s) && json5Space(s[end:]) == 0; end++ {
		c := s[end]
		isEscape := strings.HasPrefix(s[end:], `\u`) && readEscape(s[end+1:]).size > 0
		if !isAlphanumeric(c) && c != '_' && c != '$' && c < utf8.RuneSelf && !isEscape {
			break
		}
	}
	if _, err := p.word(); err == nil || end == 0 || isDigit(first) {
		return spelling{}, errMalformed
	}
	p.rest, p.sawJSON5 = s[end:], true
	return spell(s[:end]), nil
}

func (p *parser) quoted() (spelling, error) {
	s, escaped := p.rest, false
	p.sawJSON5 = p.sawJSON5 || s[0] == '\''
	for i := 1; i < len(s); i++ {
		switch c := s[i]; {
		case c == s[0]:
			p.rest = s[i+1:]
			return spelling{s[1:i], escaped}, nil
		case c == '\\':
			e := readEscape(s[i+1:])
			if e.size == 0 {
				return spelling{}, errMalformed
			}
			i, escaped, p.sawJSON5 = i+e.size, true, p.sawJSON5 || e.isJSON5
		case c < ' ':
			p.sawJSON5 = true
		}
	}
	return spelling{}, errMalformed
}

func (p *parser) word() (Node, error) {
	end := 0
	for end < len(p.rest) && isAlphanumeric(p.rest[end]) {
		end++
	}
	word := p.rest[:end]
	p.rest = p.rest[end:]
	switch word {
	case "null":
		return Node{}, nil
	case "true":
		return Node{kind: kindTrue}, nil
	case "false":
		return Node{kind: kindFalse}, nil
	}
	p.sawJSON5 = true
	switch value.Lower(word) {
	case "nan", "qnan", "snan":
		return Node{}, nil
	case "inf", "infinity":
		return Node{kind: kindReal, spelling: spelling{text: infinity}}, nil
	}
	return Node{}, errMalformed
}

func (p *parser) number() (Node, error) {
	start := p.rest
	if p.acceptAny("+") {
		start, p.sawJSON5 = p.rest, true
	} else {
		p.acceptAny("-")
	}
	sign := start[:len(start)-len(p.rest)]
	k, ok := kindInteger, false
	switch {
	case strings.HasPrefix(p.rest, "i") || strings.HasPrefix(p.rest, "I"):
		n, err := p.word()
		n.spelling.text = sign + infinity
		return n, err
	case isHex(p.rest):
		rest := strings.TrimLeft(p.rest[2:], "0123456789abcdefABCDEF")
		p.rest, ok, p.sawJSON5 = rest, len(rest) < len(p.rest)-2, true
	default:
		k, ok = p.decimal()
	}
	if !ok {
		return Node{}, errMalformed
	}
	return Node{kind: k, spelling: spelling{text: start[:len(start)-len(p.rest)]}}, nil
}

func (p *parser) decimal() (k kind, ok bool) {
	whole := p.digits()
	k, ok = kindInteger, whole != ""
	if p.acceptAny(".") {
		fraction := p.digits()
		k, ok = kindReal, ok || fraction != ""
		p.sawJSON5 = p.sawJSON5 || whole == "" || fraction == ""
	}
	if p.acceptAny("eE") {
		p.acceptAny("+-")
		k, ok = kindReal, ok && p.digits() != ""
	}
	return k, ok && (len(whole) < 2 || whole[0] != '0')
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
