package sqlerr

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// An UnknownNameError reports a name that nothing of its kind has. It holds the name
// apart from the message, so that the shell can point at it in the statement.
type UnknownNameError struct {
	Kind string // such as "table" or "column"
	Name string
	Hint string // may be empty
}

func (e *UnknownNameError) Error() string {
	if e.Hint == "" {
		return fmt.Sprintf("no such %s: %s", e.Kind, e.Name)
	}
	return fmt.Sprintf("no such %s: %s (%s)", e.Kind, e.Name, e.Hint)
}

// NoSuch returns an UnknownNameError.
func NoSuch(kind, name, hint string) error { return &UnknownNameError{kind, name, hint} }

// Unknown reports a name that is not among the known ones, and suggests the nearest if that is near.
func Unknown(kind, name string, known []string) error {
	if nearest := Nearest(name, known); nearest != "" {
		return NoSuch(kind, name, "did you mean "+nearest+"?")
	}
	return NoSuch(kind, name, "")
}

// Nearest returns the known name or keyword that name may be a misspelling of, or "". That takes at most three
// edits, and fewer than half as many as the name has characters after any dot. Of equals it gives the first in the alphabet.
func Nearest(name string, known []string) (nearest string) {
	const mostEdits, longestCompared = 3, 128 // the distance is quadratic
	limit := min((utf8.RuneCountInString(name[strings.LastIndexByte(name, '.')+1:])-1)/2, mostEdits)
	for _, candidate := range known {
		if len(name) > longestCompared || len(candidate) > longestCompared {
			continue
		}
		n := edits(strings.ToLower(name), strings.ToLower(candidate), limit)
		if n < limit || n == limit && (nearest == "" || candidate < nearest) {
			nearest, limit = candidate, n
		}
	}
	return nearest
}

// edits is Levenshtein's distance, but one swap of neighbours counts as one edit. Above limit it is not exact.
func edits(from, to string, limit int) int {
	n := levenshtein.ComputeDistance(from, to)
	if n > limit+1 {
		return n
	}
	letters := []rune(from)
	for i := 1; i < len(letters); i++ {
		letters[i-1], letters[i] = letters[i], letters[i-1]
		n = min(n, 1+levenshtein.ComputeDistance(string(letters), to))
		letters[i-1], letters[i] = letters[i], letters[i-1]
	}
	return n
}
