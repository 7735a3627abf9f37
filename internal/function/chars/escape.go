package chars

import (
	"fmt"
	"strings"
)

// An Escapes gives what stands for each byte, or "" for the byte itself.
type Escapes [256]string

// JSON is for the inside of a JSON string.
var JSON = withControls(Escapes{'"': `\"`, '\\': `\\`, '\b': `\b`, '\f': `\f`, '\n': `\n`, '\r': `\r`, '\t': `\t`})

// Unistr is for the inside of an SQL string that unistr() is to read.
var Unistr = withControls(Escapes{'\'': `''`, '\\': `\\`})

func withControls(e Escapes) *Escapes {
	for c := range ' ' {
		if e[c] == "" {
			e[c] = fmt.Sprintf(`\u%04x`, c)
		}
	}
	return &e
}

// AddEscaped appends s with its bytes escaped.
func (b *Builder) AddEscaped(s string, escapes *Escapes) {
	if !b.Reserve(int64(len(s))) {
		return
	}
	size := int64(0)
	for i := range len(s) {
		size += int64(max(1, len(escapes[s[i]])))
	}
	switch {
	case size == int64(len(s)):
		b.Add(s)
	case size >= longPart:
		b.AddLater(size, func(out *strings.Builder) { escapes.apply(s, func(part string) { out.WriteString(part) }) })
	default:
		escapes.apply(s, func(part string) { b.Add(part) })
	}
}

func (e *Escapes) apply(s string, add func(string)) {
	start := 0
	for i := range len(s) {
		if escape := e[s[i]]; escape != "" {
			add(s[start:i])
			add(escape)
			start = i + 1
		}
	}
	add(s[start:])
}

// AddReplaced appends s with each old, which is not empty, replaced.
func (b *Builder) AddReplaced(s, old, replacement string) {
	size := int64(len(s)) + int64(strings.Count(s, old))*int64(len(replacement)-len(old))
	if size < longPart {
		b.Add(strings.ReplaceAll(s, old, replacement))
		return
	}
	b.AddLater(size, func(out *strings.Builder) {
		for rest, found := s, true; found; {
			var before string
			before, rest, found = strings.Cut(rest, old)
			if out.WriteString(before); found {
				out.WriteString(replacement)
			}
		}
	})
}
