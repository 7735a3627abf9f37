package live

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/wire"
)

// An Owned is a database whose engine runs in this process.
type Owned struct {
	engine.Database
	config dsn.Config
	rank   wire.Rank
	owner  *owner // nil in memory
	beacon beacon
	// gate is nil unless the database may be yielded. yielded then gets a channel that closes when the new owner is in.
	gate    *gate
	yielded chan (<-chan struct{})

	closing sync.Once
}

// Alone returns a database that no other process can reach.
func Alone(db *engine.DB) *Owned { return &Owned{Database: db} }

// own opens the folder, or shares it with the other openers in this process.
func own(c *claimant) (*Owned, error) {
	o := &Owned{config: c.config}
	announce := func() {
		if !c.config.Live.NoSocket {
			o.beacon.raise(c.dir)
		}
	}
	config := c.config
	config.Store.BeforeLock = announce
	db, err := engine.Open(config)
	if err != nil {
		o.beacon.lower()
		if translated, ok := err.(sqlerr.SQLiteError); ok { //nolint:errorlint // Open gives SQLite's words once it has added its own
			err = translated.Unwrap()
		}
		return nil, err
	}
	if o.Database = db.Routed(); db.IsDetached() && config.Redis.Address == "" {
		// It can only read, and must not keep the node out. Its later claims are as weak, or two such would displace each other for ever.
		c.rank = min(c.rank, wire.Reader)
	}
	if o.rank = c.rank; o.rank < wire.Program && canServe {
		o.gate, o.yielded = newGate(), make(chan (<-chan struct{}), 1)
	}
	if err := o.startRedis(); err != nil {
		return nil, errors.Join(err, o.Close())
	}
	announce() // if the engine was open already
	if !o.join(c.dir) {
		o.beacon.lower()
	}
	return o, nil
}

// Close implements session.Database. If it is the last opener in the process, attached processes are told first.
func (o *Owned) Close() (err error) {
	o.closing.Do(func() {
		stopErr := o.stopRedis()
		if o.owner != nil {
			o.owner.leave(o)
		}
		if err = o.Database.Close(); stopErr != nil {
			err = errors.Join(err, stopErr)
		}
		o.beacon.lower()
	})
	return err
}

// owners maps the engine.ID of each open folder to its *owner.
var owners sync.Map

// An owner is this process as the owner of one folder. It implements wire.Host. All
// that have the folder open in the process are its members, and share its socket.
type owner struct {
	dir string
	// members is replaced under mu, and read without it: a change may wait for the server's goroutines, which read it.
	members  atomic.Pointer[[]*Owned]
	yielding sync.Mutex // is held through a Yield

	mu       sync.Mutex
	listener *listener // nil while nobody is served
	retired  bool      // the last member has left
}

// join makes o a member, and reports whether the folder is served.
func (o *Owned) join(dir string) (served bool) {
	for {
		found, _ := owners.LoadOrStore(o.ID(), &owner{dir: dir})
		o.owner = found.(*owner)
		if joined, served := o.owner.add(o); joined {
			return served
		}
	}
}

func (w *owner) list() []*Owned {
	if members := w.members.Load(); members != nil {
		return *members
	}
	return nil
}

func (w *owner) add(o *Owned) (joined, served bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.retired {
		return false, false
	}
	w.serveFor(append(slices.Clip(w.list()), o))
	return true, w.listener != nil
}

func (w *owner) leave(o *Owned) {
	w.mu.Lock()
	defer w.mu.Unlock()
	others := slices.DeleteFunc(slices.Clone(w.list()), func(member *Owned) bool { return member == o })
	if w.serveFor(others); len(others) == 0 {
		w.retired = true
		owners.Delete(o.ID())
	}
}

// serveFor sets the members. The folder is served while there are some, and none of them has socket=off.
func (w *owner) serveFor(members []*Owned) {
	serves := len(members) > 0 && !slices.ContainsFunc(members, func(o *Owned) bool { return o.config.Live.NoSocket })
	if !serves && w.listener != nil {
		w.listener.close()
		w.listener = nil
	}
	w.members.Store(&members)
	switch {
	case len(members) == 0 || w.listener != nil || !canServe:
	case serves:
		latest := members[len(members)-1]
		var err error
		w.listener, err = listen(w.dir, wire.NewServer(w, latest.config.Store.Key, latest.BusyTimeout()))
		if logger := latest.config.Store.Logger; err != nil && logger != nil {
			logger.LogAttrs(context.Background(), slog.LevelWarn, "no other process can attach, since the socket cannot be made", slog.Any("error", err))
		}
	default:
		removeSocket(w.dir) // which a killed owner may have left
	}
}

// Rank is the highest of the members'.
func (w *owner) Rank() (rank wire.Rank) {
	for _, member := range w.list() {
		rank = max(rank, member.rank)
	}
	return rank
}

// Admit gives a guest the Go functions of the first member that has any.
func (w *owner) Admit(guest session.Guest) (session.Resumer, error) {
	members := w.list()
	if len(members) == 0 {
		return nil, sqlerr.ErrClosed
	}
	host := slices.IndexFunc(members, func(o *Owned) bool { return o.config.Settings.Functions != nil })
	return members[max(host, 0)].Admit(guest)
}

// Yield waits until no member's session is at work, and then closes all members.
func (w *owner) Yield(ctx context.Context, to wire.Rank) error {
	w.yielding.Lock()
	defer w.yielding.Unlock()
	members := w.list()
	if slices.ContainsFunc(members, func(o *Owned) bool { return o.rank >= to || o.gate == nil }) {
		return sqlerr.ErrLocked
	}
	for i, member := range members {
		if !member.gate.shut(ctx) {
			for _, earlier := range members[:i] {
				earlier.gate.reopen()
			}
			return sqlerr.ErrLocked
		}
	}
	for _, member := range members {
		_ = member.Close() // the lock is free even after an error, and the next owner recovers as after a kill
	}
	for _, member := range members {
		member.yielded <- ctx.Done()
	}
	return nil
}
