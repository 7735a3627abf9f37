package engine

import (
	"cmp"
	"slices"
	"sync"

	"github.com/settdb/sett/internal/percore"
)

// A roster lists an engine's open connections. Each call on a sett.DB opens and closes
// one, so there is a list for each core, and the links are part of the connection.
type roster [percore.Slots]rosterList

type rosterList struct {
	mu    sync.Mutex
	first *Conn
	_     [48]byte // keeps two lists out of one line of memory
}

// A rosterPlace is guarded by its list's lock.
type rosterPlace struct {
	list       *rosterList
	prev, next *Conn
	// handedOut says that somebody may use the connection after it has left the list.
	handedOut bool
}

func (r *roster) add(c *Conn) {
	list := &r[percore.Slot()]
	list.mu.Lock()
	defer list.mu.Unlock()
	if c.place = (rosterPlace{list: list, next: list.first}); list.first != nil {
		list.first.place.prev = c
	}
	list.first = c
}

func (*roster) remove(c *Conn) {
	p := &c.place
	p.list.mu.Lock()
	defer p.list.mu.Unlock()
	if p.prev == nil {
		p.list.first = p.next
	} else {
		p.prev.place.next = p.next
	}
	if p.next != nil {
		p.next.place.prev = p.prev
	}
	p.prev, p.next = nil, nil
}

// each holds a list's lock while it yields. Of a connection, the caller may use only its activity and what never changes.
func (r *roster) each(yield func(*Conn) bool) {
	for i := range r {
		if !r[i].each(yield) {
			return
		}
	}
}

func (list *rosterList) each(yield func(*Conn) bool) bool {
	list.mu.Lock()
	defer list.mu.Unlock()
	for c := list.first; c != nil; c = c.place.next {
		if !yield(c) {
			return false
		}
	}
	return true
}

// sessions returns the connections in the order of their numbers. On a node they are those of both its engines.
func (e *engine) sessions() []*Conn {
	var all []*Conn
	for _, e := range e.together() {
		for c := range e.roster.each {
			c.place.handedOut, all = true, append(all, c)
		}
	}
	slices.SortFunc(all, func(a, b *Conn) int { return cmp.Compare(a.owner, b.owner) })
	return all
}
