package sett

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/planner"
)

// WithFunction lets SQL call f, a Go function that returns a value, or a value and an error.
//
// Its parameters, which may be variadic, are filled as by Row.Scan, and its result is read as
// an argument is. If a parameter that cannot hold NULL would get it, the result is NULL without a
// call. An error or a panic fails the statement. f may be called from many goroutines
// at once, and must not write to the database. The name cannot be a built-in function's.
func WithFunction(name string, f any) Option { return withFunction(name, f, function.Volatile) }

// WithPureFunction is WithFunction for one whose result depends on its arguments alone, now
// and in later versions of the program. Only such a function can be part of an index.
func WithPureFunction(name string, f any) Option { return withFunction(name, f, function.Immutable) }

func withFunction(name string, f any, stability function.Stability) Option {
	return func(c *config) {
		g := goFunction{name, reflect.ValueOf(f), new(c.parsed.Times)}
		if err := g.check(); err != nil {
			c.refusal = errors.Join(c.refusal, fmt.Errorf("cannot register function %q: %w", name, err))
			return
		}
		if c.parsed.Settings.Functions == nil {
			c.parsed.Settings.Functions = &function.Set{}
		}
		least, variadic := g.f.Type().NumIn(), g.f.Type().IsVariadic()
		if variadic {
			least--
		}
		c.parsed.Settings.Functions.Add(name, least, variadic, stability, g.call)
	}
}

type goFunction struct {
	name  string
	f     reflect.Value
	times *govalue.TimeFormat
}

func (g goFunction) check() error {
	switch {
	case g.name == "":
		return errors.New("it has no name")
	case planner.IsBuiltIn(g.name):
		return errors.New("a built-in function has that name")
	case g.f.Kind() != reflect.Func || g.f.IsNil():
		return errors.New("it is not a Go function")
	}
	t, errorType := g.f.Type(), reflect.TypeFor[error]()
	if n := t.NumOut(); n == 0 || n > 2 || t.Out(0) == errorType || n == 2 && t.Out(1) != errorType {
		return fmt.Errorf("a %s does not return a value, or a value and an error", t)
	}
	for i := range t.NumIn() {
		if !govalue.CanScan(g.parameter(i)) {
			return fmt.Errorf("no SQL value converts to a %s", g.parameter(i))
		}
	}
	return nil
}

func (g goFunction) parameter(i int) reflect.Type {
	t := g.f.Type()
	if last := t.NumIn() - 1; t.IsVariadic() && i >= last {
		return t.In(last).Elem()
	}
	return t.In(i)
}

func (g goFunction) call(args []value.Value) (result value.Value, err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("it panicked: %v", recovered)
		}
		if err != nil {
			err = fmt.Errorf("function %s(): %w", g.name, err)
		}
	}()
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		dest := reflect.New(g.parameter(i))
		if _, scans := dest.Interface().(sql.Scanner); arg.IsNull() && !scans && !govalue.HoldsNull(dest.Elem().Kind()) {
			return value.Null, nil
		}
		if err := govalue.Scan(dest.Interface(), arg, g.times); err != nil {
			return value.Null, fmt.Errorf("argument %d: %w", i+1, err)
		}
		in[i] = dest.Elem()
	}
	out := g.f.Call(in)
	if len(out) == 2 && !out[1].IsNil() {
		return value.Null, out[1].Interface().(error)
	}
	converted, err := driver.DefaultParameterConverter.ConvertValue(out[0].Interface())
	if err != nil {
		return value.Null, err
	}
	return govalue.ToSQL(converted, g.times)
}
