// Package bloom is a Bloom filter: a set of keys, in a fixed size, that may claim a key which was
// never added but never denies one that was. It says less as it fills.
//
// Each key sets three bits of one word, so a test costs one miss of the processor's cache.
//
// This package is the engine's inside and may change.
package bloom

import "hash/maphash"

// A Filter belongs to one goroutine at a time. Nil is an empty one that takes no keys.
type Filter struct {
	seed  maphash.Seed
	words []uint64
}

// New returns a filter of about so many bytes.
func New(bytes int) *Filter {
	return &Filter{seed: maphash.MakeSeed(), words: make([]uint64, 1+bytes/8)}
}

func (f *Filter) place(key []byte) (word *uint64, bits uint64) {
	hash := maphash.Bytes(f.seed, key)
	return &f.words[(hash>>32)*uint64(len(f.words))>>32], 1<<(hash&63) | 1<<(hash>>6&63) | 1<<(hash>>12&63)
}

// Add puts a key in the set.
func (f *Filter) Add(key []byte) {
	word, bits := f.place(key)
	*word |= bits
}

// MayHold is false only for a key that was never added.
func (f *Filter) MayHold(key []byte) bool {
	if f == nil {
		return false
	}
	word, bits := f.place(key)
	return *word&bits == bits
}
