// Package calendar holds the moments of SQLite's date and time functions: how they
// are read, moved by modifiers and written.
//
//	datetime('2024-01-31 10:00', '+1 month', 'floor') -- 2024-02-29 10:00:00
//
// This package is internal to Sett and may change.
package calendar

import (
	"errors"
	"time"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// Spans in milliseconds.
const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Julian times, which are milliseconds since noon on 24 November 4714 BC.
const (
	unixEpoch int64 = 2440587*day + day/2
	endOfTime int64 = 5373484*day + day/2 // the year 10000
)

// ErrNoClock refuses a time that depends on when or where it is computed.
var ErrNoClock = errors.New("non-deterministic use of a date or time function: 'now', 'localtime' and 'utc' cannot be used here")

// A Clock gives the time and the local zone. Without Now, neither may be used.
type Clock struct {
	Now  func() time.Time
	Zone *time.Location
}

// A date is in the proleptic Gregorian calendar. Its day may lie past its month's end.
type date struct{ year, month, day int }

func (d date) julian() int64 {
	return time.Date(d.year, time.Month(d.month), d.day, 0, 0, 0, 0, time.UTC).UnixMilli() + unixEpoch
}

// excess returns by how many days d passes the end of its month.
func (d date) excess() int64 {
	return max(d.julian()-date{d.year, d.month + 1, 0}.julian(), 0) / day
}

func (d date) plusMonths(n int) date {
	first := time.Date(d.year, time.Month(d.month+n), 1, 0, 0, 0, 0, time.UTC)
	return date{first.Year(), int(first.Month()), d.day}
}

func civil(julian int64) time.Time { return time.UnixMilli(julian - unixEpoch).UTC() }

func dateAt(julian int64) date {
	year, month, dayOfMonth := civil(julian).Date()
	return date{year, int(month), dayOfMonth}
}

func inRange(julian int64) bool { return 0 <= julian && julian < endOfTime }

// A Moment is a time to the millisecond, with what later modifiers need of its past.
type Moment struct {
	julian    int64
	spelled   date  // the date as written, such as 31 February, until the moment moves
	excess    int64 // the days that 'floor' takes back
	pending   int64 // the zone of a time without a date, which some modifiers discard
	isUTC     bool
	isLocal   bool
	subsecond bool
	invalid   bool
}

// Evaluate reads a time value and applies the modifiers that follow it. With no
// arguments it is now. It reports false if they do not give a time.
func Evaluate(clock Clock, args []value.Value) (m Moment, ok bool, err error) {
	if len(args) == 0 {
		args = []value.Value{value.Text("now")}
	}
	modifiers := args[1:]
	if n, isNumber := number(args[0]); isNumber {
		modifiers = m.readNumber(n, modifiers)
	} else {
		err = m.readText(chars.BeforeZero(args[0].Text()), clock)
	}
	for ; err == nil && !m.invalid && len(modifiers) > 0; modifiers = modifiers[1:] {
		word := keyword(modifiers[0])
		if word != "auto" || len(modifiers) < len(args)-1 {
			err = m.modify(word, clock)
		}
	}
	if len(args) == 1 || m.pending != 0 {
		m.move(0)
	}
	return m, err == nil && !m.invalid && inRange(m.julian), err
}

func keyword(v value.Value) string { return value.Lower(chars.BeforeZero(v.Text())) }

// number returns the number that v is or wholly spells.
func number(v value.Value) (n float64, ok bool) {
	if v.Kind() == value.KindBlob {
		v = value.Text(v.Text())
	}
	kind := value.AffinityNumeric.ForComparison(v).Kind()
	if kind != value.KindInt && kind != value.KindReal {
		return 0, false
	}
	return v.Real(), true
}

// require makes the moment invalid unless the condition holds.
func (m *Moment) require(condition bool) { m.invalid = m.invalid || !condition }

func (m *Moment) date() date {
	if m.spelled != (date{}) {
		return m.spelled
	}
	m.require(inRange(m.julian))
	return dateAt(m.julian)
}

// timeOfDay returns the milliseconds since midnight.
func (m *Moment) timeOfDay() int64 { return (m.julian%day + day + day/2) % day }

func (m *Moment) set(d date, timeOfDay int64) {
	m.require(-4713 <= d.year && d.year <= 9999)
	m.julian, m.spelled = d.julian()+timeOfDay, d
}

func (m *Moment) move(milliseconds int64) {
	m.julian += m.pending + milliseconds
	m.isUTC = m.isUTC || m.pending%day != 0
	m.pending, m.spelled = 0, date{}
}

// JulianDay returns the days since noon on 24 November 4714 BC.
func (m *Moment) JulianDay() float64 { return float64(m.julian) / day }

// Unix returns the seconds since 1970: a real after 'subsec', and otherwise an integer.
func (m *Moment) Unix() value.Value {
	if m.subsecond {
		return value.Real(float64(m.julian-unixEpoch) / second)
	}
	return value.Int(m.julian/second - unixEpoch/second)
}
