package jsondoc

import (
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// Columns returns the names of the columns of [Node.Rows].
func Columns() []string {
	return []string{"key", "value", "type", "atom", "id", "parent", "fullkey", "path"}
}

// A place is a node with its position in a document.
type place struct {
	node          *Node
	key, parent   value.Value
	fullKey, path string
	// Offsets in SQLite's binary form of the document, which are its ids:
	id, offset int // with and without a member's label
}

// Rows returns a row for each child of the node at a path, or for that node if it
// is not a container. If recursive, it returns that node and all within it.
func (n *Node) Rows(path string, recursive bool) ([][]value.Value, error) {
	path = chars.BeforeZero(path)
	root, unread, lastStep := place{node: n}, len(path)-1, 1
	found, err := n.follow(path, func(_ *Node, s step) {
		// SQLite tells the last step from the others only if it leads to a first child.
		if lastStep = 1; s.index == 0 {
			lastStep = len(path) - unread
		}
		root, unread = root.children()[s.index], len(s.rest)
	})
	if found == nil {
		return nil, err
	}
	root.key, root.parent, root.fullKey, root.path = value.Null, value.Null, path, path
	places := []place{root}
	if recursive {
		root.key, root.path = keyOfStep(path[lastStep:]), path[:lastStep]
		places = root.appendTree(nil)
	} else if found.isContainer() {
		places = root.children()
	}
	rows := make([][]value.Value, len(places))
	for i, p := range places {
		v, err := p.node.Value()
		if err != nil {
			return nil, err
		}
		if !recursive {
			p.parent = value.Null
		}
		rows[i] = []value.Value{
			p.key, v, value.Text(p.node.Type()), p.node.atom(),
			value.Int(int64(p.id)), p.parent, value.Text(p.fullKey), value.Text(p.path),
		}
	}
	return rows, nil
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

func (p place) appendTree(places []place) []place {
	places = append(places, p)
	for _, child := range p.children() {
		places = child.appendTree(places)
	}
	return places
}

func (p place) children() []place {
	places := make([]place, len(p.node.children))
	offset := p.offset + headerSize(p.node.payloadSize())
	for i := range places {
		child := place{node: &p.node.children[i], parent: value.Int(int64(p.id)), path: p.fullKey, id: offset}
		if label := child.node.label; p.node.kind == kindObject {
			child.key, child.fullKey = value.Text(label.decoded()), p.fullKey+labelStep(label.text)
			offset += binarySize(len(label.text))
		} else {
			child.key, child.fullKey = value.Int(int64(i)), p.fullKey+"["+strconv.Itoa(i)+"]"
		}
		child.offset = offset
		offset += binarySize(child.node.payloadSize())
		places[i] = child
	}
	return places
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
