package systest

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
)

// The expected order is Redis's: "the first client to be served is the one that was waiting for more time".

// lineUp starts a pop in a synctest bubble, and returns once it has ended or is blocked.
func lineUp(ctx context.Context, db *sett.DB, command string) *blockedPop {
	pop := &blockedPop{ended: make(chan struct{})}
	go func() {
		defer close(pop.ended)
		pop.rows, pop.err = tryQuery(ctx, db, command)
	}()
	synctest.Wait()
	return pop
}

// statementsRun counts all that anybody has run, and so each look that a waiter has had at its sets.
func statementsRun(db *sett.DB) int64 { return db.Stats().CacheHits + db.Stats().CacheMisses }

func TestBlockedPopsAreServedInOrderAcrossHandlesAndFewAreWoken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dsn = "file:line?mode=memory&cache=shared"
		dbs := []*sett.DB{openDB(t, dsn), openDB(t, dsn)}
		var pops []*blockedPop
		for i := range 300 {
			pops = append(pops, lineUp(t.Context(), dbs[i%2], "BZPOPMIN q 0"))
		}
		for three := range slices.Chunk(pops, 3) {
			before := statementsRun(dbs[0])
			exec(t, dbs[0], "ZADD q 1 a 2 b 3 c")
			for i, pop := range three {
				pop.want(t, nil, []any{"q", "abc"[i : i+1], float64(i + 1)})
			}
			synctest.Wait()
			// Each of the three looks, pops, and looks at what it leaves.
			if run := statementsRun(dbs[0]) - before; run > 1+3*3 {
				t.Fatalf("three members made %d statements run", run)
			}
		}
	})
}

func TestAPopThatGivesUpPassesItsPlaceOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const dsn = "file:line?mode=memory&cache=shared"
		db, closing := openDB(t, dsn), openDB(t, dsn)
		ctx, cancel := context.WithCancel(t.Context())
		late, cancelled := lineUp(t.Context(), db, "BZPOPMIN q 1"), lineUp(ctx, db, "BZPOPMIN q 0")
		closed, served := lineUp(t.Context(), closing, "BZPOPMIN q 0"), lineUp(t.Context(), db, "BZPOPMIN q q 0")
		late.want(t, nil)

		// The first in line is woken, and gives up while it waits for the turn.
		writer := openConn(t, db)
		exec(t, writer, "BEGIN; ZADD q 1 job")
		held := make(chan struct{})
		go func() { mustDo(db.Update(t.Context(), func(*sett.Tx) error { <-held; return nil })) }()
		synctest.Wait()
		exec(t, writer, "COMMIT")
		synctest.Wait()
		cancel()
		cancelled.want(t, context.Canceled)
		synctest.Wait()
		mustDo(closing.Close())
		synctest.Wait()
		close(held)
		closed.want(t, sett.ErrClosed)
		served.want(t, nil, []any{"q", "job", 1.0})
		synctest.Wait() // for Update to return
	})
}

func TestAPopWhoseCommitFailsLeavesItsMemberToTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &faultyStore{Store: must(local.Open(kv.Options{}))}
		db := must(openOver(store))
		defer db.Close()
		first, second := lineUp(t.Context(), db, "BZPOPMIN q 0"), lineUp(t.Context(), db, "BZPOPMIN q 0")
		commits := 0
		store.setHook(func(call string) error {
			if call == "Commit" {
				if commits++; commits == 2 {
					return sett.ErrFull
				}
			}
			return nil
		})
		exec(t, db, "ZADD q 1 job")
		first.want(t, sett.ErrFull)
		second.want(t, nil, []any{"q", "job", 1.0})
	})
}

func TestPopsOfSeveralSetsAndCountsKeepTheirOrder(t *testing.T) {
	for range 50 {
		synctest.Test(t, func(t *testing.T) {
			db := openDB(t, ":memory:")
			two := lineUp(t.Context(), db, "BZMPOP 0 1 a MIN COUNT 2")
			// This one is first in the line of b, but must take from a for as long as that has members.
			rest, other := lineUp(t.Context(), db, "BZMPOP 0 2 a b MIN COUNT 9"), lineUp(t.Context(), db, "BZPOPMIN a b 0")
			last := lineUp(t.Context(), db, "BZPOPMIN a c 0")
			exec(t, db, "BEGIN; ZADD a 1 x 2 y 3 z; ZADD b 4 b; ZADD c 5 c; COMMIT")
			two.want(t, nil, []any{"a", "x", 1.0}, []any{"a", "y", 2.0})
			rest.want(t, nil, []any{"a", "z", 3.0})
			other.want(t, nil, []any{"b", "b", 4.0})
			last.want(t, nil, []any{"c", "c", 5.0})
		})
	}
}

func TestAPopDoesNotTimeOutWhileThereAreMembersForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := openDB(t, ":memory:")
		first := lineUp(t.Context(), db, "BZPOPMIN q 0")
		writer := openConn(t, db)
		exec(t, writer, "BEGIN; ZADD q 1 a 2 b")
		go func() {
			mustDo(db.Update(t.Context(), func(*sett.Tx) error { time.Sleep(5 * time.Second); return nil }))
		}()
		synctest.Wait()
		exec(t, writer, "COMMIT")
		second, third, fourth := lineUp(t.Context(), db, "BZPOPMIN q 1"), lineUp(t.Context(), db, "BZPOPMIN q 0"), lineUp(t.Context(), db, "BZPOPMIN q 1")
		first.want(t, nil, []any{"q", "a", 1.0})
		second.want(t, nil, []any{"q", "b", 2.0})
		fourth.want(t, nil)
		exec(t, db, "ZADD q 3 c")
		third.want(t, nil, []any{"q", "c", 3.0})
		synctest.Wait() // for Update to return
	})
}

// Whenever all is at rest, no set has both a member and a waiter, and each member has gone to one pop.
func TestNoWakeUpIsLostAmongRandomPops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type waiting struct {
			*blockedPop
			sets   []any
			cancel func()
		}
		db, random, added := openDB(t, ":memory:"), rand.New(rand.NewPCG(3, 4)), 0
		set := func() any { return fmt.Sprint("s", random.IntN(4)) }
		var pops []waiting
		taken := map[any]bool{}
		for range 400 {
			var acting sync.WaitGroup
			for range 1 + random.IntN(5) {
				switch choice := random.IntN(10); {
				case choice < 4:
					ctx, cancel := context.WithCancel(t.Context())
					pop := waiting{&blockedPop{ended: make(chan struct{})}, []any{set(), set()}, cancel}
					args := []any{random.IntN(2), pop.sets[0], pop.sets[1], 1 + random.IntN(2)}
					go func() {
						defer close(pop.ended)
						pop.rows, pop.err = tryQuery(ctx, db, "BZMPOP ? 2 ? ? MIN COUNT ?", args...)
					}()
					pops = append(pops, pop)
				case choice < 6:
					added += 2
					args := []any{set(), added, set(), added + 1}
					acting.Go(func() { must(db.Exec(t.Context(), "BEGIN; ZADD ? 0 ?; ZADD ? 0 ?; COMMIT", args...)) })
				case choice < 7 && len(pops) > 0:
					acting.Go(pops[random.IntN(len(pops))].cancel)
				case choice < 8:
					time.Sleep(time.Second / 4)
				}
			}
			acting.Wait()
			synctest.Wait()
			pops = slices.DeleteFunc(pops, func(pop waiting) bool {
				select {
				case <-pop.ended:
				default:
					if left := query(t, db, "SELECT * FROM zsets WHERE key IN (?, ?)", pop.sets...); len(left) > 0 {
						t.Fatalf("a pop of %v waits beside %v", pop.sets, left)
					}
					return false
				}
				if pop.err != nil && !errors.Is(pop.err, context.Canceled) {
					t.Fatal(pop.err)
				}
				for _, row := range pop.rows {
					if taken[row[1]] {
						t.Fatalf("%v was popped twice", row)
					}
					taken[row[1]] = true
				}
				return true
			})
		}
		if left := len(query(t, db, "SELECT * FROM zsets")); len(taken)+left > added || len(taken) < added/2 {
			t.Errorf("of %d members, %d were taken and %d are left", added, len(taken), left)
		}
	})
}

func TestWaitingClaimsAreServedInOrderAcrossHandlesAndFewAreWoken(t *testing.T) {
	queueTest(t, func(c queueCase) {
		got, want := make([]string, 100), make([]string, 100)
		for i := range got {
			go func() { got[i] = must(c.db.Queue("q").Claim(c.ctx, time.Hour)).Job }()
			synctest.Wait()
		}
		for i := 0; i < len(want); i += 2 {
			want[i], want[i+1] = fmt.Sprint(i, "a"), fmt.Sprint(i, "b")
			before := statementsRun(c.db)
			exec(c, c.db, "ZADD q 0 ? 0 ?", want[i], want[i+1])
			synctest.Wait()
			if run := statementsRun(c.db) - before; run > 20 {
				c.Fatalf("two jobs made %d statements run", run)
			}
		}
		if diff := cmp.Diff(want, got); diff != "" {
			c.Errorf("(-want +got):\n%s", diff)
		}
	})
}
