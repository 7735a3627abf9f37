// Package memcoord is a coordinator in memory, for tests that need no server. It holds one cluster, and can be made to fail.
//
//	service := memcoord.New()
//	link := service.Link()            // one node's way to the service
//	c, _ := link.Dial(ctx, options)
//	link.Cut()                        // c's calls now wait, and its lease runs out
package memcoord

import (
	"slices"
	"sync"

	"github.com/settdb/sett/internal/cluster/coord"
)

// A Service is safe for concurrent use.
type Service struct {
	mu      sync.Mutex
	changed chan struct{} // closed and replaced with each change

	data       Data
	terms      int64
	candidates []*term // the first leads
	members    map[*client]coord.Member
}

// Data is what a service stores lastingly.
type Data struct {
	Identity *coord.Identity // nil until the cluster is founded
	End      coord.Mark
	Trimmed  uint64
	Note     []byte
	Records  []coord.Record // of the commits after Trimmed, and the parts of an unfinished one
}

// New returns a service with no cluster.
func New() *Service {
	return &Service{changed: make(chan struct{}), members: map[*client]coord.Member{}}
}

func (s *Service) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	s.notify()
}

// notify needs mu.
func (s *Service) notify() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// Data returns a copy, as a backup of the service would be.
func (s *Service) Data() Data {
	s.mu.Lock()
	defer s.mu.Unlock()
	data := s.data
	data.Records = slices.Clone(data.Records)
	return data
}

// Reset rolls the service back to a copy, or with the zero value wipes it. The primary is deposed.
func (s *Service) Reset(to Data) {
	s.change(func() {
		s.data, s.data.Records = to, slices.Clone(to.Records)
		s.depose()
	})
}

// Depose ends the primary's term and does not close its Done, as if the node had been paused past its lease.
func (s *Service) Depose() { s.change(s.depose) }

func (s *Service) depose() {
	if len(s.candidates) > 0 {
		s.remove(s.candidates[0])
	}
}

// Terms counts the campaigns so far, won or not.
func (s *Service) Terms() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.terms
}

// remove needs mu, as do the methods below.
func (s *Service) remove(t *term) {
	s.candidates = slices.DeleteFunc(s.candidates, func(other *term) bool { return other == t })
}

func (s *Service) leads(t *term) bool { return len(s.candidates) > 0 && s.candidates[0] == t }

// expire does what the end of a client's lease does.
func (s *Service) expire(c *client) {
	for _, t := range c.terms {
		t.end()
	}
	c.terms = nil
	delete(s.members, c)
}

func (s *Service) state() coord.State {
	state := coord.State{Trimmed: s.data.Trimmed, Note: s.data.Note}
	if len(s.candidates) > 0 {
		state.Term, state.Primary = s.candidates[0].number, s.candidates[0].node
	}
	return state
}

// after returns the records of the commits after a number.
func (d *Data) after(number uint64) []coord.Record {
	at, _ := slices.BinarySearchFunc(d.Records, number, func(r coord.Record, number uint64) int {
		if r.Number <= number {
			return -1
		}
		return 1
	})
	return d.Records[at:]
}
