package chars

import (
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// AddEscaped appends s as the inside of a JSON string.
func (b *Builder) AddEscaped(s string) {
	start := 0
	for i := range len(s) {
		if c := s[i]; c < ' ' || c == '"' || c == '\\' {
			b.Add(s[start:i], jsonEscape(c))
			start = i + 1
		}
	}
	b.Add(s[start:])
}

func jsonEscape(c byte) string {
	if i := strings.IndexByte("\"\\\b\f\n\r\t", c); i >= 0 {
		return `\"\\\b\f\n\r\t`[2*i : 2*i+2]
	}
	return fmt.Sprintf(`\u%04x`, c)
}

// AddReplaced appends s with each old, which is not empty, replaced.
func (b *Builder) AddReplaced(s, old, replacement string) {
	size := int64(len(s)) + int64(strings.Count(s, old))*int64(len(replacement)-len(old))
	if b.Reserve(int(min(size, value.MaxSize+1))) {
		b.Add(strings.ReplaceAll(s, old, replacement))
	}
}
