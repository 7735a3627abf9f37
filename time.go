package sett

import (
	"strings"
	"time"

	"github.com/settdb/sett/internal/value"
)

// timeLayout is one that the date functions read, and that sorts by time within a zone.
const timeLayout = "2006-01-02 15:04:05.999999999-07:00"

// timeLayouts are those of SQLite's date functions and of its Go drivers. The last is
// time.Time.String, which modernc's driver stores. In each, seconds may have a fraction.
var timeLayouts = []string{
	"2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly,
	"2006-01-02 15:04Z07:00", "2006-01-02 15:04", "2006-01-02 15:04:05 -0700 MST",
}

// timeOf reads text as a time, in UTC unless it has a zone, or an integer as a Unix time.
func timeOf(v value.Value) (_ time.Time, ok bool) {
	switch v.Kind() {
	case value.KindInt:
		const mostSeconds = 1e12 // the year 33658, so more must be milliseconds
		if n := v.Int(); n > mostSeconds || n < -mostSeconds {
			return time.UnixMilli(n).UTC(), true
		}
		return time.Unix(v.Int(), 0).UTC(), true
	case value.KindText:
		return parseTime(v.Text())
	}
	return time.Time{}, false
}

func parseTime(text string) (_ time.Time, ok bool) {
	if date := len(time.DateOnly); len(text) > date && text[date] == 'T' {
		text = text[:date] + " " + text[date+1:]
	}
	text, _, _ = strings.Cut(text, " m=") // String's monotonic reading
	for _, layout := range timeLayouts {
		if t, err := time.ParseInLocation(layout, text, time.UTC); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
