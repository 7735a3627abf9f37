// Package jsondoc reads JSON and JSON5 into a tree, edits it by path, and writes it
// as JSON. Unlike encoding/json it keeps the spelling of numbers and strings, the
// order of keys, and repeated keys.
//
//	json_set('{b: 1.50, a: 0x10}', '$.c[0]', 'x') -- {"b":1.50,"a":16,"c":["x"]}
//
// This package is internal to Sett and may change.
package jsondoc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

const (
	maxDepth = 1000
	// maxElements bounds a document's tree, which takes 80 bytes for each.
	maxElements = 10_000_000
)

var (
	errMalformed = errors.New("malformed JSON")
	errTooDeep   = fmt.Errorf("malformed JSON: nested too deep: the limit is %d levels", maxDepth)
	errTooMany   = fmt.Errorf("JSON document too large: the limit is %d elements", maxElements)

	// ErrBlob refuses a blob as a JSON value.
	ErrBlob = errors.New("JSON cannot hold BLOB values")
)

type kind uint8

const (
	kindNull kind = iota
	kindTrue
	kindFalse
	kindInteger
	kindReal
	kindText
	kindArray
	kindObject
)

// A Node is a JSON value. The zero Node is null.
type Node struct {
	kind     kind
	spelling spelling // of a number or a string
	label    spelling // of a member of an object
	children []Node
}

// FromValue returns the JSON for an SQL value.
func FromValue(v value.Value) (Node, error) {
	switch {
	case v.IsJSON():
		return Parse(v.Text())
	case v.Kind() == value.KindInt:
		return Node{kind: kindInteger, spelling: spelling{text: v.Text()}}, nil
	case v.Kind() == value.KindReal:
		return Node{kind: kindReal, spelling: spelling{text: strings.Replace(v.Text(), "Inf", infinity, 1)}}, nil
	case v.Kind() == value.KindText:
		return Node{kind: kindText, spelling: spelling{text: v.Text()}}, nil
	case v.Kind() == value.KindBlob:
		return Node{}, ErrBlob
	}
	return Node{}, nil
}

// Array returns an array of the elements.
func Array(elements []Node) Node { return Node{kind: kindArray, children: elements} }

// Type returns the name that json_type() gives.
func (n *Node) Type() string {
	return [...]string{"null", "true", "false", "integer", "real", "text", "array", "object"}[n.kind]
}

// ArrayLength returns the number of elements, or 0 if n is not an array.
func (n *Node) ArrayLength() int {
	if n.kind != kindArray {
		return 0
	}
	return len(n.children)
}

func (n *Node) isContainer() bool { return n.kind >= kindArray }

// Value returns n as an SQL value. An array or an object is JSON text.
func (n *Node) Value() (value.Value, error) {
	if n.isContainer() {
		return n.JSON()
	}
	return n.atom(), nil
}

// atom returns n as an SQL value, or NULL for an array or an object.
func (n *Node) atom() value.Value {
	switch n.kind {
	case kindTrue, kindFalse:
		return value.Bool(n.kind == kindTrue)
	case kindInteger, kindReal:
		v, _ := value.ParseNumber(standardNumber(n.spelling.text))
		return v
	case kindText:
		return value.Text(n.spelling.decoded())
	}
	return value.Null
}

// standardNumber rewrites a number of JSON5 as one of JSON.
func standardNumber(text string) string {
	unsigned := strings.TrimPrefix(text, "-")
	sign := text[:len(text)-len(unsigned)]
	if isHex(unsigned) {
		n, err := strconv.ParseUint(unsigned[2:], 16, 64)
		if err != nil {
			return sign + "9.0e999"
		}
		return sign + strconv.FormatUint(n, 10)
	}
	whole, rest, hasPoint := strings.Cut(unsigned, ".")
	switch fraction, _ := chars.CutDigits(rest); {
	case hasPoint && whole == "":
		return sign + "0" + unsigned
	case hasPoint && fraction == "":
		return sign + whole + ".0" + rest
	}
	return text
}

func isHex(unsigned string) bool {
	return strings.HasPrefix(unsigned, "0x") || strings.HasPrefix(unsigned, "0X")
}

// JSON returns n as JSON text without white space.
func (n *Node) JSON() (value.Value, error) {
	var w writer
	w.write(n, 0)
	return w.Result(value.JSON)
}

// Pretty returns n as text with a line for each element.
func (n *Node) Pretty(indent string) (value.Value, error) {
	w := writer{newline: "\n", indent: indent, space: " "}
	w.write(n, 0)
	return w.Result(value.Text)
}

type writer struct {
	chars.Builder
	newline, indent, space string
}

func (w *writer) write(n *Node, depth int) {
	switch n.kind {
	case kindInteger, kindReal:
		w.Add(standardNumber(n.spelling.text))
	case kindText:
		n.spelling.write(&w.Builder)
	case kindArray:
		w.container(n, "[", "]", depth)
	case kindObject:
		w.container(n, "{", "}", depth)
	default:
		w.Add(n.Type())
	}
}

func (w *writer) container(n *Node, opening, closing string, depth int) {
	if depth >= maxDepth {
		w.Fail(errTooDeep)
	}
	w.Add(opening)
	for i := 0; i < len(n.children) && !w.Failed(); i++ {
		if i > 0 {
			w.Add(",")
		}
		w.startLine(depth + 1)
		if n.kind == kindObject {
			n.children[i].label.write(&w.Builder)
			w.Add(":", w.space)
		}
		w.write(&n.children[i], depth+1)
	}
	if len(n.children) > 0 {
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
