package executor

import "github.com/settdb/sett/internal/value"

// A textArena holds copies of text and blobs until it is reset, and then uses its memory again.
type textArena struct {
	block []byte
	size  int // of all that it holds
}

// keep makes v borrow from the arena.
func (a *textArena) keep(v *value.Value) {
	if v.Len() > cap(a.block)-len(a.block) {
		// Earlier values go on borrowing the old block, so that needs no copy.
		a.block = make([]byte, 0, v.Len()+a.size)
	}
	a.block, a.size = v.CopyTo(a.block), a.size+v.Len()
}

func (a *textArena) reset() { a.block, a.size = a.block[:0], 0 }
