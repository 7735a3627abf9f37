package systest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// A waitContext tells each time that something begins to wait on it.
type waitContext struct {
	context.Context
	waits chan struct{}
}

func (c waitContext) Done() <-chan struct{} {
	select {
	case c.waits <- struct{}{}:
	default:
	}
	return c.Context.Done()
}

// A blockedPop runs in the background.
type blockedPop struct {
	waits, ended chan struct{}
	rows         [][]any
	err          error
}

// blockPop returns once the pop is waiting.
func blockPop(ctx context.Context, t *testing.T, db *sett.DB, command string, args ...any) *blockedPop {
	t.Helper()
	pop := &blockedPop{waits: make(chan struct{}, 1), ended: make(chan struct{})}
	go func() {
		defer close(pop.ended)
		pop.rows, pop.err = tryQuery(waitContext{ctx, pop.waits}, db, command, args...)
	}()
	pop.wantWaiting(t)
	return pop
}

func (p *blockedPop) wantWaiting(t *testing.T) {
	t.Helper()
	select {
	case <-p.waits:
	case <-p.ended:
		t.Fatalf("the pop did not wait, but gave %v, %v", p.rows, p.err)
	}
}

func (p *blockedPop) want(t *testing.T, err error, rows ...[]any) {
	t.Helper()
	<-p.ended
	if diff := cmp.Diff(rows, p.rows); diff != "" || !errors.Is(p.err, err) {
		t.Errorf("got error %v, want %v; rows (-want +got):\n%s", p.err, err, diff)
	}
}

func TestABlockedPopIsWokenByAnyWriteThatFeedsIt(t *testing.T) {
	for _, feed := range []string{
		"ZADD q 1 job", "ZINCRBY q 1 job", "ZUNIONSTORE q 1 staged",
		"INSERT INTO zsets VALUES ('q', 'job', 1)", "UPDATE zsets SET key = 'q'",
		"BEGIN; ZADD q 0 undone; ROLLBACK; BEGIN; ZADD q 1 job; COMMIT",
	} {
		db := openDB(t, ":memory:")
		exec(t, db, "ZADD staged 1 job")
		pop := blockPop(t.Context(), t, db, "BZPOPMIN other ? ?", []byte("q"), 0)
		exec(t, db, feed)
		pop.want(t, nil, []any{"q", "job", 1.0})
		wantRows(t, db, "ZCARD q", []any{0})
	}
}

func TestABlockedPopSeesAllOfTheCommitThatWakesIt(t *testing.T) {
	db := openDB(t, ":memory:")
	pop := blockPop(t.Context(), t, db, "BZMPOP 1e12 ? a b MAX COUNT 2", 2)
	exec(t, db, "BEGIN; ZADD b 9 other; ZADD a 1 x; ZADD a 2 y 3 z; COMMIT")
	pop.want(t, nil, []any{"a", "z", 3.0}, []any{"a", "y", 2.0})
}

func TestABlockedPopEndsWithItsContextOrDatabase(t *testing.T) {
	db := openDB(t, ":memory:")
	ctx, cancel := context.WithCancel(t.Context())
	pop := blockPop(ctx, t, db, "BZPOPMAX q 0")
	cancel()
	pop.want(t, context.Canceled)

	pop = blockPop(t.Context(), t, db, "BZPOPMAX q 0")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	pop.want(t, sett.ErrClosed)
}

// Behind an idle transaction, a pop that asked for the turn would get ErrBusy.
func TestAPopOfEmptySetsNeverAsksForTheTurn(t *testing.T) {
	db := openDB(t, ":memory:?busy_timeout=1ms")
	pop := blockPop(t.Context(), t, db, "BZPOPMIN q 0")
	writer := openConn(t, db)
	exec(t, writer, "BEGIN; ZADD q 1 uncommitted")
	wantRows(t, db, "BZPOPMIN q 0.02")
	if got := columnNames(t, db, "BZMPOP 1e-9 1 q MIN"); got != "key member score" {
		t.Errorf("a pop that timed out has the columns %q", got)
	}
	_, err := db.Exec(t.Context(), "BZMPOP 0 1 q MIN COUNT ?", 0)
	wantError(t, err, "count should be greater than 0")
	exec(t, writer, "COMMIT")
	pop.want(t, nil, []any{"q", "uncommitted", 1.0})
}

func TestABlockingPopDoesNotWaitInATransactionOrUnderExplain(t *testing.T) {
	conn := openConn(t, openDB(t, ":memory:"))
	explain(t, conn, "ANALYZE BZPOPMIN q 0")
	exec(t, conn, "BEGIN")
	wantRows(t, conn, "BZPOPMIN q 0")
	exec(t, conn, "ZADD q 1 own")
	wantRows(t, conn, "BZPOPMIN q 0", []any{"q", "own", 1.0})
	if _, err := conn.Exec(t.Context(), "COMMIT; BEGIN READ ONLY; BZPOPMIN q 0"); !errors.Is(err, sett.ErrReadOnly) {
		t.Errorf("got %v in a read-only transaction", err)
	}
}

func TestEachOfManyBlockedPopsGetsAMemberOfItsOwn(t *testing.T) {
	db := openDB(t, ":memory:")
	var pops []*blockedPop
	var want, got []string
	for i := range 16 {
		pops, want = append(pops, blockPop(t.Context(), t, db, "BZPOPMIN q 0")), append(want, fmt.Sprintf("job%02d", i))
	}
	for pair := range slices.Chunk(want, 2) {
		exec(t, db, "ZADD q 1 ? 2 ?", pair[0], pair[1])
	}
	for _, pop := range pops {
		if <-pop.ended; pop.err != nil || len(pop.rows) != 1 {
			t.Fatalf("a pop gave %v, %v", pop.rows, pop.err)
		}
		got = append(got, pop.rows[0][1].(string))
	}
	slices.Sort(got)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
