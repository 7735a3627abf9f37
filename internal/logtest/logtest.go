// Package logtest lets a test read a log that other goroutines are still writing.
package logtest

import (
	"strings"
	"sync"
)

// A Buffer is an io.Writer that is safe for concurrent use. The zero value is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *Buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// Has reports whether the words have been written.
func (b *Buffer) Has(words string) bool { return strings.Contains(b.String(), words) }
