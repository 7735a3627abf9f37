package etcdtest

import (
	"os/exec"
	"syscall"
)

// DieWithTest keeps a process from outliving a test that panics or is killed. It works only on Linux.
func DieWithTest(process *exec.Cmd) {
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
