package executor

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestLabelsKeepTheOrderAndStayShort(t *testing.T) {
	const n = 5000
	random := rand.New(rand.NewPCG(1, 2))
	for name, c := range map[string]struct {
		nth     func(i int) int
		longest int
	}{
		"rising":      {func(i int) int { return i }, 8},
		"falling":     {func(i int) int { return n - i }, 8},
		"random":      {func(int) int { return random.IntN(n) }, 24},
		"seven runs":  {func(i int) int { return i%7*n + i }, 24},
		"toward half": {func(i int) int { return []int{i, 2*n - i}[i%2] }, n / 2},
	} {
		var l labels
		given := map[string]string{}
		for i := range n {
			text := fmt.Sprintf("%06d", c.nth(i))
			label, isNew := l.of(text, strings.Compare)
			if earlier, known := given[text]; known == isNew || known && earlier != label || len(label) > c.longest {
				t.Fatalf("%s: %s gets %x, new: %t, after %x", name, text, label, isNew, earlier)
			}
			given[text] = label
		}
		previous := ""
		for _, text := range slices.Sorted(maps.Keys(given)) {
			if given[text] <= previous {
				t.Fatalf("%s: the label of %s is out of order", name, text)
			}
			previous = given[text]
		}
	}
}
