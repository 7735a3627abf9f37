package s3test

import (
	"os/exec"
	"syscall"
)

// endWithThisProcess keeps a test that panics or times out from leaving its server behind.
func endWithThisProcess(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
