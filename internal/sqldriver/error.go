package sqldriver

import (
	"errors"

	"github.com/settdb/sett/internal/sqlerr"
)

// A codedError is a refusal in Sett's own words, with SQLite's result code in the field where GORM looks for it.
type codedError struct {
	error
	ExtendedCode int
}

func (e codedError) Unwrap() error { return e.error }

var constraintCodes = map[string]sqlerr.ExtendedCode{
	"CHECK": sqlerr.CodeConstraintCheck, "FOREIGN KEY": sqlerr.CodeConstraintForeignKey, "NOT NULL": sqlerr.CodeConstraintNotNull,
	"UNIQUE": sqlerr.CodeConstraintUnique, "TYPE": sqlerr.CodeConstraintDataType, "TRIGGER": sqlerr.CodeConstraintTrigger,
}

// retyped returns a session's error as the driver's users get it.
func (f *Flavor) retyped(err error) error {
	if err == nil {
		return nil
	}
	if translated, ok := err.(sqlerr.SQLiteError); ok { //nolint:errorlint // a session never wraps it
		if f.Retype != nil {
			return f.Retype(translated)
		}
		return err
	}
	if refusal, ok := errors.AsType[*sqlerr.ConstraintError](err); ok {
		return codedError{err, int(constraintCodes[refusal.Kind])}
	}
	return err
}

// Verbatim takes the error of one of the program's SQL functions, or nil. As in
// SQLite, the statement then fails with just those words, and the general code.
func Verbatim(err error) error {
	if err == nil {
		return nil
	}
	return sqlerr.InSQLite(err, sqlerr.CodeError, err.Error())
}
