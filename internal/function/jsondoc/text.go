package jsondoc

import (
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// JSON returns e as JSON text without white space.
func (e Element) JSON() (value.Value, error) {
	var b chars.Builder
	e.Write(&b)
	return b.Result(value.JSON)
}

// Write appends e as JSON text without white space.
func (e Element) Write(b *chars.Builder) { (&writer{Builder: b}).write(e, 0) }

// Pretty returns e as text with a line for each element.
func (e Element) Pretty(indent string) (value.Value, error) {
	w := writer{Builder: new(chars.Builder), newline: "\n", indent: indent, space: " "}
	w.write(e, 0)
	return w.Result(value.Text)
}

type writer struct {
	*chars.Builder
	newline, indent, space string
}

func (w *writer) write(e Element, depth int) {
	switch k := e.kind(); {
	case k == kindArray:
		w.container(e, "[", "]", depth)
	case k == kindObject:
		w.container(e, "{", "}", depth)
	case k == kindTextRaw || k == kindText5: // which a path can make with any escapes, as a label
		e.spelling().write(w.Builder)
	case e.atomFault() > 0:
		w.Fail(errMalformed)
	case k.isText():
		w.Add(`"`, e.payload(), `"`)
	case k <= kindFalse:
		w.Add(e.Type())
	default:
		w.Add(e.standardNumber())
	}
}

func (w *writer) container(e Element, opening, closing string, depth int) {
	if depth >= maxDepth {
		w.Fail(errTooDeep)
	}
	w.Add(opening)
	for c, err := range e.children() {
		if err != nil {
			w.Fail(err)
		}
		if w.Failed() {
			return
		}
		if c.offset > e.width() {
			w.Add(",")
		}
		if w.startLine(depth + 1); c.label != "" {
			w.write(c.label, depth)
			w.Add(":", w.space)
		}
		w.write(c.value, depth+1)
	}
	if e.payload() != "" {
		w.startLine(depth)
	}
	w.Add(closing)
}

func (w *writer) startLine(depth int) {
	if w.newline != "" {
		w.Add(w.newline)
		w.Repeat(w.indent, depth)
	}
}

// standardNumber returns a well-formed number as JSON spells it.
func (e Element) standardNumber() string {
	text := e.payload()
	unsigned := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(unsigned)]
	switch e.kind() {
	case kindInteger5:
		n, err := strconv.ParseUint(unsigned[len("0x"):], 16, 64)
		if err != nil {
			return sign + "9.0e999"
		}
		return sign + strconv.FormatUint(n, 10)
	case kindReal5:
		whole, rest, hasPoint := strings.Cut(unsigned, ".")
		if fraction, _ := chars.CutDigits(rest); hasPoint && whole == "" {
			return sign + "0" + unsigned
		} else if hasPoint && fraction == "" {
			return sign + whole + ".0" + rest
		}
	}
	return text
}
