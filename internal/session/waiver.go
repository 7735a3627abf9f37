package session

import "context"

type waiverKey struct{}

// WithoutSync marks a context, so that the transactions which are begun with it commit without waiting for the disk.
// The mark is no state of a session, so it cannot reach a later transaction on a pooled connection.
func WithoutSync(ctx context.Context) context.Context {
	return context.WithValue(ctx, waiverKey{}, true)
}

// WaivesSync reports whether a context has the mark of WithoutSync.
func WaivesSync(ctx context.Context) bool { return ctx.Value(waiverKey{}) != nil }
