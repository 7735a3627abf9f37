package live

import (
	"context"
	"math"
	"sync/atomic"
	"time"
)

// A gate counts the sessions that are at work in an engine which may have to be yielded. A session is inside
// through a statement, a transaction or open rows. The gate can be shut only when nobody is.
type gate struct {
	inside atomic.Int64 // far below zero while the gate is shut
	demand atomic.Pointer[demand]
}

// A demand is a context that ends when somebody wants the gate shut.
type demand struct {
	context.Context
	voice context.CancelFunc
}

const (
	whileShut = math.MinInt64 / 2
	gatePoll  = time.Millisecond
	// longestCourtesy is how long a session holds back for a gate that is to be shut. It
	// does not wait for good, because the one who is still inside may be waiting for it.
	longestCourtesy = 50 * time.Millisecond
)

func newGate() *gate {
	g := new(gate)
	g.withdrawDemand()
	return g
}

func (g *gate) withdrawDemand() {
	d := new(demand)
	d.Context, d.voice = context.WithCancel(context.Background())
	g.demand.Store(d)
}

// enter reports whether the gate was open. If so, leave must be called.
func (g *gate) enter() bool {
	for waited := time.Duration(0); waited < longestCourtesy && g.demand.Load().Err() != nil && g.inside.Load() >= 0; waited += gatePoll {
		time.Sleep(gatePoll)
	}
	if g.inside.Add(1) > 0 {
		return true
	}
	g.leave()
	return false
}

func (g *gate) leave() { g.inside.Add(-1) }

// shut reports whether it could before the context ended.
func (g *gate) shut(ctx context.Context) bool {
	g.demand.Load().voice()
	for ctx.Err() == nil {
		if g.inside.CompareAndSwap(0, whileShut) {
			return true
		}
		time.Sleep(gatePoll)
	}
	g.withdrawDemand()
	return false
}

func (g *gate) reopen() {
	g.withdrawDemand()
	g.inside.Add(-whileShut)
}
