package sett

import (
	"database/sql"
	"database/sql/driver"
	"fmt"
	"slices"
	"time"

	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// namedValues converts arguments as database/sql would.
func namedValues(args []any) ([]driver.NamedValue, error) {
	named := make([]driver.NamedValue, len(args))
	for i, arg := range args {
		if n, ok := arg.(sql.NamedArg); ok {
			named[i].Name, arg = n.Name, n.Value
		}
		var err error
		if named[i].Value, err = driver.DefaultParameterConverter.ConvertValue(arg); err != nil {
			return nil, fmt.Errorf("argument %d: %w", i+1, err)
		}
	}
	return named, nil
}

// arguments deals a call's arguments out to the parameters of its statements: a
// named one to each parameter of that name, and the others in turn.
type arguments struct {
	given    []driver.NamedValue
	times    *timeFormat
	byName   map[string]int // positions in given; made when the first name is sought
	next     int
	inScript bool // so a named one may be for another statement
}

func (a *arguments) take(s *statement) ([]value.Value, error) {
	if _, isCommand := s.planned().(*parser.Command); isCommand && !a.inScript {
		if at := slices.IndexFunc(a.given, func(arg driver.NamedValue) bool { return arg.Name != "" }); at >= 0 {
			return nil, fmt.Errorf("a sorted-set command has no named parameters: :%s is a plain word there, so use ?", a.given[at].Name)
		}
	}
	values := make([]value.Value, len(s.Params))
	for slot, name := range s.Params {
		at := -1
		if name != "" {
			at = a.named(name[1:])
		}
		if at < 0 {
			at = a.nextUnnamed()
		}
		if at < 0 {
			if explain, ok := s.Statement.(*parser.Explain); ok && !explain.Analyze {
				continue // a plan can be shown without them
			}
			if name == "" {
				name = fmt.Sprint(slot + 1)
			}
			return nil, fmt.Errorf("missing argument for parameter %s", name)
		}
		var err error
		if values[slot], err = valueOf(a.given[at].Value, a.times); err != nil {
			return nil, fmt.Errorf("argument %d: %w", at+1, err)
		}
	}
	return values, nil
}

// named returns the position of the first argument with this name, or -1.
func (a *arguments) named(name string) int {
	if a.byName == nil {
		a.byName = make(map[string]int, len(a.given))
		for at, arg := range slices.Backward(a.given) {
			if arg.Name != "" {
				a.byName[arg.Name] = at
			}
		}
	}
	if at, ok := a.byName[name]; ok {
		return at
	}
	return -1
}

func (a *arguments) nextUnnamed() int {
	for ; a.next < len(a.given); a.next++ {
		if a.given[a.next].Name == "" {
			a.next++
			return a.next - 1
		}
	}
	return -1
}

func (a *arguments) checkAllTaken() error {
	if at := a.nextUnnamed(); at >= 0 {
		return fmt.Errorf("too many arguments: there is no parameter for argument %d of %d", at+1, len(a.given))
	}
	return nil
}

func valueOf(arg driver.Value, times *timeFormat) (value.Value, error) {
	switch v := arg.(type) {
	case nil:
		return value.Null, nil
	case int64:
		return value.Int(v), nil
	case float64:
		return value.Real(v), nil
	case bool:
		return value.Bool(v), nil
	case time.Time:
		return times.write(v), nil
	case string:
		if len(v) > value.MaxSize {
			return value.Null, value.ErrTooBig
		}
		return value.Text(v), nil
	case []byte:
		if len(v) > value.MaxSize {
			return value.Null, value.ErrTooBig
		} else if v == nil {
			return value.Null, nil
		}
		return value.Blob(string(v)), nil
	}
	return value.Null, fmt.Errorf("unsupported type %T", arg)
}
