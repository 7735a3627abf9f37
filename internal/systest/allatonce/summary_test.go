//go:build linux

package allatonce

import (
	"fmt"
	"strings"
	"time"
)

// A summary counts what a run has done.
type summary struct {
	started time.Time
	rounds  map[strike]map[syncMode]int
	moments map[moment]int
	steps   map[string]int
	// refusals are the errors that shortages excused, and busErrors the deaths that they did.
	refusals, busErrors int
	// setbacks are the power cuts that lost commits, as sync=off and a waived sync allow. They show that the cuts are real.
	setbacks int
	// The archive was restored to its latest commit, to other moments, and in place of a folder that was thrown away.
	restores, restoredMoments, lostFolders int
	// gaps are the moments that could not be restored because the disk was full.
	gaps int
}

func newSummary() summary {
	s := summary{started: time.Now(), rounds: map[strike]map[syncMode]int{}, moments: map[moment]int{}, steps: map[string]int{}}
	for _, kind := range strikes {
		s.rounds[kind] = map[syncMode]int{}
	}
	return s
}

func (s *summary) addRound(r round, wentBack bool) {
	if wentBack {
		s.setbacks++
	}
	s.rounds[r.strike][r.Database.Sync]++
	s.moments[r.Moment]++
}

func (s *summary) kills() int { return s.rounds[kill][syncFull] + s.rounds[kill][syncOff] }

func (s *summary) addEvents(events []event) {
	for _, e := range events {
		switch e.Kind {
		case acknowledged:
			s.steps[e.Feature]++
		case refused:
			s.refusals++
		}
	}
}

func (s *summary) String() string {
	var rounds, steps []string
	total := 0
	for _, kind := range strikes {
		full, off := s.rounds[kind][syncFull], s.rounds[kind][syncOff]
		rounds, total = append(rounds, fmt.Sprintf("%s %d+%d", kind, full, off)), total+full+off
	}
	for _, f := range features {
		steps = append(steps, fmt.Sprint(f.name, " ", s.steps[f.name]))
	}
	return fmt.Sprintf("%d strikes passed in %v (sync=full+off: %s; %d in Open, %d in Close); %d cuts went back, %d refusals, %d deaths by SIGBUS; "+
		"restores of the archive: %d to its end, %d to random moments, %d of lost folders, %d moments in gaps; steps: %s",
		total, time.Since(s.started).Round(time.Second), strings.Join(rounds, ", "), s.moments[inOpen], s.moments[inClose],
		s.setbacks, s.refusals, s.busErrors, s.restores, s.restoredMoments, s.lostFolders, s.gaps, strings.Join(steps, ", "))
}
