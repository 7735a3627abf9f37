package chars

import (
	"strings"

	"github.com/settdb/sett/internal/value"
)

// longPart is the size from which a part is worth putting off.
const longPart = 256

// A Builder collects text. It drops what would take it past value.MaxSize, and
// then fails. Long parts are only measured until the result is asked for, so a
// failure costs next to no memory, and a success copies them once.
type Builder struct {
	short strings.Builder
	long  []deferred
	size  int
	err   error
}

// A deferred is a long part, which belongs at an offset among the short ones.
type deferred struct {
	at    int
	write func(*strings.Builder)
}

// Reserve reports whether n more bytes fit. If not, the builder fails.
func (b *Builder) Reserve(n int64) bool {
	if n > int64(value.MaxSize-b.size) {
		b.Fail(value.ErrTooBig)
	}
	return b.err == nil
}

// Add appends all the parts.
func (b *Builder) Add(parts ...string) {
	for _, part := range parts {
		if len(part) >= longPart {
			b.addLong(part)
		} else if b.Reserve(int64(len(part))) {
			b.size += len(part)
			b.short.WriteString(part)
		}
	}
}

func (b *Builder) addLong(part string) {
	b.AddLater(int64(len(part)), func(out *strings.Builder) { out.WriteString(part) })
}

// AddLater appends the size bytes that write gives. It is not called if the builder fails.
func (b *Builder) AddLater(size int64, write func(*strings.Builder)) {
	if b.Reserve(size) {
		b.size += int(size)
		b.long = append(b.long, deferred{b.short.Len(), write})
	}
}

// Repeat appends n copies of s, or none if n is negative.
func (b *Builder) Repeat(s string, n int) {
	if size := int64(len(s)) * int64(n); size >= longPart {
		b.AddLater(size, func(out *strings.Builder) { out.WriteString(strings.Repeat(s, n)) })
	} else if n > 0 {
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
	short := b.short.String()
	switch {
	case b.err != nil:
		return value.Null, b.err
	case len(b.long) == 0:
		return as(short), nil
	}
	var out strings.Builder
	out.Grow(b.size)
	done := 0
	for _, part := range b.long {
		out.WriteString(short[done:part.at])
		part.write(&out)
		done = part.at
	}
	out.WriteString(short[done:])
	return as(out.String()), nil
}
