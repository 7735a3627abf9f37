//go:build linux

package allatonce

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// A strike is what befalls a victim. Its value is its name in the flags.
type strike string

const (
	kill          strike = "kill"
	powerCut      strike = "cut"
	noSpace       strike = "space"
	noInodes      strike = "inodes"
	noDescriptors strike = "descriptors"
)

var strikes = []strike{kill, powerCut, noSpace, noInodes, noDescriptors}

func (s strike) needsDisk() bool { return s == powerCut || s == noSpace || s == noInodes }

func (s strike) isShortage() bool { return s != kill && s != powerCut }

// A round is one strike and the orders of its victim. The seed fixes those, but not how the victim's goroutines interleave.
type round struct {
	number int
	strike strike
	orders
	// The victim is killed, or loses power, this long after it tells of aim.
	aim   eventKind
	delay time.Duration
	// attaches says that the parent attaches to the victim.
	attaches bool
}

func planRound(number int, s strike, running []feature, random *rand.Rand) round {
	r := round{number: number, strike: s, aim: finished}
	r.Seed = random.Uint64()
	r.Work = 100*time.Millisecond + upTo(random, 2*time.Second)
	if testing.Short() {
		r.Work /= 2
	}
	r.Moment = pick(random, atWork, atWork, atWork, atWork, atWork, atWork, inOpen, inClose)
	// A thorough round cannot end until every feature has taken a step, so one that is stuck fails the run.
	if r.Thorough = number%16 == 1; r.Thorough {
		r.Moment = atWork
	}
	// Each round has its own mixture: some faults need a busy store, and others a quiet one.
	r.Pauses = map[string]time.Duration{}
	for _, f := range running {
		if r.Pauses[f.name] = pick(random, f.pause/4, f.pause, f.pause, f.pause*4); r.Thorough {
			r.Pauses[f.name] = f.pause / 2
		}
	}
	switch {
	case s.isShortage():
		r.Shortage = planShortage(s, random)
		r.Work /= 2
	case r.Moment == inOpen:
		r.aim, r.delay = opening, upTo(random, pick(random, 30*time.Millisecond, 300*time.Millisecond))
	case r.Moment == inClose:
		r.aim, r.delay = closing, upTo(random, pick(random, 30*time.Millisecond, 300*time.Millisecond))
	}
	// The parent must not take over on a disk that is full, or tidy the folder just before a power cut.
	_, r.attaches = r.Pauses[attached.name]
	r.attaches = r.attaches && (r.Moment == atWork && !r.Shortage.takesReserve() || r.Moment == inClose && s == kill)
	return r
}

// prelude returns a round that leaves the folder in need of recovery, for r to strike in.
func (r round) prelude() round {
	r.strike, r.Moment, r.Shortage, r.aim, r.delay = kill, atWork, nil, finished, 0
	return r
}

func (r round) String() string {
	text := fmt.Sprintf("round %d: %s %s, sync=%s, leaf_cache=%s", r.number, r.strike, r.Moment, r.Database.Sync, r.Database.LeafCache)
	if r.Database.Encrypted {
		text += ", encrypted"
	}
	if s := r.Shortage; s != nil {
		text += fmt.Sprintf(", %d to spare", s.Spare)
		if s.Burst > 0 {
			text += fmt.Sprint(", in bursts of ", s.Burst.Round(time.Millisecond))
		}
	}
	return text
}
