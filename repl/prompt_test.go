package repl

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

func TestAnInterruptionHidesNothingButItself(t *testing.T) {
	inDoubt := fmt.Errorf("%w, after %w", sett.ErrCommitUnknown, context.Canceled)
	for want, err := range map[string]error{
		"\nInterrupted.\n":                      fmt.Errorf("today.bak: %w", context.Canceled),
		"\nInterrupted.\nError: away\\x1b[2J\n": errors.Join(context.Canceled, errors.New("away\x1b[2J")),
		"Error: " + inDoubt.Error() + "\n":      inDoubt,
	} {
		var got strings.Builder
		if printFailure(&got, err); got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	}
}
