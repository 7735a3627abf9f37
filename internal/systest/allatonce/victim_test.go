//go:build linux

package allatonce

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/settdb/sett"
)

// A moment is the part of a victim's life in which a strike falls.
type moment string

const (
	atWork  moment = "at work"
	inOpen  moment = "in Open"
	inClose moment = "in Close"
)

// The orders of a victim say what it does. Kills and power cuts come from outside, but it makes its own shortage.
type orders struct {
	Seed     uint64
	Database database
	Backups  string
	// Pauses has the longest rest between two steps, for each feature that is to run.
	Pauses map[string]time.Duration
	// Work is how long the features run before the strike. If Thorough, each must also have taken a step.
	Work     time.Duration
	Thorough bool
	Moment   moment
	Shortage *shortage
}

// A victim is this test binary, started again to run the features until it is struck.
type victim struct {
	orders
	db *sett.DB
	// trouble is odd during a shortage, until writes work again, and from the start of Close.
	// A call may fail if that was so at any time while it ran.
	trouble atomic.Int64
	commits atomic.Int64
	closing atomic.Bool
}

// must ends a victim that has found a fault. The parent shows what it printed.
func must(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// live never returns, so that every victim ends by its parent's hand.
func (v *victim) live() {
	must(limitDescriptors())
	v.open()
	firstSteps := v.startWorkers()
	time.Sleep(v.Work)
	if v.Thorough {
		for range cap(firstSteps) {
			<-firstSteps
		}
	}
	switch {
	case v.Moment == inClose:
		v.close()
	case v.Shortage != nil:
		if v.Moment == atWork {
			v.trouble.Add(1)
			v.Shortage.during(v.Database.Dir, func() { time.Sleep(v.Shortage.Length) })
		}
		v.awaitWrites()
	}
	tell(event{Kind: finished})
	time.Sleep(24 * time.Hour)
}

func (v *victim) open() {
	tell(event{Kind: opening})
	var err error
	if v.Moment == inOpen && v.Shortage != nil {
		v.trouble.Add(1)
		v.Shortage.during(v.Database.Dir, func() { v.db, err = v.Database.serving(v.Backups).open() })
		excuse(err)
	}
	if v.db == nil {
		v.db, err = v.Database.serving(v.Backups).open()
		must(err)
	}
	tell(event{Kind: opened})
}

// close does not wait for the workers, so it ends their transactions, builds and backups.
func (v *victim) close() {
	v.trouble.Add(1)
	v.closing.Store(true)
	tell(event{Kind: closing})
	var err error
	if v.Shortage == nil {
		must(closeWithin(v.db))
	} else {
		v.Shortage.during(v.Database.Dir, func() { err = v.db.Close() })
		excuse(err)
	}
	if err == nil {
		tell(event{Kind: closed})
	}
}

// awaitWrites waits until writes work again after a shortage, and then lets the features run for a
// while with no excuse. The database may take its time, but only the watchdog limits that.
func (v *victim) awaitWrites() {
	await := func(commits int) {
		for goal := v.commits.Load() + int64(commits); v.commits.Load() < goal; {
			time.Sleep(time.Millisecond)
		}
	}
	await(2 * len(v.Pauses)) // Each worker may have had one commit under way.
	v.trouble.Add(1)
	await(2 * len(v.Pauses))
	time.Sleep(v.Work / 2)
}

// startWorkers returns a channel on which each worker sends once, after its first step. Its capacity is their number.
func (v *victim) startWorkers() <-chan struct{} {
	at, err := readPosition(context.Background(), v.db)
	must(err)
	for name, n := range at {
		tell(event{Kind: resumed, Feature: name, Step: n})
	}
	tell(event{Kind: started})
	workers := len(v.Pauses)
	if _, runs := v.Pauses[attached.name]; runs { // in the parent
		workers--
	}
	firstSteps := make(chan struct{}, workers)
	for i, f := range features {
		if pause, runs := v.Pauses[f.name]; runs && f.name != attached.name {
			f.pause = pause
			w := &worker{feature: f, db: v.db, random: rand.New(rand.NewPCG(v.Seed, uint64(i))), backups: v.Backups, source: v.Database}
			go v.work(w, at[f.name]+1, firstSteps)
		}
	}
	return firstSteps
}

func (v *victim) work(w *worker, first int, firstSteps chan<- struct{}) {
	for n := first; !v.closing.Load(); {
		time.Sleep(upTo(w.random, w.pause))
		before := v.trouble.Load()
		switch err := w.take(context.Background(), n); {
		case err == nil:
			tell(w.acknowledgement(n))
			if v.commits.Add(1); n == first {
				firstSteps <- struct{}{}
			}
			n++
		case before%2 == 0 && v.trouble.Load() == before:
			must(err)
		case v.closing.Load() && isExcusable(err):
			return
		default:
			excuse(err)
		}
	}
}

// excuse reports an error that was met in a shortage, and ends the victim unless a shortage can explain it.
func excuse(err error) {
	if err == nil {
		return
	}
	if !isExcusable(err) {
		must(err)
	}
	tell(event{Kind: refused, Error: err.Error()})
}

// These faults have no error value of their own: a caught panic, and a schema that has lost something.
var faultMessage = regexp.MustCompile(`internal error|no such (table|index|column)`)

// isExcusable is false for every error that shows a panic, damage or wrong rows.
func isExcusable(err error) bool {
	for _, fault := range []error{errWrong, sett.ErrCorrupt, sett.ErrNoRows, sett.ErrClaimLost} {
		if errors.Is(err, fault) {
			return false
		}
	}
	_, violated := errors.AsType[*sett.ConstraintError](err)
	return !violated && !faultMessage.MatchString(err.Error())
}
