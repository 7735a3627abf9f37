package calendar

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/function/chars"
	"github.com/settdb/sett/internal/function/printf"
	"github.com/settdb/sett/internal/value"
)

// Date returns YYYY-MM-DD.
func (m *Moment) Date() string {
	d := m.date()
	return fmt.Sprintf("%.4d-%02d-%02d", d.year, d.month, d.day)
}

// Time returns HH:MM:SS, with milliseconds after 'subsec'.
func (m *Moment) Time() string {
	if m.subsecond {
		return civil(m.julian).Format("15:04:05.000")
	}
	return civil(m.julian).Format("15:04:05")
}

// Format is strftime. It gives NULL for an unknown verb.
func (m *Moment) Format(format string) (value.Value, error) {
	var b chars.Builder
	for rest := chars.BeforeZero(format); ; rest = rest[1:] {
		literal, verb, found := strings.Cut(rest, "%")
		b.Add(literal)
		if !found {
			return b.Result(value.Text)
		}
		if verb == "" {
			return value.Null, nil
		}
		field := m.field(verb[0])
		if field == "" {
			return value.Null, nil
		}
		b.Add(field)
		rest = verb
	}
}

// layouts are the verbs that package time can write.
var layouts = map[byte]string{
	'f': "05.000", 'H': "15", 'I': "03", 'j': "002", 'M': "04", 'p': "PM", 'P': "pm",
	'R': "15:04", 'S': "05", 'T': "15:04:05", '%': "%",
}

// padded is fmt's %0*d, and quicker for the numbers that most dates have.
func padded(n, width int) string {
	digits := strconv.Itoa(n)
	switch {
	case len(digits) >= width:
		return digits
	case n >= 0 && len(digits) == width-1:
		return "0" + digits
	}
	return fmt.Sprintf("%0*d", width, n)
}

func (m *Moment) field(verb byte) string {
	// Reports group by these, so they do not wait for the weeks to be worked out.
	switch verb {
	case 'd':
		return padded(m.date().day, 2)
	case 'm':
		return padded(m.date().month, 2)
	case 'Y':
		return padded(m.date().year, 4)
	}
	t, d := civil(m.julian), m.date()
	isoYear, isoWeek := t.ISOWeek()
	sinceSunday := int(t.Weekday())
	sinceMonday := (sinceSunday + 6) % 7
	switch verb {
	case 'e':
		return fmt.Sprintf("%2d", d.day)
	case 'F':
		return fmt.Sprintf("%04d-%02d-%02d", d.year, d.month, d.day)
	case 'G':
		return fmt.Sprintf("%04d", isoYear)
	case 'g':
		return fmt.Sprintf("%02d", isoYear%100)
	case 'V':
		return fmt.Sprintf("%02d", isoWeek)
	case 'U':
		return fmt.Sprintf("%02d", (t.YearDay()+6-sinceSunday)/7)
	case 'W':
		return fmt.Sprintf("%02d", (t.YearDay()+6-sinceMonday)/7)
	case 'u':
		return strconv.Itoa(sinceMonday + 1)
	case 'w':
		return strconv.Itoa(sinceSunday)
	case 'k':
		return fmt.Sprintf("%2d", t.Hour())
	case 'l':
		return fmt.Sprintf("%2s", t.Format("3"))
	case 'J':
		text, _ := printf.Format("%.16g", value.Real(m.JulianDay())) // too short to fail
		return text.Text()
	case 's':
		if m.subsecond {
			return fmt.Sprintf("%.3f", m.Unix().Real())
		}
		return m.Unix().Text()
	}
	return t.Format(layouts[verb])
}

// Since is timediff: the modifier, ±YYYY-MM-DD HH:MM:SS.SSS, that takes start to m.
func (m *Moment) Since(start *Moment) string {
	sign, direction := "+", 1
	if m.julian < start.julian {
		sign, direction = "-", -1
	}
	from, to := start.date(), m.date()
	months := direction * ((to.year-from.year)*12 + to.month - from.month)
	remainder := func() int64 {
		return int64(direction) * (m.julian - from.plusMonths(direction*months).julian() - start.timeOfDay())
	}
	for remainder() < 0 {
		months--
	}
	rest := civil(unixEpoch + remainder())
	return fmt.Sprintf("%s%04d-%02d-%02d %s", sign, months/12, months%12, rest.Day()-1, rest.Format("15:04:05.000"))
}
