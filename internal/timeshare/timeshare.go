//go:build unix

// Package timeshare lets a benchmark compare programs that differ by little.
//
// A shared machine's speed changes from one second to the next, often by more than that difference. So the programs run at
// once, and each is stopped, with all its background work, while another has its slice of time. They then meet the same changes.
package timeshare

import (
	"errors"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// Run runs the children to their ends. One that is left alone still gets only its share of the time.
func Run(slice time.Duration, children ...*exec.Cmd) error {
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
