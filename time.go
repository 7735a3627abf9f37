package sett

import (
	"cmp"
	"strings"
	"time"

	"github.com/settdb/sett/internal/value"
)

const (
	// timeLayout is one that the date functions read, and that sorts by time within a zone.
	timeLayout = "2006-01-02 15:04:05.999999999-07:00"
	// stringLayout is that of time.Time.String, which modernc's driver stores.
	stringLayout = "2006-01-02 15:04:05.999999999 -0700 MST"
)

// timeLayouts are those of SQLite's date functions and of its Go drivers. In each, seconds may have a fraction.
var timeLayouts = []string{
	"2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly, "2006-01-02 15:04Z07:00", "2006-01-02 15:04",
	stringLayout, "2006-01-02 15:04:05 -0700 -0700", // the last for a zone without a name
}

// A timeFormat says how times are stored and read. The zero value has the defaults.
type timeFormat struct {
	layout string
	unit   time.Duration  // if times are stored as integers
	stored *time.Location // times are written in it, and text without a zone is read in it
	shown  *time.Location // times are returned in it
}

func (f *timeFormat) write(t time.Time) value.Value {
	switch f.unit {
	case time.Second:
		return value.Int(t.Unix())
	case time.Millisecond:
		return value.Int(t.UnixMilli())
	case time.Microsecond:
		return value.Int(t.UnixMicro())
	case time.Nanosecond:
		return value.Int(t.UnixNano())
	}
	if f.stored != nil {
		t = t.In(f.stored)
	}
	return value.Text(t.Format(cmp.Or(f.layout, timeLayout)))
}

// read takes text, or an integer as a Unix time.
func (f *timeFormat) read(v value.Value) (t time.Time, ok bool) {
	switch v.Kind() {
	case value.KindInt:
		t, ok = f.fromUnix(v.Int()).UTC(), true
	case value.KindText:
		t, ok = f.parse(v.Text())
	}
	if ok && f.shown != nil {
		t = t.In(f.shown)
	}
	return t, ok
}

func (f *timeFormat) fromUnix(n int64) time.Time {
	unit := cmp.Or(f.unit, time.Second)
	const mostSeconds = 1e12 // the year 33658, so more must be milliseconds
	if f.unit == 0 && (n > mostSeconds || n < -mostSeconds) {
		unit = time.Millisecond
	}
	perSecond := int64(time.Second / unit)
	return time.Unix(n/perSecond, n%perSecond*int64(unit))
}

func (f *timeFormat) parse(text string) (_ time.Time, ok bool) {
	if date := len(time.DateOnly); len(text) > date && text[date] == 'T' {
		text = text[:date] + " " + text[date+1:]
	}
	text, _, _ = strings.Cut(text, " m=") // String's monotonic reading
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, cmp.Or(f.stored, time.UTC)); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
