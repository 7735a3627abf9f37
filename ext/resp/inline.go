package resp

import (
	"bytes"
	"encoding/hex"
	"strings"
)

const (
	spaces        = " \t\r\v\f"
	errUnbalanced = protocolError("unbalanced quotes in request")
)

func isSpace(b byte) bool { return strings.IndexByte(spaces, b) >= 0 }

// splitLine appends the words of an inline request, which may be quoted as in redis-cli.
func splitLine(words []string, line []byte) ([]string, error) {
	for line = bytes.TrimLeft(line, spaces); len(line) > 0; line = bytes.TrimLeft(line, spaces) {
		end := bytes.IndexAny(line, spaces+`"'`)
		if end < 0 {
			end = len(line)
		}
		word := string(line[:end])
		if line = line[end:]; len(line) > 0 && !isSpace(line[0]) {
			quoted, rest, closed := unquote(line)
			if !closed || len(rest) > 0 && !isSpace(rest[0]) {
				return nil, errUnbalanced
			}
			word, line = word+string(quoted), rest
		}
		words = append(words, word)
	}
	return words, nil
}

// unquote reads from an opening quote to the closing one. Within single quotes, only the quote itself can be escaped.
func unquote(line []byte) (text, rest []byte, closed bool) {
	quote := line[0]
	for rest = line[1:]; len(rest) > 0; {
		b, size := rest[0], 1
		switch {
		case b == quote:
			return text, rest[1:], true
		case b == '\\' && len(rest) > 1 && (quote == '"' || rest[1] == quote):
			b, size = unescape(rest)
		}
		text, rest = append(text, b), rest[size:]
	}
	return nil, nil, false
}

func unescape(escape []byte) (b byte, size int) {
	if escape[1] == 'x' && len(escape) >= 4 {
		if decoded, err := hex.DecodeString(string(escape[2:4])); err == nil {
			return decoded[0], 4
		}
	}
	if i := strings.IndexByte("nrtba", escape[1]); i >= 0 {
		return "\n\r\t\b\a"[i], 2
	}
	return escape[1], 2
}
