package sett

import "errors"

// A codedError is a refusal with SQLite's result code, in the field where GORM looks for it.
type codedError struct {
	error
	ExtendedCode int
}

func (e codedError) Unwrap() error { return e.error }

// constraintCodes are from https://sqlite.org/rescode.html.
var constraintCodes = map[string]int{"CHECK": 275, "FOREIGN KEY": 787, "NOT NULL": 1299, "UNIQUE": 2067, "TYPE": 3091}

func withCode(err error) error {
	if refusal, ok := errors.AsType[*ConstraintError](err); ok {
		return codedError{err, constraintCodes[refusal.Kind]}
	}
	return err
}
