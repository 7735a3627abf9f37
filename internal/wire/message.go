package wire

import (
	"context"
	"database/sql/driver"
	"fmt"
	"log/slog"
	"time"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
)

// A request is a call of a session or a database. Its kind says which of the other fields count.
type request struct {
	kind kind
	// resumes says that the connection's session is to be replaced first, by one with this state, and adopts that it is to adopt the state.
	resumes, adopts bool
	state           session.State
	waivesSync      bool

	text    string
	args    []driver.NamedValue
	words   []string
	mode    session.Mode
	outcome session.Outcome
	until   session.Condition
	cursor  uint64
}

// The conditions of a wait.
const (
	untilFeedChanges byte = iota
	untilDueMember
)

// request writes a whole message, or nothing. The client converts the arguments, since only it knows how it stores times.
func (w *writer) request(r *request, times *govalue.TimeFormat) error {
	if len(r.args) > maxItems || len(r.words) > maxItems {
		return fmt.Errorf("too many arguments: an attached process may pass %d", maxItems)
	}
	w.begin(r.kind)
	if w.switches(r.resumes, r.waivesSync, r.adopts); r.resumes || r.adopts {
		w.state(r.state)
	}
	switch r.kind {
	case kindPrepare, kindCheck, kindExec, kindQuery:
		w.text(r.text)
		w.length(len(r.args))
		for i, arg := range r.args {
			v, err := govalue.ToSQL(arg.Value, times)
			if err != nil {
				w.drop()
				return fmt.Errorf("argument %d: %w", i+1, err)
			}
			w.text(arg.Name)
			w.value(v)
		}
	case kindCommand, kindWatch:
		w.length(len(r.words))
		for _, word := range r.words {
			w.text(word)
		}
	case kindBegin:
		w.byte(byte(r.mode))
	case kindEnd:
		w.byte(byte(r.outcome))
	case kindFetch, kindCloseRows:
		w.uint(r.cursor)
	case kindWait:
		switch until := r.until.(type) {
		case session.FeedChanges:
			w.texts(untilFeedChanges, until.Feed)
			w.int(until.After)
		case session.DueMember:
			w.texts(untilDueMember, until.Set)
		default:
			w.drop()
			return fmt.Errorf("an attached process cannot wait for a %T", until)
		}
	}
	return w.end()
}

// decode fills in a request, which keeps no part of the payload.
func (r *request) decode(k kind, payload []byte) error {
	f := fields{rest: string(payload)}
	*r = request{kind: k}
	if f.switches(&r.resumes, &r.waivesSync, &r.adopts); r.resumes || r.adopts {
		r.state = f.state()
	}
	switch k {
	case kindPrepare, kindCheck, kindExec, kindQuery:
		r.text, r.args = f.text(), make([]driver.NamedValue, f.length(maxItems))
		for i := range r.args {
			r.args[i].Name, r.args[i].Value = f.text(), f.value().Any()
		}
	case kindCommand, kindWatch:
		r.words = make([]string, f.length(maxItems))
		for i := range r.words {
			r.words[i] = f.text()
		}
	case kindBegin:
		r.mode = choice(&f, session.Deferred)
	case kindEnd:
		r.outcome = choice(&f, session.Commit)
	case kindFetch, kindCloseRows:
		r.cursor = f.uint()
	case kindWait:
		if choice(&f, untilDueMember) == untilFeedChanges {
			r.until = session.FeedChanges{Feed: f.text(), After: f.int()}
		} else {
			r.until = session.DueMember{Set: f.text()}
		}
	case kindCloseSession, kindBackup, kindCounters, kindDisturbed, kindUnwatch:
	default:
		return fmt.Errorf("%w: there is no request of kind %d", errMalformed, k)
	}
	return f.end()
}

// An outcome is the last message of an answer.
type outcome struct {
	// err is the call's, and rowsErr is what ended its rows early.
	err, rowsErr error
	cursor       uint64 // zero if no rows are left
	result       session.Result
	described    session.Kind
	effect       session.Effect

	status session.Status // without its Owner and BeginsImmediate, which the client knows
	state  session.State
}

func (w *writer) outcome(o *outcome) {
	w.begin(kindDone)
	w.error(o.err)
	w.error(o.rowsErr)
	w.uint(o.cursor)
	w.int(o.result.RowsAffected)
	w.int(o.result.LastInsertID)
	w.byte(byte(o.described))
	w.byte(byte(o.effect))
	w.error(o.status.Err)
	w.switches(o.status.InTransaction, o.status.LeftOpen, o.status.Compat)
	w.state(o.state)
	if w.end() != nil { // an error has quoted a huge value
		w.outcome(&outcome{err: errTooLong, status: o.status, state: o.state})
	}
}

func (o *outcome) decode(ctx context.Context, payload []byte) error {
	f := fields{rest: string(payload)}
	o.err, o.rowsErr, o.cursor = f.error(ctx), f.error(ctx), f.uint()
	o.result = session.Result{RowsAffected: f.int(), LastInsertID: f.int()}
	o.described, o.effect, o.status.Err = session.Kind(f.byte()), choice(&f, session.Unbounded), f.error(ctx)
	f.switches(&o.status.InTransaction, &o.status.LeftOpen, &o.status.Compat)
	o.state = f.state()
	return f.end()
}

// record writes what is to go to the client's logger.
func (w *writer) record(r slog.Record) {
	w.begin(kindLog)
	w.int(int64(r.Level))
	w.text(r.Message)
	for attr := range r.Attrs {
		w.text(attr.Key)
		switch v := attr.Value; v.Kind() {
		case slog.KindBool:
			w.byte(byte(v.Kind()))
			w.switches(v.Bool())
		case slog.KindInt64:
			w.byte(byte(v.Kind()))
			w.int(v.Int64())
		case slog.KindDuration:
			w.byte(byte(v.Kind()))
			w.int(int64(v.Duration()))
		default:
			w.texts(byte(slog.KindString), v.String())
		}
	}
	_ = w.end() // which only drops a record of over a gigabyte
}

func logRecord(ctx context.Context, logger *slog.Logger, payload []byte) error {
	f := fields{rest: string(payload)}
	level, message := slog.Level(f.int()), f.text()
	var attrs []slog.Attr
	for f.rest != "" {
		switch key := f.text(); slog.Kind(f.byte()) {
		case slog.KindBool:
			attrs = append(attrs, slog.Bool(key, f.byte() != 0))
		case slog.KindInt64:
			attrs = append(attrs, slog.Int64(key, f.int()))
		case slog.KindDuration:
			attrs = append(attrs, slog.Duration(key, time.Duration(f.int())))
		default:
			attrs = append(attrs, slog.String(key, f.text()))
		}
	}
	if logger != nil && !f.faulty {
		logger.LogAttrs(ctx, level, message, attrs...)
	}
	return f.end()
}
