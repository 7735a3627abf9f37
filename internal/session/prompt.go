package session

import "context"

type promptKey struct{}

// Promptly marks the context of a caller that reads each statement's rows to their end, and waits for
// nothing in between. The log of slow statements then need not time each row to leave the caller's share out.
func Promptly(ctx context.Context) context.Context { return context.WithValue(ctx, promptKey{}, true) }

// ReadsPromptly reports whether a context has the mark of Promptly.
func ReadsPromptly(ctx context.Context) bool { return ctx.Value(promptKey{}) != nil }
