package mask_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/local"
	"github.com/settdb/sett/kv/mask"
)

const keys = 300

var space = []byte("@")

func key(i int) []byte { return fmt.Appendf(nil, "@%04d", i) }

// unlisted is a mask that declines to list its runs.
type unlisted struct{ mask.List }

func (unlisted) Runs(kv.Range, int64) (mask.List, bool, error) { return nil, false, nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// randomRuns hides single keys and ranges, some of which touch.
func randomRuns(random *rand.Rand) (runs mask.List, visible []string) {
	for i := 0; i < keys; {
		switch random.IntN(12) {
		case 0:
			end := i + 1 + random.IntN(40)
			runs, i = append(runs, mask.Run{Range: kv.Range{Start: key(i), End: key(end)}}), end
		case 1, 2, 3:
			runs, i = append(runs, mask.Key(key(i))), i+1
		default:
			visible, i = append(visible, string(key(i))), i+1
		}
	}
	return runs, visible
}

func drain(t *testing.T, cursor kv.Cursor, batchSize int) (all []string) {
	t.Helper()
	defer cursor.Close()
	for batchSize == 0 && cursor.Next() {
		all = append(all, string(cursor.Key()))
	}
	for batch := make([]kv.Pair, batchSize); batchSize > 0; {
		n := cursor.NextBatch(batch)
		if n == 0 {
			break
		}
		for _, pair := range batch[:n] {
			all = append(all, string(pair.Key))
		}
	}
	check(t, cursor.Err())
	return all
}

func TestAMaskedReaderMatchesASortedSlice(t *testing.T) {
	store, err := local.Open(kv.Options{})
	check(t, err)
	defer store.Close()
	tx, err := store.Begin(t.Context())
	check(t, err)
	for i := range keys {
		check(t, tx.Put(key(i), key(i)))
	}
	check(t, tx.Commit())
	snapshot, err := store.Snapshot()
	check(t, err)
	defer snapshot.Close()

	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		runs, visible := randomRuns(random)
		r := mask.Over(snapshot, []mask.Mask{runs, unlisted{runs}}[seed%2])
		from := random.IntN(keys)
		within := kv.Range{Start: key(from), End: key(from + random.IntN(keys))}
		want := slices.DeleteFunc(slices.Clone(visible), func(k string) bool { return !within.Holds([]byte(k)) })

		value, found, err := r.Get(key(from))
		if check(t, err); found != slices.Contains(visible, string(key(from))) || found && !bytes.Equal(value, key(from)) {
			t.Errorf("seed %d: Get gives %q, %v", seed, value, found)
		}
		n, err := r.Count(t.Context(), space, within)
		if check(t, err); n != int64(len(want)) {
			t.Errorf("seed %d: Count gives %d, want %d", seed, n, len(want))
		}
		for _, reverse := range []bool{false, true} {
			if got := drain(t, r.Scan(within, reverse), random.IntN(3)*5); !slices.Equal(got, want) {
				t.Errorf("seed %d: Scan gives %v, want %v", seed, got, want)
			}
			for _, skip := range []int{0, random.IntN(len(want) + 2), math.MaxInt} {
				got := drain(t, r.ScanFrom(t.Context(), space, within, reverse, int64(skip)), random.IntN(2))
				if rest := want[min(skip, len(want)):]; !slices.Equal(got, rest) {
					t.Errorf("seed %d: ScanFrom %d gives %v, want %v", seed, skip, got, rest)
				}
			}
			slices.Reverse(want)
		}
	}
}
