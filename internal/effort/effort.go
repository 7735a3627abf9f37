// Package effort tells a test how much work to do. There are three levels:
//
//	go test -short ./...       the least, for runs under the race detector
//	go test ./...              a few minutes in all
//	SETT_LONG=1 go test ./...  the long forms, which .ci/run asks for
//
// The switch is a variable of the environment because a flag would have to be
// defined in every package that ./... names.
package effort

import (
	"os"
	"testing"
)

// Long reports whether the long forms are asked for. -short overrides that.
func Long() bool { return os.Getenv("SETT_LONG") == "1" && !testing.Short() }

// Pick returns the size for the level of this run.
func Pick[T any](short, usual, long T) T {
	switch {
	case testing.Short():
		return short
	case Long():
		return long
	}
	return usual
}
