package resp

import "time"

// limits bound what clients can take of the process. docs/redis-protocol.md states them.
type limits struct {
	clients int
	// A stranger is a client that has yet to give the password, and a member is any other.
	stranger, member allowance
	// greeting is how long a client may stay a stranger.
	greeting time.Duration
	// stall is how long a client may leave a full backlog unread.
	stall time.Duration
	// queued bounds the bytes of the commands between MULTI and EXEC.
	queued int
}

// An allowance is what one connection may hold.
type allowance struct {
	// words and bytes bound one request.
	words, bytes int
	// backlog is how many bytes of replies may wait for the client before its further requests do too.
	backlog int
}

var standardLimits = limits{
	clients:  4096,
	stranger: allowance{words: 10, bytes: 16 << 10, backlog: 16 << 10},
	member:   allowance{words: 250_000, bytes: 32 << 20, backlog: 64 << 20},
	greeting: 30 * time.Second,
	stall:    30 * time.Second,
	queued:   64 << 20,
}
