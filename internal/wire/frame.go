// Package wire carries the interface of internal/session over a net.Conn. A [Server] runs in the process
// that owns a database, and a [Client] in each process that is attached to it.
//
// A connection starts with a handshake (handshake.go), and then serves one session at a time. The client sends a
// request and reads the answer, which is any number of messages and then a last one. For example, a query is
//
//	client:  query    the text, the arguments
//	owner:   columns  their names and types
//	         rows     the first batch
//	         done     the error if any, a cursor if there are more rows, and the session's state
//
// and each side writes its part in one call. Further rows are sent only when the client fetches them. A request holds
// the statement's text, and each answer the session's state, so the owner has nothing that a client could not give to the
// next owner, but for a transaction, open rows and temporary objects. The one thing that a client may send while it waits is a cancel.
//
// An owner that drops a client says goodbye, in place of an answer. That promises that nothing has taken effect
// since its last answer. This package only reports a lost connection, as a [*Lost]. What follows is up to internal/live.
//
// This package is internal and may change.
package wire

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
)

// A frame is one byte for the kind of its message, three for the length of its payload with the highest first, and that
// payload. A long message is cut into frames, of which all but the last have the bit `continued` in their kind.
const (
	headerSize = 4
	continued  = 0x80

	// maxFrame bounds what a reader allocates on the word of a header alone.
	maxFrame = 1 << 20
	// maxMessage leaves room for one value of the greatest size.
	maxMessage = 1 << 30
	// maxHandshake bounds a message from a peer that has yet to prove itself.
	maxHandshake = 64 << 10
	// bufferSize is what a connection keeps for reading, and mostKept the most that it keeps for writing.
	bufferSize = 16 << 10
	mostKept   = 128 << 10
)

// A kind says what a message is. The numbers are part of the protocol.
type kind byte

// What a client sends.
const (
	kindHello kind = iota + 1
	kindCancel
	kindPrepare
	kindCheck
	kindExec
	kindQuery
	kindCommand
	kindBegin
	kindEnd
	kindWait
	kindFetch
	kindCloseRows
	kindCloseSession
	kindBackup
	kindCounters
	kindWatch
	kindDisturbed // whose answer has 1 or 0 for its count of rows
	kindUnwatch
)

// What an owner sends.
const (
	kindGreeting kind = iota + 64
	kindWelcome
	kindGoodbye
	kindColumns
	kindRows
	kindEarlyRows // rows that are sent ahead, because the next is slow to come
	kindData      // a part of a backup, or the counters
	kindLog
	kindDone
)

var (
	errMalformed = errors.New("malformed message")
	errTooLong   = fmt.Errorf("too big for an attached process: a statement with its arguments, or a row, may take %d bytes", maxMessage)
)

// A reader reads messages.
type reader struct {
	*bufio.Reader
	limit int // on the length of a message
}

func newReader(from io.Reader) reader {
	return reader{bufio.NewReaderSize(from, bufferSize), maxHandshake}
}

// next returns a message whose payload is valid until the reader is used again.
func (r reader) next() (kind, []byte, error) {
	k, size, more, err := r.header()
	if err != nil {
		return 0, nil, err
	}
	if !more && size <= min(bufferSize, r.limit) {
		payload, err := r.Peek(size)
		_, _ = r.Discard(len(payload)) // it is buffered
		return k, payload, err
	}
	var payload []byte
	for {
		if len(payload)+size > r.limit {
			return 0, nil, fmt.Errorf("%w: it is longer than %d bytes", errMalformed, r.limit)
		}
		payload = slices.Grow(payload, size)[:len(payload)+size]
		if _, err := io.ReadFull(r, payload[len(payload)-size:]); err != nil || !more {
			return k, payload, err
		}
		var next kind
		if next, size, more, err = r.header(); err != nil {
			return 0, nil, err
		} else if next != k {
			return 0, nil, fmt.Errorf("%w: it changes its kind", errMalformed)
		}
	}
}

func (r reader) header() (k kind, size int, more bool, err error) {
	h, err := r.Peek(headerSize)
	if err != nil {
		return 0, 0, false, err
	}
	k, size, more = kind(h[0]&^continued), int(h[1])<<16|int(h[2])<<8|int(h[3]), h[0]&continued != 0
	if size > maxFrame || more && size != maxFrame {
		return 0, 0, false, fmt.Errorf("%w: a frame of %d bytes", errMalformed, size)
	}
	_, err = r.Discard(headerSize)
	return k, size, more, err
}

// A writer gathers messages, so that they go out in one write. Its other methods append the fields of a payload.
type writer struct {
	buffer []byte
	start  int // of the message that is being written
}

func (w *writer) begin(k kind) {
	w.start, w.buffer = len(w.buffer), append(w.buffer, byte(k), 0, 0, 0)
}

// size returns that of the payload so far.
func (w *writer) size() int { return len(w.buffer) - w.start - headerSize }

// drop takes back the message that is being written.
func (w *writer) drop() { w.buffer = w.buffer[:w.start] }

// end completes a message, or drops one that is too long.
func (w *writer) end() error {
	k, size := w.buffer[w.start], w.size()
	switch {
	case size > maxMessage:
		w.drop()
		return errTooLong
	case size <= maxFrame:
		appendHeader(w.buffer[:w.start], k, size)
		return nil
	}
	payload := bytes.Clone(w.buffer[w.start+headerSize:])
	for w.drop(); len(payload) > maxFrame; payload = payload[maxFrame:] {
		w.buffer = append(appendHeader(w.buffer, k|continued, maxFrame), payload[:maxFrame]...)
	}
	w.buffer = append(appendHeader(w.buffer, k, len(payload)), payload...)
	return nil
}

func appendHeader(to []byte, k byte, size int) []byte {
	return append(to, k, byte(size>>16), byte(size>>8), byte(size))
}

// flush writes the messages that have been ended, and empties the writer.
func (w *writer) flush(to io.Writer) error {
	_, err := to.Write(w.buffer)
	if w.buffer = w.buffer[:0]; cap(w.buffer) > mostKept {
		w.buffer = nil
	}
	return err
}
