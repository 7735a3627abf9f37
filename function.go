package sett

import (
	"cmp"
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
// an argument is, but a uint64 keeps its bits. If a parameter that cannot hold NULL would get it, the
// result is NULL without a call. An error or a panic fails the statement. f may be called from many goroutines
// at once, and must not write to the database. The name cannot be that of a function built into release 1.
func WithFunction(name string, f any) Option { return withFunction(name, f, function.Volatile) }

// WithPureFunction is WithFunction for one whose result depends on its arguments alone, now
// and in later versions of the program. Only such a function can be part of an index.
func WithPureFunction(name string, f any) Option { return withFunction(name, f, function.Immutable) }

// WithCollation lets SQL order text by compare, as in ORDER BY name COLLATE natural.
//
// compare returns a negative number if a comes before b, zero if they are equal, and else a positive number. It must
// be a consistent order, may be called from many goroutines at once, and must not use the database.
//
// Columns, keys and indexes may name the collation. But an index cannot be sorted by a function that only compares,
// so it speeds up no such comparison, and a unique one is searched from end to end for each new value. For a large
// table, index a sort key that WithPureFunction computes.
func WithCollation(name string, compare func(a, b string) int) Option {
	return register("collation", name, func(set *function.Set, _ *govalue.TimeFormat) error {
		if err := function.CheckCollation(name, compare); err != nil {
			return err
		}
		set.AddCollation(name, compare)
		return nil
	})
}

// register returns an option that adds something to the program's functions, or else makes Open fail.
func register(kind, name string, add func(*function.Set, *govalue.TimeFormat) error) Option {
	return func(c *config) {
		if c.parsed.Settings.Functions == nil {
			c.parsed.Settings.Functions = &function.Set{}
		}
		err := errors.New("it has no name")
		if name != "" {
			err = add(c.parsed.Settings.Functions, new(c.parsed.Times))
		}
		if err != nil {
			c.refusal = errors.Join(c.refusal, fmt.Errorf("cannot register %s %q: %w", kind, name, err))
		}
	}
}

func withFunction(name string, f any, stability function.Stability) Option {
	return register("function", name, func(set *function.Set, times *govalue.TimeFormat) error {
		g := goFunction{reflect.ValueOf(f), times}
		if g.f.Kind() != reflect.Func || g.f.IsNil() {
			return errors.New("it is not a Go function")
		}
		t := g.f.Type()
		if err := cmp.Or(checkFunctionName(name), checkResults(t), checkParameters(t)); err != nil {
			return err
		}
		set.Add(name, govalue.RequiredParameters(t), t.IsVariadic(), stability, g.call)
		return nil
	})
}

func checkFunctionName(name string) error {
	if planner.IsReserved(name) {
		return errors.New("a built-in function has that name")
	}
	return nil
}

func checkResults(f reflect.Type) error {
	if n := f.NumOut(); n == 0 || n > 2 || f.Out(0) == govalue.ErrorType || n == 2 && f.Out(1) != govalue.ErrorType {
		return fmt.Errorf("a %s does not return a value, or a value and an error", f)
	}
	return nil
}

func checkParameters(f reflect.Type) error {
	for i := range f.NumIn() {
		if !govalue.CanScan(govalue.ParameterOf(f, i)) {
			return fmt.Errorf("no SQL value converts to a %s", govalue.ParameterOf(f, i))
		}
	}
	return nil
}

// A goFunction is a function or a method of the program's.
type goFunction struct {
	f     reflect.Value
	times *govalue.TimeFormat
}

// call gives NULL for a function that returns no value.
func (g goFunction) call(args []value.Value) (value.Value, error) {
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		dest := reflect.New(govalue.ParameterOf(g.f.Type(), i))
		if _, scans := dest.Interface().(sql.Scanner); arg.IsNull() && !scans && !govalue.HoldsNull(dest.Elem().Kind()) {
			return value.Null, nil
		}
		if err := govalue.Scan(dest.Interface(), arg, g.times); err != nil {
			return value.Null, fmt.Errorf("argument %d: %w", i+1, err)
		}
		in[i] = dest.Elem()
	}
	out := g.f.Call(in)
	if last := len(out) - 1; last >= 0 && out[last].Type() == govalue.ErrorType {
		if !out[last].IsNil() {
			return value.Null, out[last].Interface().(error)
		}
		out = out[:last]
	}
	if len(out) == 0 {
		return value.Null, nil
	}
	return g.resultOf(out[0].Interface())
}

func (g goFunction) resultOf(result any) (value.Value, error) {
	// database/sql refuses a uint64 with its high bit set, which half of all hashes have.
	if _, converts := result.(driver.Valuer); !converts {
		if number := reflect.Indirect(reflect.ValueOf(result)); number.CanUint() {
			return value.Int(int64(number.Uint())), nil
		}
	}
	converted, err := driver.DefaultParameterConverter.ConvertValue(result)
	if err != nil {
		return value.Null, err
	}
	return govalue.ToSQL(converted, g.times)
}
