package jsondoc

import (
	"errors"
	"fmt"
	"slices"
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
	if err == nil {
		return nil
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

// nowhere is the index of a step that neither finds a child nor could add one.
const nowhere = -1

// A step is the first part of a path, taken from some node.
type step struct {
	index int // of a child, or just past the last one, or nowhere
	label spelling
	rest  string
}

// step takes .label, ."label", [n], [#] or [#-n]. As in SQLite, a fault in a path
// goes unnoticed unless the steps before it find something.
func (n *Node) step(path string) (step, error) {
	switch {
	case path[0] == '.':
		return n.stepToMember(path[1:])
	case path[0] != '[':
		return step{}, errBadPath
	case n.kind != kindArray:
		return step{index: nowhere}, nil
	}
	digits, rest := "0", path[1:]
	rest, fromEnd := strings.CutPrefix(rest, "#")
	if !fromEnd {
		digits, rest = chars.CutDigits(rest)
	} else if after, ok := strings.CutPrefix(rest, "-"); ok {
		digits, rest = chars.CutDigits(after)
	}
	index, _ := strconv.Atoi(digits) // clamped if out of range
	rest, closed := strings.CutPrefix(rest, "]")
	switch beyond := index > len(n.children); {
	case beyond && (closed || fromEnd):
		index = nowhere
	case digits == "" || !closed:
		return step{}, errBadPath
	case fromEnd:
		index = len(n.children) - index
	}
	return step{index: index, rest: rest}, nil
}

func (n *Node) stepToMember(path string) (s step, err error) {
	if s.label, s.rest, err = cutLabel(path); n.kind != kindObject {
		s.index = nowhere
	} else {
		s.index = n.member(s.label)
	}
	return s, err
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

// member returns the index of the first member with a label, or the number of members.
func (n *Node) member(label spelling) int {
	for i := range n.children {
		if n.children[i].label.equals(label) {
			return i
		}
	}
	return len(n.children)
}

// Find returns the node at a path, or nil.
func (n *Node) Find(path string) (*Node, error) { return n.follow(path, func(*Node, step) {}) }

// follow is Find, and shows each step that it takes from a parent.
func (n *Node) follow(path string, visit func(parent *Node, s step)) (*Node, error) {
	rest, ok := strings.CutPrefix(chars.BeforeZero(path), "$")
	if !ok {
		return nil, pathError(errBadPath, path)
	}
	for rest != "" {
		s, err := n.step(rest)
		if err != nil || s.index == nowhere || s.index == len(n.children) {
			return nil, pathError(err, path)
		}
		visit(n, s)
		n, rest = &n.children[s.index], s.rest
	}
	return n, nil
}

// An Edit is a way to change the place that a path names.
type Edit uint8

// The edits.
const (
	Remove      Edit = iota // what is there
	Replace                 // what is there
	Insert                  // if nothing is there
	Set                     // in either case
	ArrayInsert             // before the element that is there
)

// Edit changes n at a path. The edits that add a node also add missing parents.
// Remove leaves the root alone.
func (n *Node) Edit(how Edit, path string, replacement Node) error {
	rest, ok := strings.CutPrefix(chars.BeforeZero(path), "$")
	switch {
	case !ok:
		return pathError(errBadPath, path)
	case rest != "":
		_, err := n.edit(how, rest, replacement, 1)
		return pathError(err, path)
	case how == Replace || how == Set:
		n.become(replacement)
	}
	return nil
}

// become gives n another value under the same label.
func (n *Node) become(other Node) {
	other.label = n.label
	*n = other
}

// edit reports whether the path led anywhere.
func (n *Node) edit(how Edit, path string, replacement Node, depth int) (bool, error) {
	s, err := n.step(path)
	missing := s.index == len(n.children)
	switch {
	case err != nil || s.index == nowhere || missing && how < Insert:
		return false, err
	case how == ArrayInsert && n.kind == kindObject && (missing || s.rest == "") && !strings.HasSuffix(s.rest, "]"):
		return false, errNotElement
	case depth >= maxDepth && (!missing || s.rest != ""):
		return false, errPathTooDeep
	case missing:
		return n.add(how, s, replacement, depth)
	case s.rest != "":
		return n.children[s.index].edit(how, s.rest, replacement, depth+1)
	case how == Remove:
		n.children = slices.Delete(n.children, s.index, s.index+1)
	case how == ArrayInsert:
		n.children = slices.Insert(n.children, s.index, replacement)
	case how != Insert:
		n.children[s.index].become(replacement)
	}
	return true, nil
}

// add appends a child, inside as many new containers as the rest of the path calls for.
func (n *Node) add(how Edit, s step, child Node, depth int) (bool, error) {
	if s.rest != "" {
		parent := Node{kind: kindArray}
		if s.rest[0] == '.' {
			parent.kind = kindObject
		}
		if found, err := parent.edit(how, s.rest, child, depth+1); !found {
			return false, err
		}
		child = parent
	}
	child.label = s.label
	n.children = append(n.children, child)
	return true, nil
}

// Patch applies a merge patch, as RFC 7396 defines it.
func (n *Node) Patch(patch Node) {
	if patch.kind != kindObject {
		n.become(patch)
		return
	}
	if n.kind != kindObject {
		n.become(Node{kind: kindObject})
	}
	for _, change := range patch.children {
		i := n.member(change.label)
		if i == len(n.children) {
			n.children = append(n.children, Node{label: change.label})
		}
		if change.kind == kindNull {
			n.children = slices.Delete(n.children, i, i+1)
		} else {
			n.children[i].Patch(change)
		}
	}
}
