package function

import (
	"time"

	"github.com/settdb/sett/internal/function/calendar"
	"github.com/settdb/sett/internal/value"
)

func timeScalars() []entry[Scalar] {
	date := func(m *calendar.Moment) value.Value { return value.Text(m.Date()) }
	timeOfDay := func(m *calendar.Moment) value.Value { return value.Text(m.Time()) }
	timestamp := func(m *calendar.Moment) value.Value { return value.Text(m.Date() + " " + m.Time()) }
	return []entry[Scalar]{
		ofMoment("date", many, date),
		ofMoment("time", many, timeOfDay),
		ofMoment("datetime", many, timestamp),
		ofMoment("current_date", 0, date),
		ofMoment("current_time", 0, timeOfDay),
		ofMoment("current_timestamp", 0, timestamp),
		ofMoment("julianday", many, func(m *calendar.Moment) value.Value { return value.Real(m.JulianDay()) }),
		ofMoment("unixepoch", many, (*calendar.Moment).Unix),
		scalar("strftime", 0, many, PerStatement, formatTime),
		scalar("timediff", 2, 2, PerStatement, timeDifference),
	}
}

func (env *Env) clock() calendar.Clock { return calendar.Clock{Now: env.Now, Zone: time.Local} }

// ofMoment defines a function of a time value and its modifiers.
func ofMoment(name string, most int, f func(*calendar.Moment) value.Value) entry[Scalar] {
	return scalar(name, 0, most, PerStatement, func(env *Env, args []value.Value) (value.Value, error) {
		m, ok, err := calendar.Evaluate(env.clock(), args)
		if !ok {
			return value.Null, err
		}
		return f(&m), nil
	})
}

func formatTime(env *Env, args []value.Value) (value.Value, error) {
	if len(args) == 0 || args[0].IsNull() {
		return value.Null, nil
	}
	m, ok, err := calendar.Evaluate(env.clock(), args[1:])
	if !ok {
		return value.Null, err
	}
	return m.Format(args[0].Text())
}

func timeDifference(env *Env, args []value.Value) (value.Value, error) {
	end, ok, err := calendar.Evaluate(env.clock(), args[:1])
	if !ok {
		return value.Null, err
	}
	start, ok, err := calendar.Evaluate(env.clock(), args[1:])
	if !ok {
		return value.Null, err
	}
	return value.Text(end.Since(&start)), nil
}
