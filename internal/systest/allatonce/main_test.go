//go:build linux

package allatonce

import (
	"encoding/json"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const (
	victimVariable    = "SETT_SYSTEST_VICTIM"
	namespaceVariable = "SETT_SYSTEST_NAMESPACE"
)

var _, inPrivateNamespace = os.LookupEnv(namespaceVariable)

// TestMain turns the test binary into a victim, if it is started as one. Otherwise it runs the
// tests in a private mount namespace where that is allowed. Only a new process can have all its threads in one.
func TestMain(m *testing.M) {
	if encoded, isVictim := os.LookupEnv(victimVariable); isVictim {
		var v victim
		must(json.Unmarshal([]byte(encoded), &v.orders))
		v.live()
	}
	if !inPrivateNamespace {
		tests := self(namespaceVariable+"=1", os.Args[1:]...)
		tests.Stdout, tests.Stderr = os.Stdout, os.Stderr
		tests.SysProcAttr.Unshareflags = syscall.CLONE_NEWNS
		if tests.Start() == nil {
			_ = tests.Wait() // The exit code tells.
			os.Exit(tests.ProcessState.ExitCode())
		}
	}
	os.Exit(m.Run())
}

// self returns a command that starts this binary with one more variable, and that cannot outlive this process.
func self(variable string, args ...string) *exec.Cmd {
	command := exec.Command("/proc/self/exe", args...)
	command.Args[0] = os.Args[0]
	command.Env = append(os.Environ(), variable)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	return command
}
