package jsondoc

import (
	"fmt"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// Columns returns the names of the columns of a [Walk].
func Columns() []string {
	return []string{"key", "value", "type", "atom", "id", "parent", "fullkey", "path"}
}

// A place is an element with its position in a document.
type place struct {
	element     Element
	key, parent value.Value
	// Offsets in the document, which are the ids of its elements:
	id, offset int // with and without a member's label
}

// inside returns the place of a child, without its key.
func (p place) inside(c child) place {
	id := p.offset + c.offset
	return place{element: c.value, id: id, offset: id + len(c.label)}
}

// A level is a container whose children are being visited.
type level struct {
	place
	index, next int // of the child to come: its number, and its offset in the container
	keySize     int // of the container's full key
}

func (p place) enter(keySize int) level {
	return level{place: p, next: p.element.width(), keySize: keySize}
}

// A Walk gives the rows of json_each or json_tree one at a time. Together they
// can be a thousand times the size of the document.
type Walk struct {
	recursive bool
	form      Form
	root      *place // if its row is still to come
	rootPath  string
	open      []level
	fullKey   []byte // of the latest row
}

// Walk visits each child of the element at a path, or that element if it is not a
// container. If recursive, it visits that element and all within it.
func (e Element) Walk(path string, recursive bool, form Form) (*Walk, error) {
	path = chars.BeforeZero(path)
	root, unread, lastStep := place{element: e}, len(path)-1, 1
	found, err := e.follow(path, func(parent Element, s step) {
		// SQLite tells the last step from the others only if it leads to a first child.
		if lastStep = 1; s.offset == parent.width() {
			lastStep = len(path) - unread
		}
		root, unread = root.inside(s.child), len(s.rest)
	})
	if found.value == "" || err != nil {
		return &Walk{}, pathError(err, path)
	}
	w := &Walk{recursive: recursive, form: form, root: &root, rootPath: path, fullKey: []byte(path)}
	if recursive {
		root.key, w.rootPath = keyOfStep(path[lastStep:]), path[:lastStep]
	} else if root.element.isContainer() {
		w.root, w.open = nil, []level{root.enter(len(path))}
	}
	return w, nil
}

// Next returns the next row, or nil after the last.
func (w *Walk) Next() ([]value.Value, error) {
	if root := w.root; root != nil {
		w.root = nil
		return w.visit(*root, w.rootPath)
	}
	for ; len(w.open) > 0; w.open = w.open[:len(w.open)-1] {
		parent := &w.open[len(w.open)-1]
		if parent.next == len(parent.element) {
			continue
		}
		c, err := parent.element.childAt(parent.next)
		if err != nil {
			return nil, err
		}
		p := parent.inside(c)
		if w.fullKey = w.fullKey[:parent.keySize]; c.label != "" {
			p.key, w.fullKey = value.Text(c.label.spelling().decoded()), append(w.fullKey, labelStep(c.label.payload())...)
		} else {
			p.key, w.fullKey = value.Int(int64(parent.index)), fmt.Appendf(w.fullKey, "[%d]", parent.index)
		}
		if parent.index, parent.next = parent.index+1, c.end(); w.recursive {
			p.parent = value.Int(int64(parent.id))
		}
		return w.visit(p, string(w.fullKey[:parent.keySize]))
	}
	return nil, nil
}

func (w *Walk) visit(p place, path string) ([]value.Value, error) {
	v, err := p.element.Value(w.form)
	if err != nil {
		return nil, err
	}
	atom := value.Null
	switch {
	case !p.element.isContainer():
		atom = v
	case len(w.open) >= maxDepth:
		return nil, errTooDeep
	case w.recursive:
		w.open = append(w.open, p.enter(len(w.fullKey)))
	}
	return []value.Value{
		p.key, v, value.Text(p.element.Type()), atom,
		value.Int(int64(p.id)), p.parent, value.Text(string(w.fullKey)), value.Text(path),
	}, nil
}

func keyOfStep(step string) value.Value {
	switch {
	case step == "":
		return value.Null
	case step[0] == '[':
		return value.Int(value.Text(step[1:]).Int())
	case step[1] == '"':
		return value.Text(step[2 : len(step)-1])
	}
	return value.Text(step[1:])
}

func labelStep(label string) string {
	needsQuotes := func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) }
	if label == "" || isDigit(label[0]) || strings.ContainsFunc(label, needsQuotes) {
		return `."` + label + `"`
	}
	return "." + label
}
