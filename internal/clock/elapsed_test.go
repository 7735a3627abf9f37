package clock

import (
	"testing"
	"time"
)

func TestCoarseCatchesUpWithElapsed(t *testing.T) {
	for range 3 {
		for target := Elapsed(); Coarse() < target; time.Sleep(time.Millisecond) {
			if Elapsed()-target > time.Minute {
				t.Fatalf("at %v, Coarse still gives %v", Elapsed(), Coarse())
			}
		}
		if coarse, exact := Coarse(), Elapsed(); coarse > exact {
			t.Errorf("Coarse gave %v before Elapsed gave %v", coarse, exact)
		}
	}
}
