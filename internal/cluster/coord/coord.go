// Package coord says what a cluster needs of the service that its nodes agree through. That service elects the
// primary, keeps the newest part of the commit log, and refuses the appends of a node that is no longer the
// primary, which is called fencing. Package ext/etcd provides it, so that only programs which import that link a client.
//
// A node that wants to lead does this:
//
//	term, err := c.Campaign(ctx, self)   // from here on, no other node's append can land
//	// apply what c.Follow yields, up to term.Start()
//	err = term.Append(ctx, record)       // until it gives ErrDeposed
//
// Clocks decide only how soon a dead primary is replaced. Whether an append counts never depends on one.
package coord

import (
	"context"
	"errors"
	"iter"
)

var (
	// ErrDeposed says that a term is over, and that what was asked of it has not happened and never will.
	ErrDeposed = errors.New("this node is no longer the cluster's primary")
	// ErrUnsettled says that an append may or may not be in the log. Its term is over.
	ErrUnsettled = errors.New("it is not known whether the commit reached the cluster's log")
	// ErrUnreachable says that a call's context ended before the service answered. The error wraps the context's too.
	ErrUnreachable = errors.New("the cluster's coordinator cannot be reached")
	// ErrNoCluster says that no cluster has been founded under the name.
	ErrNoCluster = errors.New("there is no such cluster")
	// ErrClosed ends the calls on a coordinator that was closed.
	ErrClosed = errors.New("the connection to the cluster's coordinator is closed")
)

// MaxRecordSize bounds a record's data: an entry of the commit log, with room for sealing it.
const MaxRecordSize = 1<<20 + 1<<10

// A Coordinator is one node's connection to one cluster. It is safe for concurrent use.
//
// Calls outlast faults that may pass, such as a time-out or a lost connection: they try again until their context ends.
// So any other error, such as a wrong password, needs an operator.
type Coordinator interface {
	// Identity returns what the cluster was founded with, or ErrNoCluster.
	Identity(ctx context.Context) (Identity, error)
	// Found creates the cluster, with an empty log that ends at proposed.Start, unless it exists.
	// Either way it returns the identity that holds.
	Found(ctx context.Context, proposed Identity) (Identity, error)

	// Campaign waits until self is the primary. The context bounds the wait and not the term.
	// It may be called again once a term is over.
	Campaign(ctx context.Context, self Node) (Term, error)
	// Observe yields the present state, and then each newer one, though it may skip some. It ends only with an error.
	Observe(ctx context.Context) iter.Seq2[State, error]

	// End returns the log's last whole commit. It is linearizable: it has every append that was answered before the call.
	End(ctx context.Context) (Mark, error)
	// Follow yields the records of the commits after a number, in order and in batches of bounded size, and waits for more.
	// The caller may keep them. They include the parts of an unfinished commit, which a first part with the same
	// number voids; after a fault it may also start the unfinished commit again in that way. It never repeats a whole commit.
	// It ends only with an error: kv.ErrTrimmed if the next commit is gone, kv.ErrDiverged if after is past the log's end.
	Follow(ctx context.Context, after uint64) iter.Seq2[[]Record, error]

	// Announce lists this node in Members until it closes or dies. It does not wait, and may be called for each commit:
	// only the newest value is sent, about once a second at most.
	Announce(self Member)
	// Members returns what the living nodes have announced, in the order of their IDs.
	Members(ctx context.Context) ([]Member, error)

	// Close resigns, withdraws the announcement, and ends all calls. It waits only briefly for a service that does not answer.
	Close() error
}

// A Term is one node's time as the primary. Append is called by one goroutine at a time; the rest by any.
type Term interface {
	// Number is greater than that of every earlier term.
	Number() int64
	// Start is the log's end when the term began.
	Start() Mark
	// Done is closed once this node knows that the term is over, or has failed to renew its lease for the lease's length.
	// The term may have ended earlier, so an open channel proves nothing.
	Done() <-chan struct{}

	// Append adds a record to the log. That must be the first part of the commit after the log's end, which replaces any
	// unfinished commit, or else the next part of the commit that this term has begun.
	// It returns when the record's fate is settled, even if that is after Done:
	//
	//	nil           it is in the log
	//	ErrFull       it never will be, for lack of room; the term goes on
	//	ErrDeposed    it never will be, and the term is over
	//	ErrUnsettled  the context ended or the coordinator was closed first, or the node was away for hundreds of terms
	//
	// A record that is out of order or too large ends the term, with ErrDeposed.
	Append(ctx context.Context, record Record) error
	// Trim forgets the whole commits up to a number, which gives their room back to the budget. An older number does nothing.
	Trim(ctx context.Context, through uint64) error
	// Publish sets State.Note, which outlasts the term. It is for a few bytes, such as how far the archive has come.
	Publish(ctx context.Context, note []byte) error
	// Resign ends the term, so that another node can lead at once. If it fails, the term ends when its lease does.
	Resign(ctx context.Context) error
}

// An Identity tells one cluster from another. It never changes. The coordinator only stores it.
type Identity struct {
	ID       string
	Verifier []byte // shows whether a node has the cluster's secret, without giving it away
	Start    Mark   // the commit at which the cluster was founded
	Details  []byte // whatever else the nodes must agree on
}

// A Mark names a whole commit.
type Mark struct {
	Number uint64
	Sum    uint64 // as given in the commit's last record
}

// A Record is an entry of the commit log, as the coordinator sees it.
type Record struct {
	Number uint64
	Part   uint32
	Last   bool
	// Sum is stored in the clear. So for an encrypted database it must not be a plain checksum of the rows.
	Sum  uint64
	Data []byte // the encoded entry, which the node may have sealed
}

// A Node says who a node is, and where the others reach it.
type Node struct {
	ID      string
	Address string
}

// A Member is a node, and the last commit that it has applied.
type Member struct {
	Node
	Position uint64
	Time     int64 // of that commit, in nanoseconds since 1970
}

// A State is what changes seldom in a cluster.
type State struct {
	Term    int64 // 0 while nobody leads
	Primary Node
	Trimmed uint64 // the log holds the commits after this one
	Note    []byte
}
