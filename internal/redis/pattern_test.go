package redis

import (
	"strings"
	"testing"
)

func TestPatternsMatchBytes(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"h?llo", "hello", true},
		{"h*llo", "hllo", true},
		{"h[ae]llo", "hillo", false},
		{"h[^e]llo", "hallo", true},
		{"h[b-a]llo", "hallo", true},
		{`\*`, "a", false},
		{`[\]]`, "]", true},
		{"[a", "a", true},
		{"?", "é", false},
		{"??", "é", true},
		{"*", "", true},
		{"*ab", "aab", true},
		{strings.Repeat("a*", 50) + "b", strings.Repeat("a", 200), false}, // ends only if stars do not multiply
	} {
		if got, err := matches(c.pattern, c.text); got != c.want || err != nil {
			t.Errorf("matches(%q, %q) = %t, %v", c.pattern, c.text, got, err)
		}
	}
}
