package sqlerr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"syscall"
)

// Programs that were written for SQLite tell its failures apart by their codes, and as often by their words.
// So under compat=sqlite an error is translated as it leaves the session. For example,
//
//	UNIQUE constraint failed: one_each (table login: token = 's3cret' is taken)
//
// becomes "UNIQUE constraint failed: login.token", with the code 2067. The translation holds no stored
// value, since such programs log their errors and show them to users, trusting that SQLite's hold none.

// ForSQLite returns err as an SQLiteError. It leaves as they are the errors that
// are Go's and not SQLite's, because callers compare those with ==.
func ForSQLite(err error) error {
	if _, done := err.(SQLiteError); done || err == nil { //nolint:errorlint // a wrapped one has other words
		return err
	}
	for _, own := range []error{context.Canceled, context.DeadlineExceeded, ErrTxDone, ErrClosed} {
		if errors.Is(err, own) {
			return err
		}
	}
	code, words := translate(err)
	translated := SQLiteError{Code: code.primary(), ExtendedCode: code, message: words, cause: ForSett(err)}
	translated.SystemErrno, _ = errors.AsType[syscall.Errno](err)
	if refusal, ok := errors.AsType[*ConstraintError](err); ok {
		translated.cause = &ConstraintError{Kind: refusal.Kind, Table: refusal.Table, Constraint: refusal.Constraint}
	}
	return translated
}

// CannotOpen is ForSQLite for the failure to open a database. SQLite's words do not
// say why, and the cause is often particular to Sett, so its own words follow them.
func CannotOpen(err error) error {
	if code, _ := translate(err); code == CodeError || code == CodeIOErr {
		err = InSQLite(err, CodeCantOpen, explained(CodeCantOpen, err))
	}
	return ForSQLite(err)
}

var conditionCodes = []struct {
	condition error
	code      ExtendedCode
}{
	{ErrBusy, CodeBusy}, {ErrLocked, CodeBusy}, {ErrFull, CodeFull}, {ErrCorrupt, CodeCorrupt}, {ErrReadOnly, CodeReadOnly}, {ErrKey, CodeNotADB},
	{ErrSessionLost, CodeIOErr}, {ErrCommitUnknown, CodeIOErr}, {ErrInterrupted, CodeInterrupt}, {ErrUnavailable, CodeIOErr},
}

func translate(err error) (code ExtendedCode, words string) {
	if noted, ok := errors.AsType[*twoWayError](err); ok {
		return noted.code, noted.words
	}
	if refusal, ok := errors.AsType[*ConstraintError](err); ok {
		return translateRefusal(refusal)
	}
	for _, c := range conditionCodes {
		if errors.Is(err, c.condition) {
			return c.code, explained(c.code, err)
		}
	}
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		return CodeIOErr, explained(CodeIOErr, err)
	}
	message := err.Error()
	if unknown, ok := errors.AsType[*UnknownNameError](err); ok {
		message = fmt.Sprintf("no such %s: %s", unknown.Kind, unknown.Name)
	}
	for _, r := range rewordings() {
		if match := r.sett.FindStringSubmatchIndex(message); match != nil {
			return cmp.Or(r.code, CodeError), string(r.sett.ExpandString(nil, r.sqlite, message, match))
		}
	}
	return CodeError, message
}

func explained(code ExtendedCode, err error) string { return code.Error() + ": " + err.Error() }

func translateRefusal(e *ConstraintError) (code ExtendedCode, words string) {
	words = e.Kind + " constraint failed: " + e.Constraint
	switch e.Kind {
	case "UNIQUE":
		return CodeConstraintUnique, words
	case "NOT NULL":
		return CodeConstraintNotNull, words
	case "CHECK":
		return CodeConstraintCheck, words
	case "FOREIGN KEY":
		return CodeConstraintForeignKey, "FOREIGN KEY constraint failed"
	case "TYPE":
		return CodeMismatch, ""
	case "TRIGGER":
		return CodeConstraintTrigger, e.Constraint
	}
	return CodeConstraint, words
}

// A rewording gives SQLite's words for a message that has no type of its own.
type rewording struct {
	sett   *regexp.Regexp
	sqlite string       // may name the pattern's groups, and $0 is Sett's whole message
	code   ExtendedCode // zero for CodeError
}

// rewordings lists the messages that start otherwise in SQLite, or have a code of their own there. They are compared
// with SQLite's by the tests in bench/compat, which therefore fail if a pattern goes stale.
var rewordings = sync.OnceValue(func() []rewording {
	reword := func(sett, sqlite string, code ExtendedCode) rewording {
		return rewording{regexp.MustCompile(`(?s)^` + sett + `$`), sqlite, code}
	}
	return []rewording{
		reword(`syntax error at [^:]*: found the end of the statement.*`, "incomplete input: $0", 0),
		reword(`syntax error at [^:]*: found ("(?:[^"\\]|\\.)*"), (?:expected a closing|expected pairs|which is n).*`, "unrecognized token: $1: $0", 0),
		reword(`syntax error at [^:]*: (all VALUES must .*)`, "$1", 0),
		reword(`syntax error at [^:]*: found ("(?:[^"\\]|\\.)*"), (?:expected|which was not expected).*`, "near $1: $0", 0),
		reword(`cannot commit: no transaction is active`, "cannot commit - no transaction is active", 0),
		reword(`cannot roll back: no transaction is active`, "cannot rollback - no transaction is active", 0),
		reword(`cannot change (.*) because it is a view`, "cannot modify $1 because it is a view", 0),
		reword(`ON CONFLICT .* does not match any PRIMARY KEY or UNIQUE constraint of .*`, "ON CONFLICT clause does not match any PRIMARY KEY or UNIQUE constraint", 0),
		reword(`foreign key mismatch: the columns of (.*) that (.*) refers to .*`, `foreign key mismatch - "$2" referencing "$1"`, 0),
		reword(`table (.*) has more than one primary key`, `table "$1" has more than one primary key`, 0),
		reword(`cannot add a column with a non-constant default.*`, "Cannot add a column with non-constant default", 0),
		reword(`cannot add a REFERENCES column.*`, "Cannot add a REFERENCES column with non-NULL default value", 0),
		reword(`index .* holds a UNIQUE or PRIMARY KEY constraint.*`, "index associated with UNIQUE or PRIMARY KEY constraint cannot be dropped", 0),
		reword(`cannot join using column (.*): .*`, "cannot join using column $1 - column not present in both tables", 0),
		reword(`HAVING needs GROUP BY.*`, "HAVING clause on a non-aggregate query", 0),
		reword(`the SELECTs to the left and right of (.*) have .*`, "SELECTs to the left and right of $1 do not have the same number of result columns", 0),
		reword(`no such database: (.*)`, "unknown database $1", 0),
		reword(`no such collation sequence: .*`, "$0", CodeMissingCollation),
		reword(`no such function: regexp`, "no such function: REGEXP", 0),
		reword(`.*: (subqueries|parameters) are not allowed in a CHECK constraint`, "$1 prohibited in CHECK constraints", 0),
		reword(`.*: (subqueries|parameters) are not allowed in an index`, "$1 prohibited in index expressions", 0),
		reword(`index .* is non-deterministic: .*`, "non-deterministic functions prohibited in index expressions: $0", 0),
		reword(`cannot drop column (.*): it is in index (.*)`, "error in index $2 after drop column: no such column: $1", 0),
		reword(`(.*) names (\d+) columns, but its query has (\d+)`, "table $1 has $3 values for $2 columns", 0),
		reword(`(\w+\(\)) is no aggregate, .*`, "$1 may not be used as a window function: $0", 0),
		reword(`too many levels of trigger recursion.*`, "triggers nested too deep: $0", 0),
		reword(`(function \S+: argument \d+): .*`, "$1 has the wrong type", 0), // the rest quotes the value
		reword(`generated column .* is non-deterministic: .*`, "non-deterministic functions prohibited in generated columns: $0", 0),
		reword(`table .* (must have at least one non-generated column)`, "$1", 0),
		reword(`VACUUM INTO: .* is in the way.*`, "output file already exists: $0", 0),
		reword(`datatype mismatch.*`, "", CodeMismatch),
		reword(`string or blob too big.*`, "$0", CodeTooBig),
		reword(`(?:row too big|key too long|included columns too long).*`, "string or blob too big: $0", CodeTooBig),
		reword(`table .* is full: .*`, "database or disk is full: $0", CodeFull),
	}
})
