package sqlerr

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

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
		return fmt.Errorf("no such %s: %s", kind, name)
	}
	return fmt.Errorf("no such %s: %s (did you mean %s?)", kind, name, nearest)
}
