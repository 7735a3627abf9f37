package coordtest

import (
	"context"
	"iter"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/settdb/sett/internal/cluster/coord"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

// Run runs the contract's tests. Each calls service once, and connects several times with the dialer that it gets.
// The options that it dials with have a name of its own, a lease and a budget, and no endpoints.
func Run(t *testing.T, service func(*testing.T) coord.Dialer) {
	for name, test := range map[string]func(*testing.T, Cluster){
		"a cluster is founded once":                 foundedOnce,
		"one node leads at a time":                  oneLeads,
		"closing hands over and ends calls":         closing,
		"an unfinished commit is replaced":          replacing,
		"a record out of order ends the term":       outOfOrder,
		"a long log comes in bounded batches":       longLog,
		"trimming forgets only what it is told to":  trimming,
		"the budget refuses until there is room":    budget,
		"a note outlasts its term":                  notes,
		"members are listed while they live":        members,
		"primaries in turn make one log of commits": contest,
	} {
		t.Run(name, func(t *testing.T) {
			// The lease is long, so that a test which waited for one to run out would fail.
			options := coord.Options{Name: strings.ReplaceAll(name, " ", "-"), Lease: 10 * time.Minute, Budget: coord.DefaultBudget}
			test(t, Cluster{T: t, Dial: service(t), Options: options})
		})
	}
}

func foundedOnce(t *testing.T, cluster Cluster) {
	ctx, first := Context(t), cluster.Connect()
	_, err := first.Identity(ctx)
	Is(t, err, coord.ErrNoCluster)

	var founders sync.WaitGroup
	proposed, got, errs := make([]coord.Identity, 4), make([]coord.Identity, 4), make([]error, 4)
	for i := range proposed {
		c := cluster.Connect()
		proposed[i] = coord.Identity{ID: string(rune('a' + i)), Verifier: []byte{0, 255, byte(i)}, Start: coord.Mark{Number: uint64(i), Sum: 1<<63 + 1}, Details: []byte("more")}
		founders.Go(func() { got[i], errs[i] = c.Found(ctx, proposed[i]) })
	}
	founders.Wait()
	stored, err := first.Identity(ctx)
	Must(t, err)
	Equal(t, stored, proposed[stored.Start.Number])
	for i := range got {
		Must(t, errs[i])
		Equal(t, got[i], stored)
	}
	end, err := first.End(ctx)
	Must(t, err)
	Equal(t, end, stored.Start)
	Equal(t, AwaitState(t, first, func(coord.State) bool { return true }), coord.State{Trimmed: stored.Start.Number})
}

func oneLeads(t *testing.T, cluster Cluster) {
	ctx, a, b := Context(t), cluster.Found(), cluster.Connect()
	first := Lead(t, a, "a")
	Equal(t, first.Start(), Start)
	state := AwaitState(t, b, func(s coord.State) bool { return s.Term != 0 })
	Equal(t, state, coord.State{Term: first.Number(), Primary: coord.Node{ID: "a", Address: "a:1"}, Trimmed: Start.Number})

	brief, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	_, err := b.Campaign(brief, coord.Node{ID: "b"})
	Is(t, err, context.DeadlineExceeded)

	Append(t, first, Commit(11))
	Must(t, first.Resign(ctx))
	AwaitEnd(t, first)
	AwaitState(t, b, func(s coord.State) bool { return s.Term == 0 })
	Is(t, first.Append(ctx, Commit(12)), coord.ErrDeposed)
	Is(t, first.Trim(ctx, 11), coord.ErrDeposed)
	Is(t, first.Publish(ctx, []byte("late")), coord.ErrDeposed)

	// The context of a campaign bounds only its wait.
	campaign, cancel := context.WithCancel(ctx)
	second, err := a.Campaign(campaign, coord.Node{ID: "a"})
	cancel()
	Must(t, err)
	Equal(t, second.Number() > first.Number(), true)
	Equal(t, second.Start(), coord.Mark{Number: 11, Sum: Commit(11).Sum})
	Must(t, first.Resign(ctx)) // which must not touch the new term
	Append(t, second, Commit(12))
}

func closing(t *testing.T, cluster Cluster) {
	ctx, a, b := Context(t), cluster.Found(), cluster.Connect()
	term := Lead(t, a, "a")
	reader := NewReader(t, a, Start.Number)
	Append(t, term, Commit(11))
	reader.Expect(Commit(11))
	states, stop := iter.Pull2(a.Observe(ctx))
	defer stop()
	_, err, _ := states()
	Must(t, err)

	Must(t, a.Close())
	AwaitEnd(t, term)
	Is(t, reader.Step(), coord.ErrClosed)
	for more := true; err == nil && more; {
		_, err, more = states()
	}
	Is(t, err, coord.ErrClosed)
	_, err = a.End(ctx)
	Is(t, err, coord.ErrClosed)
	_, err = a.Campaign(ctx, coord.Node{ID: "a"})
	Is(t, err, coord.ErrClosed)
	Append(t, Lead(t, b, "b"), Commit(12))
}

func replacing(t *testing.T, cluster Cluster) {
	ctx, a, b := Context(t), cluster.Found(), cluster.Connect()
	first, early := Lead(t, a, "a"), NewReader(t, b, Start.Number)
	Append(t, first, Part(11, 0, false, "void"), Part(11, 1, false, "void"), Part(11, 2, false, "void"))
	Must(t, early.Step())
	Equal(t, End(t, b), 10)
	want := []coord.Record{Part(11, 0, false, "second try"), Part(11, 1, true, "its end")}
	Append(t, first, want...)
	Append(t, first, Part(12, 0, false, "void"), Part(12, 1, false, "void"))
	Must(t, first.Resign(ctx))

	second := Lead(t, b, "b")
	Equal(t, second.Start(), coord.Mark{Number: 11, Sum: want[1].Sum})
	want = append(want, Commit(12), Part(13, 0, true, ""))
	Append(t, second, want[2:]...)
	early.Expect(want...)
	NewReader(t, a, Start.Number).Expect(want...)
	NewReader(t, a, 11).Expect(want[2:]...)
}

func outOfOrder(t *testing.T, cluster Cluster) {
	ctx, c := Context(t), cluster.Found()
	tooLarge := Part(11, 0, true, strings.Repeat("x", coord.MaxRecordSize+1))
	for _, record := range []coord.Record{Commit(10), Commit(12), Part(11, 2, true, "skips a part"), tooLarge} {
		term := Lead(t, c, "a")
		Append(t, term, Part(11, 0, false, "begun"))
		Is(t, term.Append(ctx, record), coord.ErrDeposed)
		AwaitEnd(t, term)
	}
	Is(t, Lead(t, c, "a").Append(ctx, Part(11, 1, true, "ends another term's commit")), coord.ErrDeposed)
	Equal(t, End(t, c), 10)
}

func longLog(t *testing.T, cluster Cluster) {
	c := cluster.Found()
	term, stalled := Lead(t, c, "a"), NewReader(t, c, Start.Number)
	want := []coord.Record{Commit(11)}
	Append(t, term, want...)
	Must(t, stalled.Step())
	for number := uint64(12); number < 160; number++ {
		if number != 150 {
			want = append(want, Commit(number))
			continue
		}
		for part := range uint32(20) {
			want = append(want, Part(number, part, part == 19, strings.Repeat(string(rune('a'+part)), coord.MaxRecordSize)))
		}
	}
	Append(t, term, want[1:]...)
	for _, reader := range []*Reader{stalled, NewReader(t, c, Start.Number)} {
		reader.Expect(want...)
		if reader.LargestBatch > 8<<20 {
			t.Errorf("a batch had %d bytes", reader.LargestBatch)
		}
	}
}

func trimming(t *testing.T, cluster Cluster) {
	ctx, c := Context(t), cluster.Found()
	term := Lead(t, c, "a")
	Is(t, NewReader(t, c, 9).Step(), kv.ErrTrimmed)
	Append(t, term, Commit(11), Commit(12), Commit(13), Part(14, 0, false, "begun"))
	Is(t, NewReader(t, c, 14).Step(), kv.ErrDiverged)
	Must(t, term.Trim(ctx, 12))
	Must(t, term.Trim(ctx, 11))
	Equal(t, AwaitState(t, c, func(coord.State) bool { return true }).Trimmed, 12)
	Is(t, NewReader(t, c, 11).Step(), kv.ErrTrimmed)
	NewReader(t, c, 12).Expect(Commit(13))

	Must(t, term.Trim(ctx, 13))
	Equal(t, End(t, c), 13)
	Append(t, term, Part(14, 1, true, "ended"))
	NewReader(t, c, 13).Expect(Part(14, 0, false, "begun"), Part(14, 1, true, "ended"))
}

func budget(t *testing.T, cluster Cluster) {
	// Three records fit, whatever a coordinator adds to each, and four do not.
	cluster.Options.Budget = 100_000
	ctx, c, data := Context(t), cluster.Found(), strings.Repeat("x", 30_000)
	term := Lead(t, c, "a")
	Append(t, term, Part(11, 0, true, data), Part(12, 0, false, data), Part(12, 1, false, data))
	Is(t, term.Append(ctx, Part(12, 2, true, data)), sqlerr.ErrFull)
	Append(t, term, Part(12, 0, true, data), Part(13, 0, true, data)) // in the room of the void parts
	Is(t, term.Append(ctx, Part(14, 0, true, data)), sqlerr.ErrFull)
	Must(t, term.Trim(ctx, 11))
	Append(t, term, Part(14, 0, true, data))

	Must(t, term.Resign(ctx))
	term = Lead(t, cluster.Connect(), "b")
	Is(t, term.Append(ctx, Part(15, 0, true, data)), sqlerr.ErrFull)
	Must(t, term.Trim(ctx, 14))
	Append(t, term, Part(15, 0, true, data), Part(16, 0, true, data), Part(17, 0, true, data))
}

func notes(t *testing.T, cluster Cluster) {
	ctx, a, b := Context(t), cluster.Found(), cluster.Connect()
	term := Lead(t, a, "a")
	for _, note := range []string{"z", "y"} {
		Must(t, term.Publish(ctx, []byte(note)))
		AwaitState(t, b, func(s coord.State) bool { return string(s.Note) == note })
	}
	Must(t, term.Resign(ctx))
	term = Lead(t, b, "b")
	Equal(t, string(AwaitState(t, a, func(s coord.State) bool { return s.Term == term.Number() }).Note), "y")
	Must(t, term.Publish(ctx, []byte("x")))
	AwaitState(t, a, func(s coord.State) bool { return string(s.Note) == "x" })
}

func members(t *testing.T, cluster Cluster) {
	a, b := cluster.Found(), cluster.Connect()
	first, second := coord.Member{Node: coord.Node{ID: "a", Address: "a:1"}, Position: 10, Time: 5}, coord.Member{Node: coord.Node{ID: "b", Address: "b:1"}}
	b.Announce(second)
	a.Announce(first)
	AwaitMembers(t, a, first, second)
	for second.Position < 1000 {
		second.Position++
		b.Announce(second)
	}
	AwaitMembers(t, a, first, second)
	Must(t, b.Close())
	AwaitMembers(t, a, first)
}

func contest(t *testing.T, cluster Cluster) {
	const nodes, terms, commits = 3, 4, 3
	ctx, reader := Context(t), NewReader(t, cluster.Found(), Start.Number)
	want := make([]coord.Record, nodes*terms*commits)
	var running sync.WaitGroup
	for node := range nodes {
		c, name := cluster.Connect(), string(rune('a'+node))
		running.Go(func() {
			for range terms {
				term, err := c.Campaign(ctx, coord.Node{ID: name})
				for i := uint64(0); i < commits && err == nil; i++ {
					record := Part(term.Start().Number+1+i, 0, true, name)
					if err = term.Append(ctx, record); err == nil {
						want[record.Number-Start.Number-1] = record
					}
				}
				if err == nil {
					err = term.Resign(ctx)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	if running.Wait(); !t.Failed() {
		reader.Expect(want...)
	}
}
