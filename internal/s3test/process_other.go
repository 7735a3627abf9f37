//go:build !linux

package s3test

import "os/exec"

// endWithThisProcess does nothing, since only Linux can tie a child's life to its parent's.
func endWithThisProcess(*exec.Cmd) {}
