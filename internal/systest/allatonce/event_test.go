//go:build linux

package allatonce

import (
	"encoding/json"
	"os"
	"time"
)

// An event is a line that a victim prints for its parent.
type event struct {
	Kind    eventKind
	Feature string `json:",omitempty"`
	Step    int    `json:",omitempty"`
	Error   string `json:",omitempty"`
	// An acknowledged step was committed between Sent and Answered.
	Sent, Answered time.Time `json:",omitzero"`
}

type eventKind string

const (
	opening eventKind = "opening"
	opened  eventKind = "opened"
	closing eventKind = "closing"
	// closed follows a Close that succeeded.
	closed eventKind = "closed"
	// finished says that the victim has done all that it was told to, and waits for its end.
	finished eventKind = "finished"

	// resumed gives the step at which a feature was found on opening.
	resumed eventKind = "resumed"
	// started follows the last of those.
	started eventKind = "started"
	// acknowledged follows the answer to a commit.
	acknowledged eventKind = "acknowledged"
	// seen gives a step that a reader's snapshot has, which binds as an answer does.
	seen eventKind = "seen"
	// archived gives a step that the archive has confirmed.
	archived eventKind = "archived"
	// refused gives an error that a shortage excuses.
	refused eventKind = "refused"

	shortageBegins eventKind = "shortage begins"
)

// tell makes one system call, so what a victim has told survives it.
func tell(e event) { must(json.NewEncoder(os.Stdout).Encode(e)) }
