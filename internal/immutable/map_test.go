package immutable

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestEverySnapshotAgreesWithACopiedMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	snapshots, models := []Map[string]{{}}, []map[string]string{{}}
	for step := range 500 {
		m, model := snapshots[step], maps.Clone(models[step])
		if key := strconv.Itoa(random.IntN(150)); random.IntN(3) == 0 {
			m.Delete([]byte(key))
			delete(model, key)
		} else {
			model[key] = key + "=" + strconv.Itoa(step)
			m.Put([]byte(key), model[key])
		}
		snapshots, models = append(snapshots, m), append(models, model)
	}
	for step, m := range snapshots {
		for _, prefix := range []string{"", "1", "12", "x"} {
			var want []string
			for _, key := range slices.Sorted(maps.Keys(models[step])) {
				if strings.HasPrefix(key, prefix) {
					want = append(want, models[step][key])
				}
			}
			if got := slices.Collect(m.Under([]byte(prefix))); !slices.Equal(got, want) || m.Get([]byte(prefix)) != models[step][prefix] {
				t.Fatalf("step %d, under %q: got %v, want %v", step, prefix, got, want)
			}
		}
	}
}
