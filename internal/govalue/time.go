package govalue

import (
	"cmp"
	"strings"
	"time"

	"github.com/settdb/sett/internal/value"
)

const (
	// SQLiteLayout is one that the date functions read, and that sorts by time within a zone.
	SQLiteLayout = "2006-01-02 15:04:05.999999999-07:00"
	// StringLayout is that of time.Time.String, which modernc's driver stores.
	StringLayout = "2006-01-02 15:04:05.999999999 -0700 MST"
)

// timeLayouts are those of SQLite's date functions and of its Go drivers. In each, seconds may have a fraction.
var timeLayouts = []string{
	"2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly, "2006-01-02 15:04Z07:00", "2006-01-02 15:04",
	StringLayout, "2006-01-02 15:04:05 -0700 -0700", // the last for a zone without a name
}

// A TimeFormat says how times are stored and read. The zero value has the defaults.
type TimeFormat struct {
	Layout string         // of times that are stored as text
	Unit   time.Duration  // if times are stored as integers
	Stored *time.Location // times are written in it, and text without a zone is read in it
	Shown  *time.Location // times are returned in it
	// KeepsIntegers leaves an integer in a DATETIME column as it is.
	KeepsIntegers bool
	// ReadsUntyped looks for times in the text of columns that have no declared type, such as max(placed).
	ReadsUntyped bool
	// Driver decides the cases on which the drivers disagree.
	Driver Driver
}

func (f *TimeFormat) write(t time.Time) value.Value {
	switch f.Unit {
	case time.Second:
		return value.Int(t.Unix())
	case time.Millisecond:
		return value.Int(t.UnixMilli())
	case time.Microsecond:
		return value.Int(t.UnixMicro())
	case time.Nanosecond:
		return value.Int(t.UnixNano())
	}
	if f.Stored != nil {
		t = t.In(f.Stored)
	}
	return value.Text(t.Format(cmp.Or(f.Layout, SQLiteLayout)))
}

// read takes text, or an integer as a Unix time.
func (f *TimeFormat) read(v value.Value) (t time.Time, ok bool) {
	switch v.Kind() {
	case value.KindInt:
		t, ok = f.fromUnix(v.Int()).UTC(), true
	case value.KindText:
		t, ok = f.parse(v.Text())
	}
	if ok && f.Shown != nil {
		t = t.In(f.Shown)
	}
	return t, ok
}

func (f *TimeFormat) fromUnix(n int64) time.Time {
	unit := cmp.Or(f.Unit, time.Second)
	const mostSeconds = 1e12 // the year 33658, so more must be milliseconds
	if f.Unit == 0 && (n > mostSeconds || n < -mostSeconds) {
		unit = time.Millisecond
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(n/perSecond, n%perSecond*int64(unit))
}

func (f *TimeFormat) parse(text string) (_ time.Time, ok bool) {
	if date := len(time.DateOnly); len(text) > date && text[date] == 'T' {
		text = text[:date] + " " + text[date+1:]
	}
	text, _, _ = strings.Cut(text, " m=") // String's monotonic reading
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, cmp.Or(f.Stored, time.UTC)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
