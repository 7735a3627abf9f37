package session

import (
	"context"
	"log/slog"
)

// A session may run in another process than its client, and that process may end. This file has what it takes
// to open such a session, and to go on with it elsewhere. A client that has its engine at hand needs none of it.

// A Guest is a client in another process.
type Guest struct {
	// Process is its process id.
	Process int
	// Afar says that it is on another node of a cluster, and so does not share this machine's files.
	Afar bool
	// Options are those of its data source name, as dsn.Config.GuestOptions gives them.
	Options string
	// Logger, if it is not nil, gets what the guest's own logger would have got of its statements.
	Logger *slog.Logger
	// Evict is called when the guest's transaction has sat idle for the busy timeout while another waits for
	// the writers' turn. It must not block, and must see to it that the session is soon closed.
	Evict func()
}

// A Resumer is a database in which a session that began elsewhere can go on.
type Resumer interface {
	Database
	// Resume is Connect for a session that starts with a state. The zero State is that of a new session.
	Resume(State) (Resumable, error)
}

// A Resumable is a session that can tell its state, even after its database has closed.
type Resumable interface {
	Watcher
	State() State
	// Adopt takes on the pragmas and counters of another session that serves the same client. It is called outside a transaction.
	Adopt(State) error
}

// A State is what a session keeps from one transaction to the next.
type State struct {
	// Pragmas holds the settings in the engine's own form. It is empty if they are those of the data source name.
	Pragmas string
	// Compat repeats that one of them, for a client to read. It counts only if Pragmas is not empty.
	Compat bool

	LastInsertID, Changes, TotalChanges int64
	// DataVersion is the last answer of PRAGMA data_version, or zero.
	DataVersion int64
	// Feed and FeedID identify the change feed that the session follows, if it does.
	Feed   string
	FeedID uint64

	// Temporary says that the session has temporary objects. They cannot be resumed.
	Temporary bool
	// InLine says that others may be waiting for the session's place in the line for a DueMember. Nor can that be.
	InLine bool
	// Watching says that the session watches sorted sets. Nor can it go on with that.
	Watching bool

	// Position is zero unless the session runs on a cluster's primary. It is then the number of a commit that is as late as all that the session has seen.
	Position uint64
}

// Adopting returns s as Resumable.Adopt leaves it.
func (s State) Adopting(from State) State {
	s.Pragmas, s.Compat, s.DataVersion = from.Pragmas, from.Compat, max(s.DataVersion, from.DataVersion)
	s.LastInsertID, s.Changes, s.TotalChanges = from.LastInsertID, from.Changes, from.TotalChanges
	return s
}

// An Effect is the most that a statement can do. If its answer is lost, this decides what may have happened.
type Effect uint8

// The effects.
const (
	Reads     Effect = iota // changes nothing outside its session
	Writes                  // changes the database, or the open transaction
	Pops                    // waits for a sorted set to have a member, and then Writes
	RollsBack               // ends the open transaction without effect
	Commits                 // commits the open transaction
	Unbounded               // may do any of these, as a script may
)

type asideKey struct{}

// Aside marks a context as that of work whose errors nobody sees, such as the completion of a name. If the session
// has lost something that its client must hear of, such work fails, and leaves the news for the next statement.
func Aside(ctx context.Context) context.Context { return context.WithValue(ctx, asideKey{}, true) }

// IsAside reports whether a context has the mark of Aside.
func IsAside(ctx context.Context) bool { return ctx.Value(asideKey{}) != nil }

// AsShell returns the sett.Option with which the shell opens a database. It then attaches to a folder that is in use.
// Unless it serves, it also yields the folder to any program. Package sett sets this, as it does Of.
var AsShell func(serves bool) (option any)
