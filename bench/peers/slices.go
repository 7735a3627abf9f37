package main

import (
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// A shared machine's speed changes from one second to the next, by more than two builds of Sett differ. So with
// -slice both run at once, and each is stopped while the other has its slice. They then meet the same changes.

// runInSlices runs the children to their ends. One that is left alone still gets only its share of the time.
func runInSlices(slice time.Duration, children []*exec.Cmd) error {
	errs := make([]error, len(children))
	var running sync.WaitGroup
	for i, child := range children {
		if errs[i] = child.Start(); errs[i] == nil {
			signal(child, syscall.SIGSTOP)
			running.Go(func() { errs[i] = child.Wait() })
		}
	}
	ended := make(chan struct{})
	go func() {
		running.Wait()
		close(ended)
	}()
	for {
		for _, child := range children {
			signal(child, syscall.SIGCONT)
			select {
			case <-ended:
				return errors.Join(errs...)
			case <-time.After(slice):
				signal(child, syscall.SIGSTOP)
			}
		}
	}
}

func signal(child *exec.Cmd, what syscall.Signal) {
	if child.Process != nil {
		_ = child.Process.Signal(what) // which fails only if it has ended
	}
}
