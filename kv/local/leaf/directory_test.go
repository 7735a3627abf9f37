package leaf

import (
	"math/rand/v2"
	"testing"
)

func TestAFingerAgreesWithASearchWhicheverWayTheKeysGo(t *testing.T) {
	m, c := new(tree), New(1<<30, 0)
	m.write(c, 0, keyCount, "value")
	m.fill(c, 1000, 2000, m.now())
	m.fill(c, 3000, 4000, m.now())
	r, f := rand.New(rand.NewPCG(1, 2)), finger{directory: &c.directory}
	for range 2000 {
		n, step := 500+r.IntN(4000), r.IntN(81)-40
		for range r.IntN(10) {
			if key := keyOf(n); f.floor(key) != c.directory.seek(key, true).before() {
				t.Fatalf("the finger has the wrong leaf for %q, in steps of %d", key, step)
			}
			n += step
		}
	}
}
