// Package jsondoc reads JSON and JSON5, edits it by path, and writes it as JSON. Unlike
// encoding/json it keeps the spelling of numbers and strings, the order of keys, and repeated keys.
//
//	json_set('{b: 1.50, a: 0x10}', '$.c[0]', 'x') -- {"b":1.50,"a":16,"c":["x"]}
//
// All work is done on JSONB, SQLite's binary form of JSON, so text is converted first and a blob is used
// where it lies. An element of JSONB is a header and a payload. The low half of the header's first byte is the
// element's kind, and the high half is the payload's size, or says how many more bytes hold that. The payload of
// a number or a string is its text, without quotes. That of an array is its elements, and that of an object
// is a label and a value for each member:
//
//	{"a":[1,true]}    6c  17 'a'  3b  13 '1'  01
//
// A blob may hold anything, and is checked only as far as it is read: a path skips over the elements that
// it does not enter. No size is trusted beyond the end of the element around it, and nothing is allocated
// by a size that a header claims.
//
// This package is internal to Sett and may change.
package jsondoc

import (
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/settdb/sett/internal/value"
)

const maxDepth = 1000

var (
	errMalformed = errors.New("malformed JSON")
	errTooDeep   = fmt.Errorf("malformed JSON: nested too deep: the limit is %d levels", maxDepth)
	errBlob      = errors.New("JSON cannot hold BLOB values")
)

type kind uint8

// The kinds have the numbers that JSONB gives them. Those that end in 5 are spelled as only JSON5 allows.
const (
	kindNull kind = iota
	kindTrue
	kindFalse
	kindInteger
	kindInteger5 // hexadecimal
	kindReal
	kindReal5       // with no digit on one side of its point
	kindText        // which needs no escapes
	kindTextEscaped // which has those of JSON
	kindText5
	kindTextRaw // which has no escapes, but may need them
	kindArray
	kindObject
)

func (k kind) isText() bool { return kindText <= k && k <= kindTextRaw }

// An Element is a JSON value as JSONB. Its kind is known and its header gives its true size, but its
// payload may be malformed. The empty Element stands for none.
type Element string

// Null is JSON's null.
const Null Element = "\x00"

// largestInlineSize is the largest payload whose size fits into the header's first byte.
const largestInlineSize = 11

// headerWidth returns the length of a header, from its first byte.
func headerWidth(first byte) int {
	if code := first >> 4; code > largestInlineSize {
		return 1 + 1<<(code-largestInlineSize-1)
	}
	return 1
}

// leastWidth returns the length of the shortest header for a payload.
func leastWidth(size int) int {
	switch {
	case size <= largestInlineSize:
		return 1
	case size < 1<<8:
		return 2
	case size < 1<<16:
		return 3
	}
	return 5
}

// sizeCodes gives the high half of the first byte, for each width that a longer header can have.
var sizeCodes = [...]byte{2: 0xc0, 3: 0xd0, 5: 0xe0, 9: 0xf0}

func appendHeader(dst []byte, k kind, size, width int) []byte {
	if width == 1 {
		return append(dst, byte(size<<4)|byte(k))
	}
	dst = append(dst, sizeCodes[width]|byte(k))
	for shift := 8 * (width - 2); shift >= 0; shift -= 8 {
		dst = append(dst, byte(uint64(size)>>shift))
	}
	return dst
}

func header(k kind, size, width int) string { return string(appendHeader(nil, k, size, width)) }

func newElement(k kind, payload string) Element {
	return Element(header(k, len(payload), leastWidth(len(payload))) + payload)
}

// first returns the element that data starts with, or none if that is cut short or of no known kind.
func first(data string) Element {
	if data == "" || kind(data[0]&0x0f) > kindObject {
		return ""
	}
	width, size := headerWidth(data[0]), uint64(data[0]>>4)
	if width > len(data) {
		return ""
	}
	if width > 1 {
		size = 0
		for i := 1; i < width; i++ {
			size = size<<8 | uint64(data[i])
		}
	}
	if size > uint64(len(data)-width) {
		return ""
	}
	return Element(data[:width+int(size)])
}

func (e Element) kind() kind { return kind(e[0] & 0x0f) }

func (e Element) width() int { return headerWidth(e[0]) }

func (e Element) payload() string { return string(e[e.width():]) }

func (e Element) isContainer() bool { return e.kind() >= kindArray }

// A child is an element of an array, or a member of an object.
type child struct {
	label, value Element // in an array there is no label
	offset       int     // of its first byte, from that of its container
}

func (c child) end() int { return c.offset + len(c.label) + len(c.value) }

// childAt returns the child of a container that starts at an offset.
func (e Element) childAt(offset int) (child, error) {
	c := child{offset: offset}
	if e.kind() == kindObject {
		if c.label = first(string(e[offset:])); c.label == "" || !c.label.kind().isText() {
			return c, errMalformed
		}
	}
	if c.value = first(string(e[c.end():])); c.value == "" {
		return c, errMalformed
	}
	return c, nil
}

// children yields those of a container. An error is the last thing that it yields.
func (e Element) children() iter.Seq2[child, error] {
	return func(yield func(child, error) bool) {
		for offset := e.width(); offset < len(e); {
			c, err := e.childAt(offset)
			if !yield(c, err) || err != nil {
				return
			}
			offset = c.end()
		}
	}
}

// Binary returns v as it is, and true, if it is a blob that looks like JSONB.
func Binary(v value.Value) (Element, bool) {
	if v.Kind() != value.KindBlob {
		return "", false
	}
	e := first(v.Text())
	if e == "" || len(e) != v.Len() || e.kind() <= kindFalse && e.payload() != "" {
		return "", false
	}
	// A blob may also hold JSON text, and a short one can have the right size by chance: {"a":12} starts
	// with the header of an array of seven bytes. So these are checked throughout.
	if mayBeText := e[0] == '{' || e[0] == '[' || isDigit(e[0]); mayBeText && e.Fault() > 0 {
		return "", false
	}
	return e, true
}

// Document returns the JSON that v holds, as JSONB or as text.
func Document(v value.Value) (Element, error) {
	if e, ok := Binary(v); ok {
		return e, nil
	}
	return Parse(v.Text())
}

// FromValue returns the JSON for an SQL value.
func FromValue(v value.Value) (Element, error) {
	switch {
	case v.IsJSON():
		return Parse(v.Text())
	case v.Kind() == value.KindInt:
		return newElement(kindInteger, v.Text()), nil
	case v.Kind() == value.KindReal:
		return newElement(kindReal, strings.Replace(v.Text(), "Inf", infinity, 1)), nil
	case v.Kind() == value.KindText:
		return newElement(kindTextRaw, v.Text()), nil
	case v.IsNull():
		return Null, nil
	}
	if e, ok := Binary(v); ok {
		return e, nil
	}
	return "", errBlob
}

// Type returns the name that json_type() gives.
func (e Element) Type() string {
	return [...]string{
		"null", "true", "false", "integer", "integer", "real", "real", "text", "text", "text", "text", "array", "object",
	}[e.kind()]
}

// ArrayLength returns the number of elements, or 0 if e is not an array.
func (e Element) ArrayLength() (length int, _ error) {
	if e.kind() != kindArray {
		return 0, nil
	}
	for _, err := range e.children() {
		if err != nil {
			return 0, err
		}
		length++
	}
	return length, nil
}

// A Form gives JSON as an SQL value. It is [Element.JSON] or [Element.JSONB].
type Form func(Element) (value.Value, error)

// JSONB returns e as a blob.
func (e Element) JSONB() (value.Value, error) { return value.Blob(string(e)), nil }

// Value returns e as an SQL value, which for an array or an object is of the given form.
func (e Element) Value(form Form) (value.Value, error) {
	switch k := e.kind(); {
	case e.isContainer():
		return form(e)
	case k.isText():
		return value.Text(e.spelling().decoded()), nil
	case e.atomFault() > 0:
		return value.Null, errMalformed
	case k == kindNull:
		return value.Null, nil
	case k <= kindFalse:
		return value.Bool(k == kindTrue), nil
	}
	v, _ := value.ParseNumber(e.standardNumber())
	return v, nil
}
