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

// A place is a node with its position in a document.
type place struct {
	node        *Node
	key, parent value.Value
	// Offsets in SQLite's binary form of the document, which are its ids:
	id, offset int // with and without a member's label
}

// A level is a container whose children are being visited.
type level struct {
	place
	next, nextID int // of the child to come
	keySize      int // of the container's full key
}

// A Walk gives the rows of json_each or json_tree one at a time. Together they
// can be a thousand times the size of the document.
type Walk struct {
	recursive bool
	root      *place // if its row is still to come
	rootPath  string
	open      []level
	fullKey   []byte // of the latest row
}

// Walk visits each child of the node at a path, or that node if it is not a
// container. If recursive, it visits that node and all within it.
func (n *Node) Walk(path string, recursive bool) (*Walk, error) {
	path = chars.BeforeZero(path)
	root, unread, lastStep := place{node: n}, len(path)-1, 1
	found, err := n.follow(path, func(_ *Node, s step) {
		// SQLite tells the last step from the others only if it leads to a first child.
		if lastStep = 1; s.index == 0 {
			lastStep = len(path) - unread
		}
		parent := root.enter(0)
		for range s.index + 1 {
			root = parent.nextChild()
		}
		unread = len(s.rest)
	})
	if found == nil {
		return &Walk{}, err
	}
	root.key, root.parent = value.Null, value.Null
	w := &Walk{recursive: recursive, root: &root, rootPath: path, fullKey: []byte(path)}
	if recursive {
		root.key, w.rootPath = keyOfStep(path[lastStep:]), path[:lastStep]
	} else if found.isContainer() {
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
		if parent.next == len(parent.node.children) {
			continue
		}
		child := parent.nextChild()
		if w.fullKey = w.fullKey[:parent.keySize]; parent.node.kind == kindObject {
			w.fullKey = append(w.fullKey, labelStep(child.node.label.text)...)
		} else {
			w.fullKey = fmt.Appendf(w.fullKey, "[%d]", parent.next-1)
		}
		return w.visit(child, string(w.fullKey[:parent.keySize]))
	}
	return nil, nil
}

func (w *Walk) visit(p place, path string) ([]value.Value, error) {
	if !w.recursive {
		p.parent = value.Null
	} else if p.node.isContainer() {
		w.open = append(w.open, p.enter(len(w.fullKey)))
	}
	v, err := p.node.Value()
	if err != nil {
		return nil, err
	}
	return []value.Value{
		p.key, v, value.Text(p.node.Type()), p.node.atom(),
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

func (p place) enter(keySize int) level {
	return level{place: p, nextID: p.offset + headerSize(p.node.payloadSize()), keySize: keySize}
}

func (l *level) nextChild() place {
	child := place{
		node: &l.node.children[l.next], key: value.Int(int64(l.next)), parent: value.Int(int64(l.id)),
		id: l.nextID, offset: l.nextID,
	}
	if label := child.node.label; l.node.kind == kindObject {
		child.key = value.Text(label.decoded())
		child.offset += binarySize(len(label.text))
	}
	l.next, l.nextID = l.next+1, child.offset+binarySize(child.node.payloadSize())
	return child
}

func labelStep(label string) string {
	needsQuotes := func(r rune) bool { return r > 'z' || !isAlphanumeric(byte(r)) }
	if label == "" || isDigit(label[0]) || strings.ContainsFunc(label, needsQuotes) {
		return `."` + label + `"`
	}
	return "." + label
}

func (n *Node) payloadSize() int {
	size := len(n.spelling.text)
	for i := range n.children {
		size += binarySize(n.children[i].payloadSize())
		if n.kind == kindObject {
			size += binarySize(len(n.children[i].label.text))
		}
	}
	return size
}

func binarySize(payload int) int { return headerSize(payload) + payload }

func headerSize(payload int) int {
	switch {
	case payload < 12:
		return 1
	case payload < 1<<8:
		return 2
	case payload < 1<<16:
		return 3
	}
	return 5
}
