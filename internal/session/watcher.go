package session

import "context"

// A Watcher is a session that can tell whether sorted sets have changed, as Redis's WATCH needs.
type Watcher interface {
	Session
	// Watch adds to the sets that the session watches. It is called outside a transaction, and waits for the writers' turn.
	Watch(ctx context.Context, sets []string) error
	// Disturbed reports whether a watched set has been written to, or has expired, since it was first
	// watched. It is called in a transaction. If it says no, the transaction sees those sets as they were then.
	Disturbed() bool
	// Unwatch forgets all the sets.
	Unwatch()
}
