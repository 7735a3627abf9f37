package calendar

import (
	"math"
	"strings"
	"time"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

// modify applies a modifier in lower case.
func (m *Moment) modify(modifier string, clock Clock) error {
	switch modifier {
	case "localtime", "utc":
		if clock.Now == nil {
			return ErrNoClock
		}
		if modifier == "utc" {
			m.toUTC(clock.Zone)
		} else {
			m.toLocal(clock.Zone)
		}
	case "subsec", "subsecond":
		m.subsecond = true
	case "ceiling":
		m.move(0)
		m.excess = 0
	case "floor":
		m.move(-m.excess * day)
	case "start of day", "start of month", "start of year", "end of day", "end of month", "end of year":
		m.snap(modifier)
	default:
		if weekday, ok := strings.CutPrefix(modifier, "weekday "); ok {
			m.toWeekday(weekday)
		} else {
			m.shift(modifier)
		}
	}
	return nil
}

func (m *Moment) snap(edge string) {
	d := m.date()
	m.pending = 0
	switch edge {
	case "start of day":
		m.set(d, 0)
	case "start of month":
		m.set(date{d.year, d.month, 1}, 0)
	case "start of year":
		m.set(date{d.year, 1, 1}, 0)
	case "end of day":
		m.set(d, day-1)
	case "end of month":
		m.set(date{d.year, d.month, 1}.plusMonths(1), 0)
		m.move(-1)
		m.excess = 0
	case "end of year":
		m.set(date{d.year, 12, 31}, day-1)
	}
}

// toWeekday moves to a day of the week, 0 being Sunday: forward, or with a minus sign back.
func (m *Moment) toWeekday(text string) {
	n, ok := number(value.Text(text))
	m.require(ok && n == math.Trunc(n) && math.Abs(n) <= 6)
	m.set(m.date(), m.timeOfDay())
	m.pending = m.pending / day * day
	days := (int64(math.Abs(n)) - int64(civil(m.julian+m.pending).Weekday()) + 7) % 7
	if days != 0 && strings.Contains(text, "-") {
		days -= 7
	}
	m.move(days * day)
}

// shift applies ±YYYY-MM-DD[ HH:MM:SS], [±]HH:MM:SS, or an amount and a unit.
func (m *Moment) shift(modifier string) {
	s, sign := scanner{rest: modifier}, 1
	if s.accept("-") {
		sign = -1
	}
	signed := sign < 0 || s.accept("+")
	switch digits, after := chars.CutDigits(s.rest); {
	case signed && (len(digits) == 4 || len(digits) == 5) && strings.HasPrefix(after, "-"):
		months := s.field("", len(digits), 0, 14712)*12 + s.field("-", 2, 0, 11)
		m.addMonths(sign * months)
		m.move(int64(sign*s.field("-", 2, 0, 30)) * day)
		if s.rest != "" {
			m.require(strings.Contains(spaces, s.rest[:1]))
			s.rest = s.rest[1:]
			m.addClockTime(sign, &s)
		}
	case strings.HasPrefix(after, ":"):
		m.addClockTime(sign, &s)
	default:
		m.require(signed || digits != "")
		m.addAmount(modifier)
	}
	m.require(!s.failed)
}

func (m *Moment) addMonths(n int) {
	d := m.date().plusMonths(n)
	m.set(d, m.timeOfDay())
	m.excess = d.excess()
}

func (m *Moment) addClockTime(sign int, s *scanner) {
	t := s.clockTime()
	m.move(int64(sign) * ((t.milliseconds - t.offset + day) % day))
}

// A unit is whole months, if it has any, and seconds for what is left of an amount.
type unit struct {
	months  int
	seconds float64
	limit   float64 // an amount that would leave the calendar from anywhere
}

var units = map[string]unit{
	"second": {0, 1, 4.6427e14},
	"minute": {0, 60, 7.7379e12},
	"hour":   {0, 3600, 1.2897e11},
	"day":    {0, 86400, 5373485},
	"month":  {1, 30 * 86400, 176546},
	"year":   {12, 365 * 86400, 14713},
}

func (m *Moment) addAmount(modifier string) {
	end := max(strings.IndexAny(modifier, spaces), 0)
	amount, ok := number(value.Text(modifier[:end]))
	u := units[strings.TrimSuffix(strings.TrimLeft(modifier[end:], spaces), "s")]
	if m.require(ok && math.Abs(amount) < u.limit); m.invalid {
		return
	}
	rounding := 0.5
	if amount < 0 {
		rounding = -0.5
	}
	m.excess = 0
	if u.months > 0 {
		if m.pending != 0 {
			m.move(0)
		}
		m.addMonths(int(amount) * u.months)
		amount -= math.Trunc(amount)
	}
	m.move(int64(float64(amount*second*u.seconds) + rounding))
}

func (m *Moment) toLocal(zone *time.Location) {
	if !m.isLocal {
		m.move(0)
		m.move(zoneOffset(m.julian, zone))
	}
	m.isUTC, m.isLocal = false, true
}

// toUTC searches for the time whose local time is m. In a gap there is none, and
// the last guess stands.
func (m *Moment) toUTC(zone *time.Location) {
	if m.isUTC {
		return
	}
	m.move(0)
	guess := m.julian
	for range 3 {
		guess = m.julian - zoneOffset(guess, zone)
	}
	*m = Moment{julian: guess, isUTC: true, invalid: m.invalid}
}

// zoneOffset takes the rules for times outside 1970 to 2037 from a year near 2000.
func zoneOffset(julian int64, zone *time.Location) int64 {
	t := civil(julian)
	if julian < unixEpoch || julian > (date{2038, 1, 18}).julian() {
		t = t.AddDate(2000+t.Year()%4-t.Year(), 0, 0)
	}
	_, seconds := t.In(zone).Zone()
	return int64(seconds) * second
}
