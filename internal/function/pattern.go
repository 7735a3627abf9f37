package function

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

func patternScalars() []entry[Scalar] {
	return []entry[Scalar]{
		pure("like", 2, 3, wildcards{anyRun: '%', anyOne: '_', ignoreCase: true}.call),
		pure("glob", 2, 2, wildcards{anyRun: '*', anyOne: '?', set: '['}.call),
	}
}

// CaseSensitiveLike takes the place of like under PRAGMA case_sensitive_like. Its name
// differs, so that no call of it is taken for an expression that an index has stored.
var CaseSensitiveLike = pure("case_sensitive_like", 2, 3, wildcards{anyRun: '%', anyOne: '_'}.call).function

// PatternPrefix returns the literal text that starts a pattern of GLOB, or of LIKE
// without ESCAPE. Every match starts with it, for LIKE in any ASCII case.
func PatternPrefix(pattern string, glob bool) string {
	special := "%_\x00"
	if glob {
		special = "*?[\x00"
	}
	for i, r := range pattern {
		// Ill-formed text can match these characters too.
		char, _ := chars.Cut(pattern[i:])
		ambiguous := r == utf8.RuneError || !utf8.ValidString(char) || utf8.RuneSelf <= r && r < 0xC0
		if ambiguous || strings.ContainsRune(special, r) {
			return pattern[:i]
		}
	}
	return pattern
}

// wildcards are the special characters of a pattern. Zero stands for none.
type wildcards struct {
	anyRun, anyOne, set, escape uint32
	ignoreCase                  bool
}

// call takes the pattern, the text, and perhaps an escape character.
func (w wildcards) call(args []value.Value) (value.Value, error) {
	pattern, text := args[0].Text(), args[1].Text()
	effort, err := chars.NewEffort(pattern, text)
	if err != nil {
		return value.Null, fmt.Errorf("LIKE or GLOB %w", err)
	}
	if len(args) == 3 {
		if args[2].IsNull() {
			return value.Null, nil
		}
		var rest string
		if w.escape, rest = chars.Decode(chars.BeforeZero(args[2].Text())); w.escape == 0 || rest != "" {
			return value.Null, errors.New("ESCAPE expression must be a single character")
		}
	}
	if args[0].IsNull() || args[1].IsNull() {
		return value.Null, nil
	}
	matched, err := w.match(chars.BeforeZero(pattern), chars.BeforeZero(text), effort)
	if err != nil {
		return value.Null, fmt.Errorf("LIKE or GLOB %w", err)
	}
	return value.Bool(matched), nil
}

// match only ever lengthens the latest run, since any text that an earlier one could
// take, the latest can take too. So its time is at worst the product of the lengths.
func (w wildcards) match(pattern, text string, effort chars.Effort) (bool, error) {
	var afterRun, untaken string
	for {
		want, rest := chars.Decode(pattern)
		if want == w.anyRun && want != w.escape {
			if rest == "" {
				return true, nil
			}
			text = w.skipToStart(rest, text)
			pattern, afterRun, untaken = rest, rest, text
			continue
		}
		if text == "" {
			return pattern == "", nil
		}
		var got uint32
		var ok bool
		got, text = chars.Decode(text)
		if pattern, ok = w.matchOne(want, rest, got); ok {
			continue
		}
		if afterRun == "" {
			return false, nil
		}
		if err := effort.Spend(len(afterRun) - len(pattern)); err != nil {
			return false, err
		}
		_, untaken = chars.Cut(untaken)
		untaken = w.skipToStart(afterRun, untaken)
		pattern, text = afterRun, untaken
	}
}

// skipToStart drops the text before the first place where a pattern can match, if that starts with a
// plain ASCII character. Such a byte is never part of a longer character, so nothing needs decoding.
func (w wildcards) skipToStart(pattern, text string) string {
	first := pattern[0]
	if want := uint32(first); first >= utf8.RuneSelf || want == w.anyRun || want == w.anyOne || want == w.set || want == w.escape {
		return text
	}
	var ignored byte
	if w.ignoreCase && isLetter(uint32(first)) {
		ignored = caseBit
	}
	for i := range len(text) {
		if text[i]|ignored == first|ignored {
			return text[i:]
		}
	}
	return ""
}

const caseBit = 'a' - 'A'

func isLetter(c uint32) bool { return 'a' <= c|caseBit && c|caseBit <= 'z' }

// matchOne matches a character against the element of a pattern that starts with want.
func (w wildcards) matchOne(want uint32, pattern string, got uint32) (rest string, ok bool) {
	switch want {
	case 0:
		return "", false
	case w.escape:
		want, pattern = chars.Decode(pattern)
	case w.anyOne:
		return pattern, true
	case w.set:
		return matchSet(pattern, got)
	}
	return pattern, want == got || w.ignoreCase && isLetter(want) && want^got == caseBit
}

// matchSet reads a set such as ^a-z] from just after its opening bracket.
func matchSet(pattern string, got uint32) (rest string, ok bool) {
	pattern, inverted := strings.CutPrefix(pattern, "^")
	pattern, hasBracket := strings.CutPrefix(pattern, "]")
	found := hasBracket && got == ']'
	var low uint32 // the previous member, if it can start a range
	for pattern != "" {
		var member uint32
		switch member, pattern = chars.Decode(pattern); {
		case member == ']':
			return pattern, found != inverted
		case member == '-' && low != 0 && !strings.HasPrefix(pattern, "]"):
			member, pattern = chars.Decode(pattern)
			found, low = found || low <= got && got <= member, 0
		default:
			found, low = found || member == got, member
		}
	}
	return "", false
}
