//go:build !linux

package lsm

import "os"

// These only save time on Linux.

func startWriteback(*os.File, int, int) {}

func offerCore() {}
