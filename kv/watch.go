package kv

import (
	"bytes"
	"slices"
	"sync"
)

type watcher struct {
	prefix []byte
	wake   chan<- struct{}
}

type watchers struct {
	mu   sync.Mutex
	list []*watcher
}

func (s *store) Watch(prefix []byte, wake chan<- struct{}) (stop func()) {
	w, all := &watcher{prefix: bytes.Clone(prefix), wake: wake}, &s.watchers
	all.mu.Lock()
	defer all.mu.Unlock()
	all.list = append(all.list, w)
	if s.closed.Load() {
		w.signal()
	}
	return func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		all.list = slices.DeleteFunc(all.list, func(other *watcher) bool { return other == w })
	}
}

// signal wakes the watchers whose prefix matches.
func (all *watchers) signal(matches func(prefix []byte) bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, w := range all.list {
		if matches(w.prefix) {
			w.signal()
		}
	}
}

func (w *watcher) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}
