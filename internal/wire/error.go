package wire

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
)

// An error crosses as its text and a list of its causes: all that errors.Is and errors.As can find in it of Sett's
// own. If it is just one of those, it arrives as that, so == and a type assertion work too. The errors
// of the owner's Go functions keep only their text, since their types may not exist in the client.

// sentinels are sent by name, so that an older release can pass over one that it does not know.
var sentinels = []struct {
	name string
	err  error
}{
	{"busy", sqlerr.ErrBusy}, {"closed", sqlerr.ErrClosed}, {"locked", sqlerr.ErrLocked}, {"corrupt", sqlerr.ErrCorrupt},
	{"read-only", sqlerr.ErrReadOnly}, {"full", sqlerr.ErrFull}, {"key", sqlerr.ErrKey}, {"tx-done", sqlerr.ErrTxDone},
	{"session-lost", sqlerr.ErrSessionLost}, {"commit-unknown", sqlerr.ErrCommitUnknown}, {"too-big", value.ErrTooBig},
	{"canceled", context.Canceled}, {"deadline", context.DeadlineExceeded}, {"unsupported", errors.ErrUnsupported}, {"no-rows", sql.ErrNoRows},
	{"exists", fs.ErrExist}, {"absent", fs.ErrNotExist}, {"permission", fs.ErrPermission}, {"leaving", errLeaving},
	{"interrupted", sqlerr.ErrInterrupted}, {"requeued", ErrRequeued}, {"unavailable", sqlerr.ErrUnavailable}, {"not-primary", sqlerr.ErrNotPrimary},
}

// What may follow an error's text. The list ends with noMoreCauses.
const (
	noMoreCauses byte = iota
	causeSentinel
	causeSyntax
	causeConstraint
	causeUnknownName
	causeErrno
	causeSQLite
)

// A relayedError is an error of the owner's that is more than one of its causes.
type relayedError struct {
	text   string
	causes []error
}

func (e *relayedError) Error() string   { return e.text }
func (e *relayedError) Unwrap() []error { return e.causes }

func (w *writer) error(err error) { w.errorAt(err, true) }

func (w *writer) errorAt(err error, top bool) {
	if w.switches(err != nil); err == nil {
		return
	}
	w.text(err.Error())
	defer w.byte(noMoreCauses)
	if e, ok := errors.AsType[sqlerr.SQLiteError](err); ok && top {
		w.byte(causeSQLite)
		w.int(int64(e.ExtendedCode))
		w.uint(uint64(e.SystemErrno))
		w.text(e.Error())
		if w.errorAt(e.Unwrap(), false); e.Error() == err.Error() {
			return
		}
	}
	for _, s := range sentinels {
		if errors.Is(err, s.err) {
			w.byte(causeSentinel)
			w.text(s.name)
		}
	}
	if e, ok := errors.AsType[*sqlerr.SyntaxError](err); ok {
		w.byte(causeSyntax)
		w.int(int64(e.Line))
		w.int(int64(e.Column))
		w.text(e.Message)
	}
	if e, ok := errors.AsType[*sqlerr.ConstraintError](err); ok {
		w.texts(causeConstraint, e.Kind, e.Table, e.Constraint, e.Detail)
	}
	if e, ok := errors.AsType[*sqlerr.UnknownNameError](err); ok {
		w.texts(causeUnknownName, e.Kind, e.Name, e.Hint)
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		w.byte(causeErrno)
		w.uint(uint64(errno))
	}
}

func (w *writer) texts(cause byte, texts ...string) {
	w.byte(cause)
	for _, text := range texts {
		w.text(text)
	}
}

// error reads one. The owner only ever hears that a call is cancelled, so its Canceled becomes the error of the call's context.
func (f *fields) error(ctx context.Context) error { return f.errorAt(ctx, true) }

func (f *fields) errorAt(ctx context.Context, top bool) error {
	var present bool
	if f.switches(&present); !present {
		return nil
	}
	e := &relayedError{text: f.text()}
	for cause := choice(f, causeSQLite); cause != noMoreCauses; cause = choice(f, causeSQLite) {
		const mostCauses = 64
		if len(e.causes) > mostCauses || cause == causeSQLite && !top {
			f.fail()
		} else if found := f.cause(ctx, cause); found == context.Canceled && ctx.Err() != nil { //nolint:errorlint // it is a bare sentinel
			e.text, e.causes = strings.ReplaceAll(e.text, found.Error(), ctx.Err().Error()), append(e.causes, ctx.Err())
		} else if found != nil {
			e.causes = append(e.causes, found)
		}
	}
	if len(e.causes) == 1 && e.causes[0].Error() == e.text {
		return e.causes[0]
	}
	return e
}

func (f *fields) cause(ctx context.Context, cause byte) error {
	switch cause {
	case causeSyntax:
		return &sqlerr.SyntaxError{Line: int(f.int()), Column: int(f.int()), Message: f.text()}
	case causeConstraint:
		return &sqlerr.ConstraintError{Kind: f.text(), Table: f.text(), Constraint: f.text(), Detail: f.text()}
	case causeUnknownName:
		return &sqlerr.UnknownNameError{Kind: f.text(), Name: f.text(), Hint: f.text()}
	case causeErrno:
		return syscall.Errno(f.uint())
	case causeSQLite:
		return sqlerr.NewSQLiteError(sqlerr.ExtendedCode(f.int()), syscall.Errno(f.uint()), f.text(), f.errorAt(ctx, false))
	}
	name := f.text()
	for _, s := range sentinels {
		if s.name == name {
			return s.err
		}
	}
	return nil
}

// ErrAbandoned is the error of a call whose client was closed between its request and the answer. It may have run.
var ErrAbandoned = fmt.Errorf("%w", sqlerr.ErrClosed)

// A Lost is the error of a call that got no answer. The session is of no more use then, but it still tells its state.
type Lost struct {
	// MayHaveRun is false if the request surely had no effect: it was not sent, or the owner said goodbye.
	MayHaveRun bool
	// Cause is the owner's reason, or else the connection's error.
	Cause error
}

func (l *Lost) Error() string { return sqlerr.ErrSessionLost.Error() + ": " + l.Cause.Error() }

// Unwrap hides the cause, because a caller could take an io.EOF for the end of its rows, or an EPIPE for its own output's.
func (l *Lost) Unwrap() error { return sqlerr.ErrSessionLost }
