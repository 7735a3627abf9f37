package treap_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/settdb/sett/kv/local/treap"
)

func TestAdditionsGoToTheEntryAtOrBelowTheirKey(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	key := func(n int) string { return fmt.Sprintf("%03d", n) }
	var tree *treap.Tree[struct{}]
	weights := map[string]int32{}
	for n := 10; n < 500; n += 10 {
		tree, weights[key(n)] = tree.Put(key(n), struct{}{}, 100), 100
	}
	check := func(tree *treap.Tree[struct{}], weights map[string]int32) {
		t.Helper()
		var before int64
		for _, start := range slices.Sorted(maps.Keys(weights)) {
			if p := tree.Floor([]byte(start + "+")); p.At.Key != start || p.At.Weight != weights[start] || p.Before != before {
				t.Fatalf("%s has %d after %d, want %s with %d after %d", p.At.Key, p.At.Weight, p.Before, start, weights[start], before)
			}
			before += int64(weights[start])
		}
		if tree.Sum() != before {
			t.Fatalf("the sum is %d, want %d", tree.Sum(), before)
		}
	}
	for range 200 {
		oldTree, oldWeights := tree, maps.Clone(weights)
		additions := make([]treap.Addition, random.IntN(60))
		for i := range additions {
			n, weight := random.IntN(500), random.Int32N(3)-1
			if additions[i] = (treap.Addition{Key: []byte(key(n)), Weight: weight}); n >= 10 {
				weights[key(n-n%10)] += weight
			}
		}
		told := map[string]int32{}
		tree = tree.Add(additions, func(at *treap.Tree[struct{}]) { told[at.Key] = at.Weight })
		check(tree, weights)
		check(oldTree, oldWeights)
		changed := maps.Clone(weights)
		maps.DeleteFunc(changed, func(start string, weight int32) bool { return weight == oldWeights[start] })
		if !maps.Equal(told, changed) {
			t.Fatalf("told of %v, want %v", told, changed)
		}
	}
}
