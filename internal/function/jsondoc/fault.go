package jsondoc

import (
	"strings"

	"github.com/settdb/sett/internal/function/chars"
)

// This file checks JSONB throughout. A fault is given as its position: 1 for the element's first byte, and 0 for none.

// Fault returns the position of about the first malformed byte, or 0 if there is none.
func (e Element) Fault() int { return e.fault(1) }

func (e Element) fault(depth int) int {
	switch {
	case depth > maxDepth:
		return 1
	case !e.isContainer():
		return e.atomFault()
	}
	count := 0
	for offset := e.width(); offset < len(e); count++ {
		inner := first(string(e[offset:]))
		if isLabel := e.kind() == kindObject && count%2 == 0; inner == "" || isLabel && !inner.kind().isText() {
			return offset + 1
		}
		if at := inner.fault(depth + 1); at > 0 {
			return offset + at
		}
		offset += len(inner)
	}
	if e.kind() == kindObject && count%2 != 0 {
		return len(e) + 1
	}
	return 0
}

// atomFault is Fault for an element that is no container.
func (e Element) atomFault() int {
	var rest string // of the payload, from the fault on
	complete := true
	switch k, unsigned := e.kind(), strings.TrimPrefix(e.payload(), "-"); k {
	case kindNull, kindTrue, kindFalse:
		complete = len(e) == 1
	case kindInteger:
		_, rest = chars.CutDigits(unsigned)
		complete = unsigned != ""
	case kindInteger5:
		if complete = len(unsigned) > len("0x") && unsigned[0] == '0'; complete && isHex(unsigned) {
			rest = strings.TrimLeft(unsigned[len("0x"):], hexDigits)
		} else if complete {
			rest = unsigned[1:]
		}
	case kindReal, kindReal5:
		if complete = len(unsigned) > 1; complete {
			rest, complete = skipReal(unsigned, k)
		}
	case kindText, kindTextEscaped, kindText5:
		rest = skipText(e.payload(), k)
	}
	switch {
	case rest != "":
		return len(e) - len(rest) + 1
	case !complete:
		return 1
	}
	return 0
}

// skipReal returns what follows the well-formed start of s, and whether that start is more than an integer.
func skipReal(s string, k kind) (rest string, isReal bool) {
	whole, rest := chars.CutDigits(s)
	if k == kindReal && whole != "" && whole[0] == '0' && (len(whole) > 1 || len(s) < len("0.0") || !strings.ContainsAny(s[1:2], ".eE")) {
		return s, false
	}
	if after, ok := strings.CutPrefix(rest, "."); ok {
		fraction, after := chars.CutDigits(after)
		if whole == "" && fraction == "" || k == kindReal && (whole == "" || fraction == "") {
			return rest, false
		}
		rest, isReal = after, true
	}
	if rest == "" || rest[0]|0x20 != 'e' {
		return rest, isReal
	}
	if len(rest) > 1 && (rest[1] == '+' || rest[1] == '-') {
		rest = rest[1:]
	}
	if len(rest) > 1 {
		_, rest = chars.CutDigits(rest[1:])
	}
	return rest, true
}

// skipText returns what follows the start of s that a string of this kind may hold.
func skipText(s string, k kind) string {
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '\\':
			e := readEscape(s[i+1:])
			// SQLite's check, whose answers json_valid gives, passes a zero byte here, and anything for the digits of \x.
			if after := s[i+1:]; strings.HasPrefix(after, "\x00") {
				e = escape{size: 1}
			} else if len(after) >= len("x00") && after[0] == 'x' {
				e = escape{size: len("x00"), isJSON5: true}
			}
			if k == kindText || e.size == 0 || e.isJSON5 && k != kindText5 {
				return s[i:]
			}
			i += e.size
		case (c == '"' || c < ' ') && k != kindText5:
			return s[i:]
		}
	}
	return ""
}
