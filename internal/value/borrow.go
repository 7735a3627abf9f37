package value

import "unsafe"

// This file lets text and blobs be read where they lie.
//
// Copying the text of each row is most of the cost of a scan, and a waste for a row that is only tested or
// counted. A borrowed value points into bytes that belong to someone else, such as a cursor's record. It works
// as any other value does, but only for as long as those bytes stay as they are. The same goes for what is
// computed from it, since substr(v, 2) shares v's bytes. So whoever keeps a value that may be borrowed
// must copy it first, and one that has outlived its bytes may be overwritten but not read.

func borrow(b []byte) string {
	if len(b) == 0 {
		return "" // which keeps nothing else from being collected
	}
	return unsafe.String(&b[0], len(b))
}

// Len returns the number of bytes of text or a blob, and zero for any other value.
func (v Value) Len() int { return len(v.data) }

// CopyTo appends the bytes of text or a blob to buffer, and makes v borrow those in place of its own.
// If the buffer is never written over, v can be kept.
func (v *Value) CopyTo(buffer []byte) []byte {
	if v.kind < KindText {
		return buffer
	}
	start := len(buffer)
	buffer = append(buffer, v.data...)
	v.data = borrow(buffer[start:])
	return buffer
}

// CopyAll is CopyTo for each of values. It writes over buffer, which it replaces if that is too small.
func CopyAll(values []Value, buffer []byte) []byte {
	size := 0
	for i := range values {
		size += len(values[i].data)
	}
	if buffer = buffer[:0]; size > cap(buffer) {
		buffer = make([]byte, 0, size)
	}
	for i := range values {
		buffer = values[i].CopyTo(buffer)
	}
	return buffer
}

// Own copies the values at these positions of row, so that they can be kept. Short ones share one
// allocation. A long one gets its own, or else keeping a name would keep the picture beside it.
func Own(row []Value, positions []int) {
	const longestShared = 256
	size := 0
	for _, at := range positions {
		if v := &row[at]; len(v.data) <= longestShared {
			size += len(v.data)
		} else {
			v.CopyTo(nil)
		}
	}
	if size == 0 {
		return
	}
	shared := make([]byte, 0, size)
	for _, at := range positions {
		if v := &row[at]; len(v.data) <= longestShared {
			shared = v.CopyTo(shared)
		}
	}
}
