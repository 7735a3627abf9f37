//go:build !linux

package etcdtest

import "os/exec"

// DieWithTest keeps a process from outliving a test that panics or is killed. It works only on Linux.
func DieWithTest(*exec.Cmd) {}
