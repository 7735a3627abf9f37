package redis

import (
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// MinMatch reads a glob as the least text that can match it: the plain bytes that it starts with.
func MinMatch(arg value.Value) (value.Value, error) { return value.Text(plainStart(arg.Text())), nil }

// MaxMatch reads a glob as a value above all that match it.
func MaxMatch(arg value.Value) (value.Value, error) {
	start := []byte(plainStart(arg.Text()))
	for i := len(start) - 1; i >= 0; i-- {
		if start[i]++; start[i] != 0 {
			return value.Text(string(start[:i+1])), nil
		}
	}
	return value.Blob(""), nil // which sorts above all text
}

func plainStart(pattern string) string {
	return pattern[:strings.IndexAny(pattern+"*", `*?[\`)]
}

// matches is Redis's glob. Unlike SQL's it compares bytes, and a backslash escapes.
func matches(pattern, text string) (bool, error) {
	effort, err := chars.NewEffort(pattern, text)
	if err != nil {
		return false, err
	}
	if text == "" { // which in Redis no other run of stars matches
		return pattern == "" || pattern == "*", nil
	}
	// Only the latest star ever needs to take more of the text.
	var afterStar, unstarred string
	starred := false
	for text != "" {
		if rest, ok := strings.CutPrefix(pattern, "*"); ok {
			pattern, afterStar, unstarred, starred = rest, rest, text, true
		} else if rest, ok := matchByte(pattern, text[0]); ok {
			pattern, text = rest, text[1:]
		} else if starred {
			if err := effort.Spend(len(afterStar) - len(rest)); err != nil {
				return false, err
			}
			unstarred = unstarred[1:]
			pattern, text = afterStar, unstarred
		} else {
			return false, nil
		}
	}
	return strings.Trim(pattern, "*") == "", nil
}

// matchByte tests b against the pattern's first item, and returns what follows that.
func matchByte(pattern string, b byte) (rest string, ok bool) {
	switch {
	case pattern == "":
		return "", false
	case pattern[0] == '?':
		return pattern[1:], true
	case pattern[0] == '[':
		return matchClass(pattern[1:], b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[2:], pattern[1] == b
	}
	return pattern[1:], pattern[0] == b
}

// matchClass reads up to a closing bracket, or else to the end.
func matchClass(class string, b byte) (rest string, ok bool) {
	class, negated := strings.CutPrefix(class, "^")
	for class != "" && class[0] != ']' {
		low, high, width := class[0], class[0], 1
		if low == '\\' && len(class) > 1 {
			low, high, width = class[1], class[1], 2
		} else if len(class) > 2 && class[1] == '-' {
			low, high, width = min(low, class[2]), max(low, class[2]), 3
		}
		class, ok = class[width:], ok || low <= b && b <= high
	}
	return strings.TrimPrefix(class, "]"), ok != negated
}
