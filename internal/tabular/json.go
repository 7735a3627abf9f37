package tabular

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"
)

// A jsonReader makes a row of each object, and a column of each key that any of them has.
type jsonReader struct {
	decoder *json.Decoder
	lines   *lineCounter
	inArray bool
	names   []string
	places  map[string]int // of the keys, as they are written
	cells   []Cell
	raw     json.RawMessage
}

func newJSONReader(text *bufio.Reader, opts Options) (*jsonReader, error) {
	lines := &lineCounter{r: text, line: 1}
	for opts.Skip != nil && lines.line <= *opts.Skip {
		if _, err := text.ReadSlice('\n'); err == nil {
			lines.line++
		} else if errors.Is(err, io.EOF) {
			break
		} else if !errors.Is(err, bufio.ErrBufferFull) {
			return nil, readError(lines.line, err)
		}
	}
	return &jsonReader{decoder: json.NewDecoder(lines), lines: lines, places: map[string]int{}}, nil
}

func (r *jsonReader) Header() Header { return Header{Names: r.names, Keyed: true} }

func (r *jsonReader) Next() (Row, error) {
	for {
		token, err := r.decoder.Token()
		switch {
		case errors.Is(err, io.EOF) && !r.inArray:
			return Row{}, io.EOF
		case err != nil:
			return Row{}, r.fault(err)
		case token == json.Delim('{'):
			return r.object()
		case token == json.Delim('[') && !r.inArray || token == json.Delim(']'):
			r.inArray = !r.inArray
		default:
			return Row{}, Errorf(r.line(), `a row must be an object, such as {"id": 1}`)
		}
	}
}

func (r *jsonReader) object() (Row, error) {
	line := r.line()
	r.cells = append(r.cells[:0], make([]Cell, len(r.names))...)
	for {
		token, err := r.decoder.Token()
		if err != nil {
			return Row{}, r.fault(err)
		}
		key, isKey := token.(string)
		if !isKey { // the closing brace
			return Row{Line: line, Cells: r.cells}, nil
		}
		at := r.place(key)
		switch {
		case at == maxColumns:
			return Row{}, Errorf(r.line(), "%w", errColumns)
		case r.cells[at].Kind != Absent:
			return Row{}, Errorf(r.line(), "the object has the key %q twice", key)
		}
		if r.cells[at], err = r.cell(); err != nil {
			return Row{}, r.fault(err)
		}
	}
}

// place finds a key's column, or adds one.
func (r *jsonReader) place(key string) int {
	at, known := r.places[key]
	if !known {
		at = len(r.names)
		r.places[key] = at
		r.names, r.cells = append(r.names, strings.TrimSpace(key)), append(r.cells, Cell{})
	}
	return at
}

func (r *jsonReader) cell() (cell Cell, err error) {
	if err := r.decoder.Decode(&r.raw); err != nil {
		return cell, err
	}
	switch r.raw[0] {
	case 'n':
		return Cell{Kind: Null}, nil
	case 't':
		return Cell{Number, "1"}, nil
	case 'f':
		return Cell{Number, "0"}, nil
	case '"':
		cell.Kind = String
		err = json.Unmarshal(r.raw, &cell.Text)
		return cell, err
	case '[', '{':
		var compact bytes.Buffer
		err = json.Compact(&compact, r.raw)
		return Cell{String, compact.String()}, err
	}
	return Cell{Number, string(r.raw)}, nil
}

func (r *jsonReader) line() int { return r.lines.advance(r.decoder.InputOffset()) }

func (r *jsonReader) fault(err error) error {
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed {
		return Errorf(r.line(), "malformed JSON: %w", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(r.line(), "malformed JSON: the file ends inside an object or array")
	}
	if errors.Is(err, errRowSize) {
		return readError(r.line(), err)
	}
	return readError(r.lines.advance(r.lines.offset+int64(r.lines.ahead.Len())), err)
}

// A lineCounter turns a decoder's offsets into lines. It holds what has been read beyond the latest.
type lineCounter struct {
	r      io.Reader
	line   int
	offset int64
	ahead  bytes.Buffer
}

func (c *lineCounter) Read(p []byte) (int, error) {
	if c.ahead.Len() > maxRowSize {
		return 0, errRowSize
	}
	n, err := c.r.Read(p)
	c.ahead.Write(p[:n])
	return n, err
}

func (c *lineCounter) advance(offset int64) (line int) {
	c.line += bytes.Count(c.ahead.Next(int(offset-c.offset)), []byte("\n"))
	c.offset = offset
	return c.line
}
