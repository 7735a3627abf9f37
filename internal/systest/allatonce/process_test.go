//go:build linux

package allatonce

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

// A process is the parent's handle on a victim.
type process struct {
	command *exec.Cmd
	// reached has a channel for each event that a strike can be aimed at, which is closed when it is heard.
	reached map[eventKind]chan struct{}
	hung    atomic.Bool

	// ended is closed once the victim is dead. Only then may the fields below be read.
	ended  chan struct{}
	events []event
	stderr bytes.Buffer
}

// startVictim sets a watchdog, which makes a victim that lives too long print its goroutines and die.
func startVictim(o orders, patience time.Duration) (*process, error) {
	encoded, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	p := &process{command: self(victimVariable + "=" + string(encoded)), reached: map[eventKind]chan struct{}{}, ended: make(chan struct{})}
	for _, kind := range []eventKind{opening, started, closing, finished} {
		p.reached[kind] = make(chan struct{})
	}
	p.command.Stderr = &p.stderr
	output, err := p.command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	watchdog := time.AfterFunc(patience, func() {
		p.hung.Store(true)
		_ = p.command.Process.Signal(syscall.SIGQUIT) // It fails only if the victim is dead already.
	})
	go func() {
		defer close(p.ended)
		defer watchdog.Stop()
		for lines := json.NewDecoder(output); ; {
			var e event
			if lines.Decode(&e) != nil {
				break
			}
			if p.events = append(p.events, e); p.reached[e.Kind] != nil {
				close(p.reached[e.Kind])
			}
		}
		_ = p.command.Wait() // A victim never ends well, and ProcessState says how it did.
	}()
	return p, nil
}

// await returns this long after the victim has told of an event, or as soon as it is dead.
func (p *process) await(kind eventKind, delay time.Duration) {
	select {
	case <-p.reached[kind]:
		time.Sleep(delay)
	case <-p.ended:
	}
}

// kill may be called for a victim that is dead.
func (p *process) kill() {
	_ = p.command.Process.Kill()
	<-p.ended
}

// stop returns once no thread of the victim can run. One that is in a sync finishes that first.
func (p *process) stop() error {
	_ = p.command.Process.Signal(syscall.SIGSTOP) // A dead victim has no threads to wait for.
	for ; ; time.Sleep(time.Millisecond) {
		threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.command.Process.Pid))
		running := false
		for _, thread := range threads {
			status, _ := os.ReadFile(thread) // One that has just ended is not listed the next time.
			running = running || !bytes.Contains(status, []byte("State:\tT"))
		}
		if err != nil || !running {
			return err
		}
	}
}

// last returns the latest event of a kind, if the victim told any.
func (p *process) last(kind eventKind) (_ event, told bool) {
	for i := len(p.events) - 1; i >= 0; i-- {
		if p.events[i].Kind == kind {
			return p.events[i], true
		}
	}
	return event{}, false
}

func (p *process) told(kind eventKind) bool {
	_, told := p.last(kind)
	return told
}

// diedOfFullDisk reports whether SIGBUS ended the victim once its shortage had begun.
// The end of the shortage is no bound, since the signal may be raised before it and handled after.
func (p *process) diedOfFullDisk() bool {
	return p.told(shortageBegins) && strings.Contains(p.stderr.String(), "[signal SIGBUS")
}

// fault says why the victim ended, unless that was by its parent's kill and without complaint.
func (p *process) fault(o orders) error {
	status := p.command.ProcessState.Sys().(syscall.WaitStatus)
	switch {
	case p.hung.Load():
		idle := map[string]bool{}
		for name := range o.Pauses {
			idle[name] = true
		}
		for _, e := range p.events {
			if e.Kind == acknowledged {
				delete(idle, e.Feature)
			}
		}
		refusal, _ := p.last(refused)
		return fmt.Errorf("the victim hung, or its writes never worked again\nfeatures that took no step: %v\nlast refusal: %s\n%s",
			slices.Sorted(maps.Keys(idle)), refusal.Error, &p.stderr)
	case status.Signal() != syscall.SIGKILL || p.stderr.Len() > 0:
		return fmt.Errorf("the victim failed (%v): %s", p.command.ProcessState, &p.stderr)
	}
	return nil
}
