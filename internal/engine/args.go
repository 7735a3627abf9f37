package engine

import (
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/parser"
)

// An argumentBinder gives a call's arguments to the parameters of its statements. A named argument
// goes to every parameter of that name. The others go to the remaining parameters in order, through
// the whole script: with the arguments (1, 2, a=9), "SELECT ?, :a; SELECT :a, ?" gets (1, 9) and (9, 2).
//
// Under compat=sqlite, arguments that are left over are no error, and $N is as the imitated driver has it. To mattn's
// it is only a name, so "SELECT $2, $1" takes its arguments in the order written. With modernc's, N is the
// argument's position in the call, and every statement of a script starts again from the first.
type argumentBinder struct {
	given    []driver.NamedValue
	times    *govalue.TimeFormat
	byName   map[string]int // positions in given; made when the first name is sought
	next     int
	inScript bool // a named argument may then be meant for another statement
}

// take returns the values for the parameters of the next statement, in buffer if they fit. That must hold only NULLs.
func (a *argumentBinder) take(s *statement, buffer []value.Value) ([]value.Value, error) {
	if _, isCommand := s.planned().(*parser.Command); isCommand && !a.inScript {
		if at := slices.IndexFunc(a.given, isNamed); at >= 0 {
			return nil, fmt.Errorf("a sorted-set command has no named parameters: :%s is a plain word there, so use ?", a.given[at].Name)
		}
	}
	values := slices.Grow(buffer[:0], len(s.Params))[:len(s.Params)]
	count, renumbered := len(s.Params), s.slotsInSQLite != nil && a.times.Driver == govalue.Mattn
	if renumbered {
		if count = len(s.slotsInSQLite); hasClash(s.slotsInSQLite) {
			return nil, errors.New("a statement cannot mix $N with other parameters that have the same number: use one kind")
		}
	} else if a.inScript && a.times.Driver == govalue.Modernc {
		a.next = 0
	}
	for slot := range count {
		if renumbered {
			if slot = s.slotsInSQLite[slot]; slot < 0 {
				a.nextUnnamed()
				continue
			}
		}
		name, at := s.Params[slot], -1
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
		if values[slot], err = govalue.ToSQL(a.given[at].Value, a.times); err != nil {
			return nil, fmt.Errorf("argument %d: %w", at+1, err)
		}
	}
	return values, nil
}

// hasClash reports whether two of SQLite's parameters have one slot, as in "SELECT ?, $1".
func hasClash(slots []int) bool {
	used := slices.DeleteFunc(slices.Sorted(slices.Values(slots)), func(slot int) bool { return slot < 0 })
	return len(used) != len(slices.Compact(used))
}

func isNamed(arg driver.NamedValue) bool { return arg.Name != "" }

// named returns the position of the first argument with this name, or -1.
func (a *argumentBinder) named(name string) int {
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

func (a *argumentBinder) nextUnnamed() int {
	for ; a.next < len(a.given); a.next++ {
		if a.given[a.next].Name == "" {
			a.next++
			return a.next - 1
		}
	}
	return -1
}

func (a *argumentBinder) checkAllTaken() error {
	if at := a.nextUnnamed(); at >= 0 && a.times.Driver == govalue.Sett {
		return fmt.Errorf("too many arguments: there is no parameter for argument %d of %d", at+1, len(a.given))
	}
	return nil
}
