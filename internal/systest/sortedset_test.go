package systest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
)

func zcheck(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func zerr[T any](_ T, err error) error { return err }

func zwantErr(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got error %v, want %v", got, want)
	}
}

// zrolledBack runs write in a transaction that then rolls back.
func zrolledBack(t testing.TB, db *sett.DB, write func(*sett.Tx)) {
	t.Helper()
	undo := errors.New("undo")
	zwantErr(t, db.Update(t.Context(), func(tx *sett.Tx) error { write(tx); return undo }), undo)
}

// A zmodel is a sorted set as a map.
type zmodel map[string]float64

func (m zmodel) members(reversed bool, wanted func(sett.Member) bool) (members []sett.Member) {
	for name, score := range m {
		members = append(members, sett.Member{Name: name, Score: score})
	}
	slices.SortFunc(members, func(a, b sett.Member) int {
		return cmp.Or(cmp.Compare(a.Score, b.Score), strings.Compare(a.Name, b.Name))
	})
	if reversed {
		slices.Reverse(members)
	}
	for i := range members {
		members[i].Rank = int64(i)
	}
	return slices.DeleteFunc(members, func(member sett.Member) bool { return !wanted(member) })
}

func (m zmodel) remove(members []sett.Member) int64 {
	for _, member := range members {
		delete(m, member.Name)
	}
	return int64(len(members))
}

// step makes one random call on both the set and the model.
func (m zmodel) step(t *testing.T, set *sett.SortedSet, random *rand.Rand) {
	ctx, reversed := t.Context(), random.IntN(2) == 0
	if reversed {
		set = set.Reverse()
	}
	score := func() float64 {
		return []float64{math.Inf(-1), math.Inf(1), 0.1, 1e300, float64(random.IntN(40) - 20)}[min(random.IntN(20), 4)]
	}
	name := []string{"", "'; --", "\x00", "\xff", "1.0", fmt.Sprint(random.IntN(300))}[min(random.IntN(50), 5)]
	low, high, n, size := score(), score(), random.Int64N(8), int64(len(m))
	first, last := random.Int64N(2*size+9)-size-4, random.Int64N(2*size+9)-size-4
	fromStart := func(at int64) int64 {
		if at < 0 {
			return at + size
		}
		return at
	}
	slice := m.members(reversed, func(x sett.Member) bool { return fromStart(first) <= x.Rank && x.Rank <= fromStart(last) })
	band := m.members(reversed, func(x sett.Member) bool { return low <= x.Score && x.Score <= high })
	me, absent := sett.Member{}, sett.ErrNoRows
	if found := m.members(reversed, func(x sett.Member) bool { return x.Name == name }); len(found) > 0 {
		me, absent = found[0], nil
	}
	expect := func(call string, want any, wantErr error) func(any, error) {
		return func(got any, err error) {
			if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" || !errors.Is(err, wantErr) {
				t.Fatalf("%s, reversed %v, member %q, scores %v to %v, positions %d to %d, n %d: error %v (-want +got):\n%s",
					call, reversed, name, low, high, first, last, n, err, diff)
			}
		}
	}
	switch kind := random.IntN(200); {
	case kind == 0:
		expect("RemoveSlice", m.remove(slice), nil)(set.RemoveSlice(ctx, first, last))
	case kind == 1:
		expect("RemoveBand", m.remove(band), nil)(set.RemoveBand(ctx, low, high))
	case kind < 10:
		delete(m, name)
		expect("Remove", absent == nil, nil)(set.Remove(ctx, name))
	case kind < 80:
		m[name] = low
		zcheck(t, set.Add(ctx, name, low))
	case kind < 130 && math.IsNaN(m[name]+low):
		wantError(t, zerr(set.Increment(ctx, name, low)), "would give NaN")
	case kind < 130:
		m[name] += low
		expect("Increment", m[name], nil)(set.Increment(ctx, name, low))
	default:
		around := m.members(reversed, func(x sett.Member) bool { return absent == nil && max(x.Rank-me.Rank, me.Rank-x.Rank) <= n })
		expect("Score", me.Score, absent)(set.Score(ctx, name))
		expect("Rank", me.Rank, absent)(set.Rank(ctx, name))
		expect("Around", around, absent)(set.Around(ctx, name, n))
		expect("Slice", slice, nil)(set.Slice(ctx, first, last))
		expect("Count", int64(len(band)), nil)(set.Count(ctx, low, high))
		expect("Band", band, nil)(set.Band(ctx, low, high, -1))
		expect("limited Band", band[:min(int(n), len(band))], nil)(set.Band(ctx, low, high, n))
	}
}

func TestSortedSetAgreesWithAMap(t *testing.T) {
	db, random := openDB(t, ":memory:"), rand.New(rand.NewPCG(5, 6))
	names, models := []string{"s", "s\x00"}, []zmodel{{}, {}}
	for range effort.Pick(150, 1000, 1000) {
		i := random.IntN(len(names))
		models[i].step(t, db.SortedSet(names[i]), random)
		zcheck(t, db.Update(t.Context(), func(tx *sett.Tx) error {
			models[i].step(t, tx.SortedSet(names[i]), random)
			models[i].step(t, tx.SortedSet(names[i]), random)
			return nil
		}))
	}
}

func TestSortedSetRefusesBadArgumentsAndChangesNothing(t *testing.T) {
	ctx, db := t.Context(), openDB(t, ":memory:")
	set, nan := db.SortedSet("s"), math.NaN()
	zcheck(t, set.Add(ctx, "a", math.Inf(1)))
	for _, err := range []error{
		set.Add(ctx, "a", nan),
		zerr(set.Increment(ctx, "b", nan)),
		zerr(set.Increment(ctx, "a", math.Inf(-1))),
		zerr(set.Band(ctx, nan, 1, -1)),
		zerr(set.Count(ctx, 1, nan)),
		zerr(set.RemoveBand(ctx, nan, nan)),
	} {
		wantError(t, err, `sorted set "s"`, "NaN")
	}
	wantError(t, zerr(set.Around(ctx, "a", -1)), "negative")
	wantError(t, set.Add(ctx, strings.Repeat("m", 1<<16), 1), "limit")
	wantRows(t, db, "SELECT * FROM zsets", []any{"s", "a", math.Inf(1)})
}

func TestConcurrentIncrementsAllCount(t *testing.T) {
	db := openDB(t, ":memory:")
	set := db.SortedSet("s")
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for range 50 {
				if _, err := set.Increment(t.Context(), "a", 1); err != nil {
					t.Error(err)
				}
			}
		})
	}
	callers.Wait()
	wantRows(t, db, "SELECT score FROM zsets", []any{400.0})
}

func TestHandlesEndWithTheirTransaction(t *testing.T) {
	ctx, db := t.Context(), openDB(t, ":memory:")
	var set *sett.SortedSet
	var q *sett.Queue
	zcheck(t, db.View(ctx, func(tx *sett.Tx) error {
		set, q = tx.SortedSet("s"), tx.Queue("q")
		zwantErr(t, set.Add(ctx, "a", 1), sett.ErrReadOnly)
		zwantErr(t, zerr(q.Claim(ctx, 1)), sett.ErrReadOnly)
		return nil
	}))
	zwantErr(t, zerr(set.Score(ctx, "a")), sett.ErrTxDone)
	zwantErr(t, q.Ack(ctx, sett.Claim{}), sett.ErrTxDone)
}
