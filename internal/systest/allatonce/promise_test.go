//go:build linux

package allatonce

import (
	"errors"
	"fmt"
	"maps"
)

// The promises of a database bound the position at which it may open.
type promises struct {
	// told has each feature's last step that was acknowledged or seen. A worker takes one
	// step at a time, so the database can be at most one further.
	told position
	// least has the steps that must have survived. Only a power cut leaves them behind told.
	least position
	// closed is where the database was last closed, which makes it durable in either mode.
	closed position
	// archived has the steps that the archive has confirmed.
	archived position
}

// promisesAt returns those of a database that has been closed at a position.
func promisesAt(at position) promises {
	return promises{told: maps.Clone(at), least: maps.Clone(at), closed: maps.Clone(at), archived: maps.Clone(at)}
}

// hear takes in what a victim has told. The steps that it resumed at must keep the earlier promises.
func (p *promises) hear(events []event) error {
	for _, e := range events {
		switch e.Kind {
		case resumed:
			if err := p.checkStep(e.Feature, e.Step); err != nil {
				return fmt.Errorf("in the victim's opening: %w", err)
			}
			fallthrough
		case acknowledged, seen:
			p.told[e.Feature] = max(p.told[e.Feature], e.Step)
		case archived:
			p.archived[e.Feature] = max(p.archived[e.Feature], e.Step)
		case closed:
			p.closed = maps.Clone(p.told)
		}
	}
	p.least = maps.Clone(p.told)
	return nil
}

// forgiveUnsynced allows for a power cut, which may lose the steps that did not wait for a sync.
func (p *promises) forgiveUnsynced(mode syncMode) {
	for _, f := range features {
		if mode == syncOff || f.waivesSync {
			p.least[f.name] = p.closed[f.name]
		}
	}
}

func (p *promises) check(at position) error {
	var faults []error
	for _, f := range features {
		faults = append(faults, p.checkStep(f.name, at[f.name]))
	}
	return errors.Join(faults...)
}

// checkArchived is check for a restore of the archive, which may lack what it has not confirmed.
func (p *promises) checkArchived(at position) error {
	return (&promises{told: p.told, least: p.archived}).check(at)
}

func (p *promises) checkStep(feature string, n int) error {
	switch {
	case n < p.least[feature]:
		return fmt.Errorf("a commit is lost: %s is at step %d, and was promised %d", feature, n, p.least[feature])
	case n > p.told[feature]+1:
		return fmt.Errorf("%s is at step %d, but began none after %d", feature, n, p.told[feature]+1)
	}
	return nil
}
