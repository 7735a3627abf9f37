package chars

import (
	"strings"

	"github.com/settdb/sett/internal/value"
)

// A Builder collects text. It drops what would take it past value.MaxSize, and
// then fails.
type Builder struct {
	text strings.Builder
	err  error
}

// Reserve reports whether n more bytes fit. If not, the builder fails.
func (b *Builder) Reserve(n int) bool {
	if n > value.MaxSize-b.text.Len() {
		b.Fail(value.ErrTooBig)
	}
	return b.err == nil
}

// Add appends all the parts.
func (b *Builder) Add(parts ...string) {
	size := 0
	for _, part := range parts {
		size += min(len(part), value.MaxSize+1-size)
	}
	if b.Reserve(size) {
		b.text.Grow(size)
		for _, part := range parts {
			b.text.WriteString(part)
		}
	}
}

// Repeat appends n copies of s, or none if n is negative.
func (b *Builder) Repeat(s string, n int) {
	if n > 0 && b.Reserve(int(min(int64(len(s))*int64(n), value.MaxSize+1))) {
		b.Add(strings.Repeat(s, n))
	}
}

// Fail makes err the result, unless the builder has failed already.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Failed reports whether more text would be dropped.
func (b *Builder) Failed() bool { return b.err != nil }

// Result returns what as makes of the text, or the first failure.
func (b *Builder) Result(as func(string) value.Value) (value.Value, error) {
	if b.err != nil {
		return value.Null, b.err
	}
	return as(b.text.String()), nil
}
