package sqlerr

import (
	"cmp"
	"syscall"
)

// An SQLiteError is a failure as SQLite would report it. Every error of a statement is one under compat=sqlite.
// It is passed by value, and its fields are named as in mattn's driver, since programs and GORM look for them.
type SQLiteError struct {
	Code         Code
	ExtendedCode ExtendedCode
	SystemErrno  syscall.Errno // if the operating system refused something
	message      string
	cause        error
}

// NewSQLiteError puts together again an error that another process has translated.
func NewSQLiteError(code ExtendedCode, errno syscall.Errno, message string, cause error) SQLiteError {
	return SQLiteError{code.primary(), code, errno, message, cause}
}

func (e SQLiteError) Error() string { return cmp.Or(e.message, e.Code.Error()) }

// Unwrap returns the error as Sett would give it without compat=sqlite.
func (e SQLiteError) Unwrap() error { return e.cause }

// A Code is one of SQLite's primary result codes, which https://sqlite.org/rescode.html lists.
type Code int

// An ExtendedCode has a Code in its lowest byte, and may have a more exact cause above that.
type ExtendedCode int

// The codes that Sett gives.
const (
	CodeError                ExtendedCode = 1
	CodeBusy                 ExtendedCode = 5
	CodeReadOnly             ExtendedCode = 8
	CodeInterrupt            ExtendedCode = 9
	CodeIOErr                ExtendedCode = 10
	CodeCorrupt              ExtendedCode = 11
	CodeFull                 ExtendedCode = 13
	CodeCantOpen             ExtendedCode = 14
	CodeTooBig               ExtendedCode = 18
	CodeConstraint           ExtendedCode = 19
	CodeMismatch             ExtendedCode = 20
	CodeNotADB               ExtendedCode = 26
	CodeMissingCollation                  = CodeError | 1<<8
	CodeBusySnapshot                      = CodeBusy | 2<<8
	CodeConstraintCheck                   = CodeConstraint | 1<<8
	CodeConstraintForeignKey              = CodeConstraint | 3<<8
	CodeConstraintNotNull                 = CodeConstraint | 5<<8
	CodeConstraintPrimaryKey              = CodeConstraint | 6<<8
	CodeConstraintTrigger                 = CodeConstraint | 7<<8
	CodeConstraintUnique                  = CodeConstraint | 8<<8
	CodeConstraintRowid                   = CodeConstraint | 10<<8
	CodeConstraintDataType                = CodeConstraint | 12<<8
)

// codeTexts are what sqlite3_errstr gives. Programs search messages for them.
var codeTexts = map[Code]string{
	0: "not an error", 1: "SQL logic error", 3: "access permission denied", 4: "query aborted", 5: "database is locked",
	6: "database table is locked", 7: "out of memory", 8: "attempt to write a readonly database", 9: "interrupted",
	10: "disk I/O error", 11: "database disk image is malformed", 12: "unknown operation", 13: "database or disk is full",
	14: "unable to open database file", 15: "locking protocol", 17: "database schema has changed", 18: "string or blob too big",
	19: "constraint failed", 20: "datatype mismatch", 21: "bad parameter or other API misuse", 23: "authorization denied",
	25: "column index out of range", 26: "file is not a database", 27: "notification message", 28: "warning message",
}

func (c Code) Error() string { return cmp.Or(codeTexts[c], "unknown error") }

// Extend returns the nth extended code of c.
func (c Code) Extend(n int) ExtendedCode { return ExtendedCode(c) | ExtendedCode(n)<<8 }

func (c ExtendedCode) Error() string { return c.primary().Error() }

func (c ExtendedCode) primary() Code { return Code(c & 0xff) }

// A twoWayError reads as its cause does, and also knows what SQLite would have said.
type twoWayError struct {
	error
	code  ExtendedCode
	words string
}

func (e *twoWayError) Unwrap() error { return e.error }

// InSQLite notes SQLite's code and words for an error, where ForSQLite could not tell them from the
// error itself. Empty words stand for the code's own text. The result reads as err does.
func InSQLite(err error, code ExtendedCode, words string) error {
	return &twoWayError{err, code, words}
}

// ForSett takes the note of InSQLite off an error, so that a caller can assert its type.
func ForSett(err error) error {
	if noted, ok := err.(*twoWayError); ok { //nolint:errorlint // a wrapped note hides no type
		return noted.error
	}
	return err
}
