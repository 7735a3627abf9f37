package ownertest

import (
	"context"
	"errors"
	"net"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/dsn"
	"github.com/settdb/sett/internal/engine"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/testhook"
	"github.com/settdb/sett/internal/wire"
)

// No other process follows the clock of a testing/synctest bubble, and a goroutine that reads a socket stops that clock.
// So a test in a bubble gets its owner inside the bubble, and speaks the same protocol to it over pipes in memory.

func inBubble() bool { return time.Now().Year() == 2000 } // where its clock starts

// Open is sett.Open of what Elsewhere returns, but works in a bubble too.
func Open(t testing.TB, name string) (*sett.DB, error) {
	if !IsRerun() || !inBubble() {
		return sett.Open(Elsewhere(t, name))
	}
	config, err := dsn.Parse(name)
	if err != nil {
		return nil, err
	}
	db, err := engine.Open(config)
	if err != nil {
		return nil, err
	}
	t.Log(attachedNote)
	server := wire.NewServer(host{db}, nil, db.BusyTimeout())
	client := wire.NewClient(wire.Config{
		Identity: wire.Identity{Rank: wire.Program, Options: config.GuestOptions()},
		Times:    config.Times,
		Dial: func(context.Context) (net.Conn, error) {
			ours, theirs := net.Pipe()
			server.Serve(theirs)
			return ours, nil
		},
	})
	t.Cleanup(func() {
		err := client.Close()
		server.Close()
		if err = errors.Join(err, db.Close()); err != nil {
			t.Error(err)
		}
	})
	return testhook.Wrap(client).(*sett.DB), nil
}

// A host is an owner that never leaves.
type host struct{ db *engine.DB }

func (host) Rank() wire.Rank                                      { return wire.Program }
func (host) Yield(context.Context, wire.Rank) error               { return sqlerr.ErrLocked }
func (h host) Admit(guest session.Guest) (session.Resumer, error) { return h.db.Admit(guest) }
