//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/settdb/sett"
)

// attached keeps its last 30 steps in a table. Its worker runs in the parent, which attaches to the victim.
var attached = feature{
	name: "attached", pause: 10 * time.Millisecond,
	schema: "CREATE TABLE guest_steps (step INTEGER PRIMARY KEY, note TEXT)",
	step:   script("INSERT INTO guest_steps VALUES ($n, filler($n, 50)); DELETE FROM guest_steps WHERE step <= $n - 30"),
	model: func(n int) state {
		return state{tables: results{"guest_steps": rowsFor(max(1, n-29), n, func(i int) row { return rowOf(i, filler(i, 50)) })}}
	},
}

// A guest is the parent as an attached process. If the victim closes or is killed, it takes over, and goes on with its steps.
type guest struct {
	round round
	// troubled says that the victim may have gone, so that a transaction may fail.
	troubled atomic.Bool
	// lastSteps is negative until the guest is told to stop. It then counts down the steps that are yet to be taken.
	lastSteps atomic.Int64

	// events and err may be read once the work is done.
	working sync.WaitGroup
	events  []event
	err     error
}

// attach returns a guest that does nothing, if the round has none.
func attach(victim *process, r round) *guest {
	g := &guest{round: r}
	g.lastSteps.Store(-1)
	g.troubled.Store(r.Moment == inClose)
	if r.attaches {
		g.working.Go(func() {
			select {
			case <-victim.reached[started]:
				if err := g.work(context.Background()); err != nil {
					g.err = fmt.Errorf("the attached process: %w", err)
				}
			case <-victim.ended:
			}
		})
	}
	return g
}

func (g *guest) work(ctx context.Context) (err error) {
	d := g.round.Database
	if g.round.Seed%3 != 0 { // Without the option, its takeover leaves the archive as the strike did.
		d.Archive = ""
	}
	db, err := sett.Open(d.dsn()+"&attach=on", d.options()...)
	if err != nil {
		return g.unlessExcused(err)
	}
	defer func() { err = errors.Join(err, closeWithin(db)) }()
	at, err := readPosition(ctx, db)
	if err != nil {
		return g.unlessExcused(err)
	}
	w := &worker{feature: attached, db: db, random: rand.New(rand.NewPCG(g.round.Seed, 0))}
	for n := at[w.name] + 1; g.lastSteps.Load() != 0; time.Sleep(upTo(w.random, g.round.Pauses[w.name])) {
		left := g.lastSteps.Load()
		switch err := w.take(ctx, n); {
		case err == nil:
			g.events = append(g.events, w.acknowledgement(n))
			if n++; left > 0 {
				g.lastSteps.CompareAndSwap(left, left-1)
			}
		case g.unlessExcused(err) != nil:
			return err
		}
	}
	return nil
}

func (g *guest) unlessExcused(err error) error {
	cutOff := errors.Is(err, sett.ErrSessionLost) || errors.Is(err, sett.ErrCommitUnknown)
	if cutOff && g.troubled.Load() || g.round.Shortage != nil && isExcusable(err) {
		return nil
	}
	return err
}

func (g *guest) ownerDies() { g.troubled.Store(true) }

// leave returns when the guest has closed the database.
func (g *guest) leave() {
	g.lastSteps.Store(0)
	g.working.Wait()
}

// takeOver is leave after two more steps, of which at least the second is in a folder that the guest has recovered.
func (g *guest) takeOver() {
	g.lastSteps.CompareAndSwap(-1, 2)
	g.working.Wait()
}
