// Package coordtest holds a coordinator to the contract that package coord states.
package coordtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/settdb/sett/internal/cluster/coord"
)

// Start is where the log of a cluster from Found begins.
var Start = coord.Mark{Number: 10, Sum: 77}

// A Cluster makes the coordinators of one test.
type Cluster struct {
	T       *testing.T
	Dial    coord.Dialer
	Options coord.Options
}

// Connect returns a coordinator that is closed when the test ends.
func (c Cluster) Connect() coord.Coordinator {
	c.T.Helper()
	connected, err := c.Dial(c.T.Context(), c.Options)
	Must(c.T, err)
	c.T.Cleanup(func() { Must(c.T, connected.Close()) })
	return connected
}

// Found connects, and founds the cluster if that is needed.
func (c Cluster) Found() coord.Coordinator {
	c.T.Helper()
	connected := c.Connect()
	_, err := connected.Found(Context(c.T), coord.Identity{ID: "id", Start: Start})
	Must(c.T, err)
	return connected
}

// Context ends long after anything that works has returned, so that a hang fails only its own test.
func Context(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

// Must stops the test at an error.
func Must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Is stops the test unless err is the wanted one.
func Is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

// Equal stops the test at a difference.
func Equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if difference := cmp.Diff(want, got, cmp.Comparer(bytes.Equal)); difference != "" {
		t.Fatalf("(-want +got)\n%.2000s", difference)
	}
}

// Lead waits until a node with this name is the primary.
func Lead(t *testing.T, c coord.Coordinator, name string) coord.Term {
	t.Helper()
	term, err := c.Campaign(Context(t), coord.Node{ID: name, Address: name + ":1"})
	Must(t, err)
	return term
}

// Commit returns a commit of one record.
func Commit(number uint64) coord.Record { return Part(number, 0, true, fmt.Sprint("commit ", number)) }

// Part returns any record.
func Part(number uint64, part uint32, last bool, data string) coord.Record {
	return coord.Record{Number: number, Part: part, Last: last, Sum: number*1000 + uint64(len(data)), Data: []byte(data)}
}

// Append appends records that must all land.
func Append(t *testing.T, term coord.Term, records ...coord.Record) {
	t.Helper()
	for _, record := range records {
		Must(t, term.Append(Context(t), record))
	}
}

// End returns the number of the log's last whole commit.
func End(t *testing.T, c coord.Coordinator) uint64 {
	t.Helper()
	end, err := c.End(Context(t))
	Must(t, err)
	return end.Number
}

// A Reader follows a log as a node does, keeping whole commits and dropping void parts.
type Reader struct {
	t          *testing.T
	next       func() ([]coord.Record, error, bool)
	end        uint64
	whole      []coord.Record
	unfinished []coord.Record
	// LargestBatch counts bytes of data.
	LargestBatch int
}

// NewReader reads nothing until it is asked to.
func NewReader(t *testing.T, c coord.Coordinator, after uint64) *Reader {
	next, stop := iter.Pull2(c.Follow(Context(t), after))
	t.Cleanup(stop)
	return &Reader{t: t, next: next, end: after}
}

// Step takes one batch, and stops the test if it is out of order.
func (r *Reader) Step() error {
	r.t.Helper()
	batch, err, more := r.next()
	if !more {
		r.t.Fatal("Follow ended with no error")
	}
	size := 0
	for _, record := range batch {
		if record.Part == 0 {
			r.unfinished = nil
		}
		if record.Number != r.end+1 || int(record.Part) != len(r.unfinished) {
			r.t.Fatalf("got part %d of commit %d after commit %d and %d parts", record.Part, record.Number, r.end, len(r.unfinished))
		}
		if r.unfinished = append(r.unfinished, record); record.Last {
			r.whole, r.unfinished, r.end = append(r.whole, r.unfinished...), nil, record.Number
		}
		size += len(record.Data)
	}
	r.LargestBatch = max(r.LargestBatch, size)
	return err
}

// Expect reads through the last of these commits, and compares them with those that it has not yet compared.
func (r *Reader) Expect(want ...coord.Record) {
	r.t.Helper()
	for r.end < want[len(want)-1].Number {
		Must(r.t, r.Step())
	}
	n := min(len(want), len(r.whole))
	Equal(r.t, r.whole[:n], want)
	r.whole = r.whole[n:]
}

// AwaitState returns the first state that is wanted.
func AwaitState(t *testing.T, c coord.Coordinator, wanted func(coord.State) bool) coord.State {
	t.Helper()
	for state, err := range c.Observe(Context(t)) {
		if Must(t, err); wanted(state) {
			return state
		}
	}
	t.Fatal("Observe ended with no error")
	return coord.State{}
}

// AwaitMembers returns once exactly these are listed.
func AwaitMembers(t *testing.T, c coord.Coordinator, want ...coord.Member) {
	t.Helper()
	for ctx := Context(t); ; time.Sleep(20 * time.Millisecond) {
		got, err := c.Members(ctx)
		if cmp.Equal(got, want, cmpopts.EquateEmpty()) && err == nil {
			return
		}
		if err != nil || ctx.Err() != nil {
			t.Fatalf("the members are %v (error: %v), want %v", got, err, want)
		}
	}
}

// AwaitEnd returns once a term's node knows that it is over.
func AwaitEnd(t *testing.T, term coord.Term) {
	t.Helper()
	select {
	case <-term.Done():
	case <-Context(t).Done():
		t.Fatal("the term goes on")
	}
}
