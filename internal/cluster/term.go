package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// A Term is one node's time as the primary, as this node sees it.
type Term struct {
	Number  int64
	Primary coord.Node
	// Done is closed when this node learns that the term is over, or closes. For a term of its own,
	// that is before it applies or makes any commit of a later one.
	Done <-chan struct{}

	// Store is nil unless this node is the primary. It writes only in this term. A transaction's Commit or Rollback
	// returns nil only if all that it read was the cluster's latest. Its Close ends only this view.
	Store kv.Store
	// Keeper is nil unless this node is the primary. The node closes it.
	Keeper *archive.Keeper

	end context.CancelCauseFunc
}

// Term returns the present term, and waits for one if nobody leads. Another node's may not be ready to serve yet.
// A node that is not Fresh knows of none.
func (n *Node) Term(ctx context.Context) (*Term, error) {
	var patience <-chan time.Time
	for {
		term, changed := n.terms.get()
		if err := n.Fresh(); err != nil {
			return nil, err
		}
		if term != nil {
			select {
			case <-term.Done:
			default:
				return term, nil
			}
		}
		if patience == nil {
			patience = time.After(2 * n.opts.Timeout)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-patience:
			return nil, fmt.Errorf("%w: this node has known of no primary for %v", sqlerr.ErrUnavailable, 2*n.opts.Timeout)
		}
	}
}

var errSuperseded = errors.New("another node has been elected")

// terms works out the present term from what the coordinator shows, which comes late, and from what this node does.
type terms struct {
	self   coord.Node
	logger *slog.Logger

	mu      sync.Mutex
	state   coord.State
	present *Term         // or nil
	changed chan struct{} // closed and replaced with each change of present
	ended   bool
}

func (t *terms) init(self coord.Node, logger *slog.Logger) {
	t.self, t.logger, t.changed = self, logger, make(chan struct{})
}

func (t *terms) get() (_ *Term, changed <-chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.present, t.changed
}

func (t *terms) latest() coord.State {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.state
}

// replace needs mu.
func (t *terms) replace(next *Term) {
	if t.present != nil {
		t.present.end(errSuperseded)
	}
	t.present = next
	close(t.changed)
	t.changed = make(chan struct{})
}

func (t *terms) observe(state coord.State) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state = state
	t.settle()
}

// settle makes the last state's term the present one, if that is another node's. It needs mu.
func (t *terms) settle() {
	state, present := t.state, t.present
	switch {
	case t.ended || present != nil && present.Number == state.Term:
	case present != nil && present.Store != nil && present.Number > state.Term: // the state may be from before the election
	case state.Term != 0 && state.Primary.ID != t.self.ID:
		ctx, end := context.WithCancelCause(context.Background())
		t.replace(&Term{Number: state.Term, Primary: state.Primary, Done: ctx.Done(), end: end})
		t.logger.Info("the node follows a primary", "term", state.Term, "primary", state.Primary.ID, "address", state.Primary.Address)
	case present != nil:
		t.replace(nil)
	}
}

func (t *terms) lead(l *leadership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended {
		return
	}
	number, store := l.held.Number(), &termStore{view: view{window: &l.node.window}, term: l}
	if t.state.Term > number { // the node was paused after its election, and the next term's Done must stay open
		l.end(errSuperseded)
		return
	}
	t.replace(&Term{Number: number, Primary: t.self, Done: l.ctx.Done(), Store: store, Keeper: l.keeper, end: l.end})
	t.logger.Info("the node is the primary", "term", number, "position", l.held.Start().Number)
	if t.state.Term < number {
		t.state.Term, t.state.Primary = number, t.self // or else the last primary would seem to return after this term
	}
}

func (t *terms) stepDown(l *leadership) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.present != nil && t.present.Number == l.held.Number() {
		t.replace(nil)
	}
	level, reason := slog.LevelWarn, context.Cause(l.ctx)
	if errors.Is(reason, sqlerr.ErrClosed) {
		level = slog.LevelInfo
	}
	t.logger.Log(context.Background(), level, "the node is no longer the primary", "term", l.held.Number(), "reason", reason)
}

func (t *terms) end() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.ended = true
	t.replace(nil)
}

// observe keeps the terms up to date. An error here is one for the barrier too, which reports it.
func (n *Node) observe() {
	for more := true; more; more = sleep(n.life, n.tick()) {
		for state, err := range n.coordinator.Observe(n.life) {
			if err == nil {
				n.terms.observe(state)
			}
		}
	}
}

// readState asks for the present state, where terms has the last that was shown.
func (n *Node) readState(ctx context.Context) (coord.State, error) {
	return within(ctx, n, func(ctx context.Context) (coord.State, error) {
		for state, err := range n.coordinator.Observe(ctx) {
			return state, err
		}
		return coord.State{}, coord.ErrClosed
	})
}

// A Member is a living node, as it last announced itself. That may be a second ago.
type Member struct {
	coord.Member
	Primary, Self bool
	// Lag counts the commits that it had yet to apply.
	Lag uint64
}

// Members asks the coordinator for the cluster's nodes, in the order of their IDs.
func (n *Node) Members(ctx context.Context) ([]Member, error) {
	announced, err := within(ctx, n, n.coordinator.Members)
	if err != nil {
		return nil, err
	}
	state, err := n.readState(ctx)
	if err != nil {
		return nil, err
	}
	end, err := n.askForEnd(ctx)
	if err != nil {
		return nil, err
	}
	position := n.window.position()
	self := coord.Member{Node: n.self, Position: position.Number, Time: position.Time}
	at, listed := slices.BinarySearchFunc(announced, self.ID, func(m coord.Member, id string) int { return strings.Compare(m.ID, id) })
	if !listed {
		announced = slices.Insert(announced, at, self)
	}
	announced[at] = self
	members := make([]Member, len(announced))
	for i, m := range announced {
		members[i] = Member{Member: m, Primary: state.Term != 0 && m.ID == state.Primary.ID, Self: i == at}
		if !members[i].Primary {
			members[i].Lag = end.Number - min(end.Number, m.Position)
		}
	}
	return members, nil
}
