package jsondoc

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

var (
	errBadPath     = errors.New("bad JSON path")
	errPathTooDeep = fmt.Errorf("JSON path too deep: the limit is %d levels", maxDepth)
	errNotElement  = errors.New("not an array element")
)

func pathError(err error, path string) error {
	if err == nil || errors.Is(err, errMalformed) {
		return err
	}
	const longestShown = 200
	if len(path) > longestShown {
		path = strings.ToValidUTF8(path[:longestShown], "") + "..."
	}
	return fmt.Errorf("%w: %s", err, value.Text(path).SQL())
}

// ArrowPath returns the path for the right operand of -> or ->>, which may be
// just an index or a label.
func ArrowPath(v value.Value) string {
	s := chars.BeforeZero(v.Text())
	switch {
	case strings.HasPrefix(s, "$"):
		return s
	case v.Kind() == value.KindInt && v.Int() < 0:
		return "$[#" + s + "]"
	case v.Kind() == value.KindInt:
		return "$[" + s + "]"
	case s == "":
		return "$."
	case len(s) > 2 && s[0] == '[' && s[len(s)-1] == ']':
		return "$" + s
	}
	return `$."` + s + `"`
}

// A step is the first part of a path, taken from some element.
type step struct {
	child // that it leads to. Its value is empty if there is none.
	// vacant says that there is none, but that one could be added at the container's end.
	vacant bool
	name   spelling // of a member
	rest   string
}

// step takes .label, ."label", [n], [#] or [#-n]. As in SQLite, a fault in a path
// goes unnoticed unless the steps before it find something.
func (e Element) step(path string) (step, error) {
	switch {
	case path[0] == '.':
		return e.stepToMember(path[1:])
	case path[0] != '[':
		return step{}, errBadPath
	case e.kind() != kindArray:
		return step{}, nil
	}
	digits, rest := "0", path[1:]
	rest, fromEnd := strings.CutPrefix(rest, "#")
	if !fromEnd {
		digits, rest = chars.CutDigits(rest)
	} else if after, ok := strings.CutPrefix(rest, "-"); ok {
		digits, rest = chars.CutDigits(after)
	}
	index, _ := strconv.Atoi(digits) // clamped if out of range
	if fromEnd {
		length, err := e.ArrayLength()
		if index = length - index; err != nil || index < 0 {
			return step{}, err
		}
	}
	rest, closed := strings.CutPrefix(rest, "]")
	if digits == "" || !closed {
		return step{}, errBadPath
	}
	for c, err := range e.children() {
		if index == 0 || err != nil {
			return step{child: c, rest: rest}, err
		}
		index--
	}
	return step{vacant: index == 0, rest: rest}, nil
}

func (e Element) stepToMember(path string) (s step, err error) {
	if s.name, s.rest, err = cutLabel(path); err != nil || e.kind() != kindObject {
		return s, err
	}
	for c, err := range e.children() {
		if err != nil || c.label.spelling().equals(s.name) {
			s.child = c
			return s, err
		}
	}
	s.vacant = true
	return s, nil
}

func cutLabel(path string) (label spelling, rest string, err error) {
	if !strings.HasPrefix(path, `"`) {
		end := strings.IndexAny(path, ".[")
		if end < 0 {
			end = len(path)
		}
		if end == 0 {
			err = errBadPath
		}
		return spelling{text: path[:end]}, path[end:], err
	}
	for i := 1; i < len(path); i++ {
		switch path[i] {
		case '\\':
			i++
		case '"':
			return spell(path[1:i]), path[i+1:], nil
		}
	}
	return spelling{}, "", errBadPath
}

// Find returns the element at a path, or none.
func (e Element) Find(path string) (Element, error) {
	s, err := e.follow(path, func(Element, step) {})
	if err != nil {
		return "", pathError(err, path)
	}
	return s.value, nil
}

// follow takes the steps of a path until one finds nothing, and returns the last.
// It shows each step with the element that it was taken from.
func (e Element) follow(path string, visit func(parent Element, s step)) (s step, err error) {
	rest, ok := strings.CutPrefix(chars.BeforeZero(path), "$")
	if !ok {
		return s, errBadPath
	}
	s.value, s.rest = e, rest
	for depth := 1; s.value != "" && s.rest != ""; depth++ {
		parent := s.value
		if s, err = parent.step(s.rest); err != nil {
			return s, err
		}
		if s.value != "" && depth >= maxDepth {
			return s, errPathTooDeep
		}
		visit(parent, s)
	}
	return s, nil
}
