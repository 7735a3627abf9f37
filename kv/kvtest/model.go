package kvtest

import (
	"slices"

	"github.com/settdb/sett/kv"
)

// A model is one state of a store. It never changes.
type model struct {
	keys   []string // sorted
	values []string
	epoch  uint64
}

func (m model) get(key string) (string, bool) {
	if i, found := slices.BinarySearch(m.keys, key); found {
		return m.values[i], true
	}
	return "", false
}

func (m model) put(key, value string) model {
	i, found := slices.BinarySearch(m.keys, key)
	rest := i
	if found {
		rest++
	}
	m.keys = slices.Concat(m.keys[:i], []string{key}, m.keys[rest:])
	m.values = slices.Concat(m.values[:i], []string{value}, m.values[rest:])
	return m
}

func (m model) delete(key string) model {
	if i, found := slices.BinarySearch(m.keys, key); found {
		m.keys = slices.Concat(m.keys[:i], m.keys[i+1:])
		m.values = slices.Concat(m.values[:i], m.values[i+1:])
	}
	return m
}

func (m model) scan(r kv.Range, reverse bool) []string {
	low, _ := slices.BinarySearch(m.keys, string(r.Start))
	high, _ := slices.BinarySearch(m.keys, string(r.End))
	keys := slices.Clone(m.keys[low:max(low, high)])
	if reverse {
		slices.Reverse(keys)
	}
	return keys
}
