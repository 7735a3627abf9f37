package executor

import (
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// A keyTable numbers distinct keys from zero, in the order in which they are added. Unlike a map of strings,
// it allocates nothing for each key, and hashes a key once to find it absent and then add it.
// The zero value is empty.
type keyTable struct {
	seed    maphash.Seed
	buckets []bucket // a power of two, at most half full; a key lies in the first free one from its hash on
	keys    []string // by number, which borrow from blocks of text
	text    []byte   // the latest block
	salt    uint64   // seeds the hash of short keys
	hash    uint32   // of the key that was last sought
}

type bucket struct {
	hash  uint32
	count uint32 // one more than the key's number, or zero in a free bucket
}

// find returns the number of a key, or none.
func (t *keyTable) find(key []byte) int {
	if t.buckets == nil {
		t.seed, t.buckets = maphash.MakeSeed(), make([]bucket, 16)
		t.salt = maphash.Bytes(t.seed, []byte{0})
	}
	t.hash = t.hashOf(key)
	mask := uint32(len(t.buckets) - 1)
	for at := t.hash & mask; ; at = (at + 1) & mask {
		switch b := t.buckets[at]; {
		case b.count == 0:
			return none
		case b.hash == t.hash && t.keys[b.count-1] == string(key):
			return int(b.count - 1)
		}
	}
}

func (t *keyTable) hashOf(key []byte) uint32 {
	if len(key) > 8 {
		return uint32(maphash.Bytes(t.seed, key))
	}
	// Most keys are small integers, just written a byte at a time. Reading them in the same way is quicker than one wide load.
	const odd = 0x9e3779b97f4a7c15
	var word uint64
	for _, b := range key {
		word = word<<8 | uint64(b)
	}
	high, low := bits.Mul64(word^t.salt, odd)
	return uint32((high ^ low) * odd >> 32)
}

// add gives the next number to the key that find has just failed to find. It returns a copy of the key that may be kept.
func (t *keyTable) add(key []byte) string {
	const smallestBlock, largestBlock = 128, 16 << 10
	if len(key) > cap(t.text)-len(t.text) {
		t.text = make([]byte, 0, max(len(key), min(2*cap(t.text), largestBlock), smallestBlock))
	}
	t.text = append(t.text, key...)
	// A block is only ever added to, so its bytes can serve as strings.
	kept := unsafe.String(unsafe.SliceData(t.text[len(t.text)-len(key):]), len(key))
	if t.keys = append(t.keys, kept); 2*len(t.keys) > len(t.buckets) {
		old := t.buckets
		t.buckets = make([]bucket, 2*len(old))
		for _, b := range old {
			if b.count > 0 {
				t.place(b)
			}
		}
	}
	t.place(bucket{t.hash, uint32(len(t.keys))})
	return kept
}

func (t *keyTable) place(b bucket) {
	mask := uint32(len(t.buckets) - 1)
	at := b.hash & mask
	for t.buckets[at].count > 0 {
		at = (at + 1) & mask
	}
	t.buckets[at] = b
}

// clear empties the table. It keeps its room, which saves growing again, if that is modest and was well used.
func (t *keyTable) clear() {
	const mostKept = 1 << 15
	switch {
	case len(t.keys) == 0:
	case len(t.buckets) > min(mostKept, 16*len(t.keys)):
		*t = keyTable{}
	default:
		clear(t.buckets)
		clear(t.keys)
		t.keys, t.text = t.keys[:0], t.text[len(t.text):]
	}
}

// A keySet remembers keys within the memory limit.
type keySet struct {
	account
	keys keyTable
}

func (m *machine) newKeySet(what string) keySet { return keySet{account: account{m: m, what: what}} }

func (s *keySet) has(key []byte) bool { return s.keys.find(key) != none }

// insert reports whether the key is new.
func (s *keySet) insert(key []byte) bool {
	if s.has(key) {
		return false
	}
	s.keys.add(key)
	s.hold(len(key) + entryOverhead)
	return true
}

func (s *keySet) clear() {
	s.keys.clear()
	s.release()
}
