package sqlerr

import (
	"fmt"
	"strings"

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

// Unknown reports a name that is not among the known ones, and suggests the nearest.
func Unknown(kind, name string, known []string) error {
	const longestCompared = 128 // the distance is quadratic
	nearest, limit := "", len(name)/2+2
	for _, candidate := range known {
		if len(name) > longestCompared || len(candidate) > longestCompared {
			continue
		}
		distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate))
		if distance < min(limit, len(name)) || distance == limit && nearest != "" && candidate < nearest {
			nearest, limit = candidate, distance
		}
	}
	if nearest == "" {
		return NoSuch(kind, name, "")
	}
	return NoSuch(kind, name, "did you mean "+nearest+"?")
}
