package resp

import (
	"bytes"
	"fmt"
	"io"
)

// A request is an array of bulk strings, or else a line of words, as typed into telnet:
//
//	*2\r\n$5\r\nZCARD\r\n$5\r\nboard\r\n
//	ZCARD board\r\n
//
// This file reads them, because redcon's readers cannot be bounded. They grow their buffer for as long as bytes
// come, parse an unfinished request from its start after each read, and trust the lengths that it claims.
// Here a length is checked as soon as it is read, and memory is taken only for bytes that have arrived.

const (
	// usualBuffer holds some hundreds of small requests, which can then share a sync.
	usualBuffer = 16 << 10
	longestLine = 64 << 10
	// longestHeader is the most that "$123\r\n" may take.
	longestHeader = 16
)

// A protocolError ends its connection, since there is no telling where the next request starts.
type protocolError string

func (e protocolError) Error() string { return "Protocol error: " + string(e) }

// A requestReader cuts bytes into requests.
type requestReader struct {
	allowed *allowance
	// buffer[start:] has not been handed out. Of that, the first parsed bytes belong to an unfinished request.
	buffer        []byte
	start, parsed int
	// That request has the words found so far, and lacks as many more.
	found []span
	lacks int
}

// A span is the place of a word, counted from the start of its request.
type span struct{ from, to int32 }

// fill reads once. The bytes that wait in the buffer never exceed the allowance for one request.
func (r *requestReader) fill(from io.Reader) error {
	waiting := r.buffer[r.start:]
	switch size := cap(r.buffer); {
	case len(waiting) >= r.allowed.bytes:
		return r.tooBig()
	case len(waiting) == size, size > usualBuffer && len(waiting) == 0:
		r.buffer = append(make([]byte, 0, min(max(2*len(waiting), usualBuffer), r.allowed.bytes)), waiting...)
	case r.start > 0:
		r.buffer = append(r.buffer[:0], waiting...)
	}
	r.start = 0
	n, err := from.Read(r.buffer[len(r.buffer):cap(r.buffer)])
	if r.buffer = r.buffer[:len(r.buffer)+n]; n > 0 {
		return nil // the next read gives the error again
	}
	return err
}

func (r *requestReader) tooBig() error {
	return protocolError(fmt.Sprintf("too big request: the limit is %d bytes", r.allowed.bytes))
}

// next appends the words of the next request, or nothing if that has not arrived whole. They do not point into the buffer.
func (r *requestReader) next(words []string) (_ []string, err error) {
	for before, whole := len(words), true; whole && err == nil && len(words) == before && r.start < len(r.buffer); { // an empty request is skipped
		if r.buffer[r.start] == '*' {
			words, whole, err = r.array(words)
		} else {
			words, whole, err = r.line(words)
		}
	}
	return words, err
}

func (r *requestReader) array(words []string) (_ []string, whole bool, _ error) {
	data := r.buffer[r.start:]
	if r.parsed == 0 {
		count, size, valid := header(data)
		switch {
		case !valid:
			return words, false, protocolError("invalid multibulk length")
		case size == 0:
			return words, false, nil
		case count > int64(r.allowed.words):
			return words, false, protocolError(fmt.Sprintf("invalid multibulk length: the limit is %d words", r.allowed.words))
		}
		r.parsed, r.lacks = size, int(max(count, 0))
	}
	for ; r.lacks > 0; r.lacks-- {
		if whole, err := r.bulk(data); !whole {
			return words, false, err
		}
	}
	text := string(data[:r.parsed]) // one allocation for all the words
	for _, word := range r.found {
		words = append(words, text[word.from:word.to])
	}
	if r.start, r.parsed, r.found = r.start+r.parsed, 0, r.found[:0]; cap(r.found) > usualBuffer {
		r.found = nil
	}
	return words, true, nil
}

// bulk finds one more word of the request that starts data.
func (r *requestReader) bulk(data []byte) (whole bool, _ error) {
	rest := data[r.parsed:]
	if len(rest) == 0 {
		return false, nil
	} else if rest[0] != '$' {
		return false, protocolError(fmt.Sprintf("expected '$', got '%s'", rest[:1]))
	}
	length, size, valid := header(rest)
	switch {
	case !valid || length < 0:
		return false, protocolError("invalid bulk length")
	case size == 0:
		return false, nil
	case int64(r.parsed+size)+length+2 > int64(r.allowed.bytes):
		return false, r.tooBig()
	}
	from := r.parsed + size
	to := from + int(length)
	if len(data) < to+2 {
		return false, nil
	} else if data[to] != '\r' || data[to+1] != '\n' {
		return false, protocolError("invalid bulk length")
	}
	r.found, r.parsed = append(r.found, span{int32(from), int32(to)}), to+2
	return true, nil
}

// header reads a line such as "$12\r\n". Its size is zero if it has not arrived whole.
func header(data []byte) (n int64, size int, valid bool) {
	end := bytes.IndexByte(data[:min(len(data), longestHeader)], '\n')
	if end < 0 {
		return 0, 0, len(data) < longestHeader
	} else if data[end-1] != '\r' {
		return 0, 0, false
	}
	digits, negative := bytes.CutPrefix(data[1:end-1], []byte("-"))
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, 0, false
		}
		n = n*10 + int64(digit-'0')
	}
	if negative {
		n = -n
	}
	return n, end + 1, len(digits) > 0
}

func (r *requestReader) line(words []string) (_ []string, whole bool, _ error) {
	data := r.buffer[r.start:]
	data = data[:min(len(data), longestLine)]
	end := bytes.IndexByte(data[r.parsed:], '\n')
	if end < 0 {
		if r.parsed = len(data); r.parsed == longestLine {
			return words, false, protocolError("too big inline request")
		}
		return words, false, nil
	}
	end += r.parsed
	r.start, r.parsed = r.start+end+1, 0
	all, err := splitLine(words, data[:end])
	if err == nil && len(all)-len(words) > r.allowed.words {
		err = protocolError("too big inline request")
	}
	if err != nil {
		return words, false, err
	}
	return all, true, nil
}
