package parser

import (
	"strings"
	"testing"
)

func TestNoStateOutlivesItsParse(t *testing.T) {
	for _, text := range []string{"", "SELECT (SELECT 1)", "SELECT (SELECT FROM)", "SELECT " + strings.Repeat("NOT ", 2*MaxDepth) + "1"} {
		_, err := Parse(text)
		for range parses.Range {
			t.Fatalf("state is left after %.30q, which gave %v", text, err)
		}
	}
}
