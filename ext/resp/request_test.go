package resp

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
	"testing/iotest"
)

// readAll returns the requests before the first error.
func readAll(input io.Reader, allowed allowance) (requests [][]string, _ error) {
	r := requestReader{allowed: &allowed}
	for {
		words, err := r.next(nil)
		if len(words) > 0 {
			requests = append(requests, words)
		} else if err == nil {
			err = r.fill(input)
		}
		if cap(r.buffer) > allowed.bytes {
			panic("the buffer has outgrown its allowance")
		} else if err != nil {
			return requests, err
		}
	}
}

// FuzzRequests holds that requests keep to the allowance, do not depend on how the bytes arrive, and read the same once written again.
func FuzzRequests(f *testing.F) {
	for _, seed := range []string{
		"*2\r\n$4\r\nECHO\r\n$0\r\n\r\n*0\r\n*-1\r\n*1\r\n$2\r\n\r\n\r\n", "PING\r\n\n ECHO \"a\\x41\\n\" 'b\\'' c\"d\"\n",
		"*1\r\n$-2\r\n", "*9223372036854775807\r\n", "*1\r\n$9223372036854775807\r\n", "*\n", "\"\\", "a b c d e f g h i j\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		allowed := allowance{words: 8, bytes: 100}
		requests, err := readAll(bytes.NewReader(data), allowed)
		if _, malformed := errors.AsType[protocolError](err); !malformed && !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
		trickled, trickledErr := readAll(iotest.OneByteReader(bytes.NewReader(data)), allowed)
		if !slices.EqualFunc(requests, trickled, slices.Equal) || !errors.Is(err, trickledErr) {
			t.Fatalf("at once: %q, %v\nbyte by byte: %q, %v", requests, err, trickled, trickledErr)
		}
		var written []byte
		for _, words := range requests {
			if written = append(written, encode(words...)...); len(words) > allowed.words {
				t.Fatalf("%q has too many words", words)
			}
		}
		if again, _ := readAll(bytes.NewReader(written), standardLimits.member); !slices.EqualFunc(requests, again, slices.Equal) {
			t.Fatalf("%q reads back as %q", requests, again)
		}
	})
}
