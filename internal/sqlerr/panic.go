package sqlerr

import (
	"fmt"
	"runtime/debug"
)

// Catch is deferred to turn a panic into an error, so that the work rolls back as after any other.
func Catch(err *error) {
	if recovered := recover(); recovered != nil {
		*err = FromPanic(recovered)
	}
}

// FromPanic describes a panic that is being recovered, with its stack.
func FromPanic(recovered any) error {
	cause, isError := recovered.(error)
	if !isError {
		cause = fmt.Errorf("%v", recovered)
	}
	return fmt.Errorf("internal error, please report it: %w\n%s", cause, debug.Stack())
}
