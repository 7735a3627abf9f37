package jsondoc

import (
	"slices"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// An edit gives the very bytes that SQLite's gives, because blobs are compared by their bytes. So it keeps SQLite's
// two habits, which spare it from moving the rest of a document. A replacement that is a little shorter than
// what it replaces makes up the difference with a wider header. And a container keeps its header, however wide,
// until its size changes.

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

// Edit returns e with a change at a path. The edits that add an element also add missing parents.
// Remove leaves the root alone.
func (e Element) Edit(how Edit, path string, replacement Element) (Element, error) {
	var parents []place // of the changed bytes, outermost first
	target := place{element: e}
	last, err := e.follow(path, func(_ Element, s step) {
		parents, target = append(parents, target), target.inside(s.child)
	})
	end := target.offset + len(target.element)
	switch {
	case err != nil:
		return "", pathError(err, path)
	case last.vacant && how >= Insert:
		parent := parents[len(parents)-1]
		added, err := newChild(how, parent.element.kind(), last, replacement, len(parents))
		if added == "" {
			return e, pathError(err, path)
		}
		end = parent.offset + len(parent.element)
		return e.splice(parents, end, end, added)
	case last.value == "" || how == Insert:
	case how == Replace || how == Set:
		return e.splice(parents, target.offset, end, string(replacement.inPlaceOf(target.element)))
	case len(parents) == 0:
	case how == Remove:
		return e.splice(parents, target.id, end, "")
	case last.label != "":
		return "", pathError(errNotElement, path)
	default:
		return e.splice(parents, target.id, target.id, string(replacement))
	}
	return e, nil
}

// newChild returns the bytes that fill a vacant step: leaf, inside as many new containers as the
// rest of the path calls for. It returns none if that rest leads nowhere.
func newChild(how Edit, parent kind, s step, leaf Element, depth int) (string, error) {
	var label Element
	if parent == kindObject {
		if how == ArrayInsert && !strings.HasSuffix(s.rest, "]") {
			return "", errNotElement
		}
		if label = newElement(kindTextRaw, s.name.text); s.name.escaped {
			label = newElement(kindText5, s.name.text)
		}
	}
	if s.rest == "" {
		return string(label + leaf), nil
	}
	if depth >= maxDepth {
		return "", errPathTooDeep
	}
	k := kindArray
	if s.rest[0] == '.' {
		k = kindObject
	}
	next, err := newElement(k, "").step(s.rest)
	if !next.vacant {
		return "", err
	}
	inner, err := newChild(how, k, next, leaf, depth+1)
	if inner == "" {
		return "", err
	}
	return string(label + newElement(k, inner)), nil
}

// inPlaceOf returns e, with a wider header if that gives it the length of old.
func (e Element) inPlaceOf(old Element) Element {
	width := e.width() + len(old) - len(e)
	if e.kind() <= kindFalse || width <= e.width() || width >= len(sizeCodes) || sizeCodes[width] == 0 {
		return e
	}
	return Element(header(e.kind(), len(e.payload()), width) + e.payload())
}

// headerFor returns the header that takes the place of e's, for a payload of this size.
func (e Element) headerFor(k kind, size int) string {
	if size == len(e.payload()) {
		return header(k, size, e.width())
	}
	return header(k, size, leastWidth(size))
}

// splice returns e with other bytes from start up to end, and with new sizes for the containers around those.
func (e Element) splice(parents []place, start, end int, bytes string) (Element, error) {
	parts := []string{string(e[end:]), bytes} // last first
	growth := len(bytes) - (end - start)
	for _, p := range slices.Backward(parents) {
		old := p.element
		resized := old.headerFor(old.kind(), len(old.payload())+growth)
		parts = append(parts, string(e[p.offset+old.width():start]), resized)
		start, growth = p.offset, growth+len(resized)-old.width()
	}
	if growth > value.MaxSize-len(e) {
		return "", value.ErrTooBig
	}
	slices.Reverse(parts)
	return Element(strings.Join(parts, "")), nil
}

// Patch returns e with a merge patch applied, as RFC 7396 defines it.
func (e Element) Patch(patch Element) (Element, error) { return e.patch(patch, 0) }

func (e Element) patch(patch Element, depth int) (Element, error) {
	switch {
	case depth > maxDepth:
		return "", errTooDeep
	case patch.kind() != kindObject:
		return patch.inPlaceOf(e), nil
	}
	members, err := e.members()
	if err != nil {
		return "", err
	}
	for change, err := range patch.children() {
		if err != nil {
			return "", err
		}
		name := change.label.spelling()
		i := slices.IndexFunc(members, func(m child) bool { return m.label.spelling().equals(name) })
		if i < 0 {
			i, members = len(members), append(members, child{label: change.label, value: Null})
		}
		if change.value.kind() == kindNull {
			members = slices.Delete(members, i, i+1)
		} else if members[i].value, err = members[i].value.patch(change.value, depth+1); err != nil {
			return "", err
		}
	}
	return e.withMembers(members)
}

// members returns none unless e is an object.
func (e Element) members() (members []child, _ error) {
	if e.kind() != kindObject {
		return nil, nil
	}
	for c, err := range e.children() {
		if err != nil {
			return nil, err
		}
		members = append(members, c)
	}
	return members, nil
}

// withMembers returns the object that takes e's place.
func (e Element) withMembers(members []child) (Element, error) {
	size := 0
	for _, m := range members {
		size += len(m.label) + len(m.value)
	}
	start := e.headerFor(kindObject, size)
	if size > value.MaxSize-len(start) {
		return "", value.ErrTooBig
	}
	var b strings.Builder
	b.Grow(len(start) + size)
	b.WriteString(start)
	for _, m := range members {
		b.WriteString(string(m.label))
		b.WriteString(string(m.value))
	}
	return Element(b.String()), nil
}
