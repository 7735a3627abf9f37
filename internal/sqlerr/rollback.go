package sqlerr

import (
	"errors"
	"fmt"
)

// AfterRollback returns the error for a transaction that has failed, given what its rollback returned.
//
// A transaction may read commits that are not yet durable, and its rollback waits for them. If they may have been
// lost, so may the reason for the failure: a key that seemed taken may be free. Then the failure is kept only as text.
func AfterRollback(failure, rollback error) error {
	for _, unconfirmed := range []error{ErrSessionLost, ErrNotPrimary, ErrUnavailable, ErrFull} {
		if errors.Is(rollback, unconfirmed) && !errors.Is(failure, unconfirmed) {
			return fmt.Errorf("%w, after the transaction had failed with: %s", rollback, failure.Error())
		}
	}
	return failure
}
