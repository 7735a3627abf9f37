package calendar

import (
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/value"
)

const spaces = " \t\n\v\f\r"

// readNumber reads a Julian day or a Unix time, as the first modifier says, and
// returns the modifiers that remain.
func (m *Moment) readNumber(n float64, modifiers []value.Value) []value.Value {
	julian := n * day
	isJulian := 0 <= n && n < float64(endOfTime)/day
	unix := float64(n*second) + float64(unixEpoch)
	if len(modifiers) > 0 {
		switch keyword(modifiers[0]) {
		case "julianday":
			modifiers = modifiers[1:]
		case "unixepoch":
			julian, modifiers = unix, modifiers[1:]
		case "auto":
			if !isJulian {
				julian = unix
				m.require(unix <= float64(endOfTime-second))
			}
		}
	}
	m.require(0 <= julian && julian < float64(endOfTime))
	m.julian = int64(float64(julian) + 0.5)
	return modifiers
}

// readText reads now, a date, a time of day, or a date and a time.
func (m *Moment) readText(text string, clock Clock) error {
	switch word := value.Lower(text); {
	case word == "now" || word == "subsec" || word == "subsecond":
		if clock.Now == nil {
			return ErrNoClock
		}
		m.julian, m.isUTC, m.subsecond = clock.Now().UnixMilli()+unixEpoch, true, word != "now"
	case strings.IndexByte(text, ':') == len("HH"):
		m.readTime(text)
	default:
		m.readDate(text)
	}
	return nil
}

func (m *Moment) readTime(text string) {
	s := scanner{rest: text}
	t := s.clockTime()
	m.require(!s.failed)
	m.set(date{2000, 1, 1}, t.milliseconds%day)
	m.pending, m.isUTC = t.milliseconds/day*day-t.offset, t.zoned && t.offset == 0
}

func (m *Moment) readDate(text string) {
	s, sign := scanner{rest: text}, 1
	if s.accept("-") {
		sign = -1
	}
	d := date{sign * s.field("", 4, 0, 9999), s.field("-", 2, 1, 12), s.field("-", 2, 1, 31)}
	var t clockTime
	if s.rest = strings.TrimLeft(s.rest, spaces+"T"); s.rest != "" {
		t = s.clockTime()
	}
	if t.milliseconds == day {
		d, t.milliseconds = dateAt(d.julian()+day), 0
	}
	m.require(!s.failed)
	m.set(d, t.milliseconds)
	m.excess, m.isUTC = d.excess(), t.zoned
	if t.offset != 0 {
		m.move(-t.offset)
	}
}

// A scanner reads fields of fixed width, and remembers whether any was wrong.
type scanner struct {
	rest   string
	failed bool
}

func (s *scanner) accept(prefix string) (found bool) {
	s.rest, found = strings.CutPrefix(s.rest, prefix)
	return found
}

func (s *scanner) field(prefix string, width, least, most int) int {
	hasPrefix := s.accept(prefix)
	digits, _ := chars.CutDigits(s.rest)
	if !hasPrefix || len(digits) < width {
		s.failed = true
		return least
	}
	n, _ := strconv.Atoi(digits[:width])
	s.rest, s.failed = s.rest[width:], s.failed || n < least || n > most
	return n
}

// A clockTime is HH:MM[:SS[.FFF]] and perhaps a zone.
type clockTime struct {
	milliseconds, offset int64
	zoned                bool
}

// clockTime reads all the rest.
func (s *scanner) clockTime() (t clockTime) {
	minutes, seconds := s.field("", 2, 0, 24)*60+s.field(":", 2, 0, 59), 0.0
	if s.accept(":") {
		seconds = float64(s.field("", 2, 0, 59))
		if s.accept(".") {
			var digits string
			digits, s.rest = chars.CutDigits(s.rest)
			fraction, err := strconv.ParseFloat("."+digits, 64)
			seconds, s.failed = seconds+min(fraction, 0.999), s.failed || err != nil
		}
	}
	t.milliseconds = int64(minutes)*minute + int64(float64(seconds*second)+0.5)
	s.rest = strings.Trim(s.rest, spaces)
	t.zoned = s.rest != ""
	switch {
	case s.accept("+"):
		t.offset = s.zoneOffset()
	case s.accept("-"):
		t.offset = -s.zoneOffset()
	case s.rest == "Z" || s.rest == "z":
		s.rest = ""
	}
	s.failed = s.failed || s.rest != "" || float64(minutes*60)+seconds > day/second
	return t
}

func (s *scanner) zoneOffset() int64 {
	return int64(s.field("", 2, 0, 14)*hour + s.field(":", 2, 0, 59)*minute)
}
