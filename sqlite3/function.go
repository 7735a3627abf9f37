package sqlite3

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/sqldriver"
	"github.com/settdb/sett/internal/value"
)

// RegisterFunc lets this connection's SQL call impl, a Go function that returns a value, or a value and an error.
// Only a pure one, whose result depends on its arguments alone, can be part of an index.
//
// Its parameters, which may be variadic, and its result are numbers, bools, strings, []byte or any. An argument
// is not converted, so an integer for a float64 is an error. Only an any takes NULL, as a nil []byte.
func (c *SQLiteConn) RegisterFunc(name string, impl any, pure bool) error {
	f := reflect.ValueOf(impl)
	if f.Kind() != reflect.Func || f.IsNil() {
		return fmt.Errorf("cannot register %s: a %T is not a function", name, impl)
	}
	if err := errors.Join(checkParameters(f.Type()), checkResults(f.Type())); err != nil {
		return fmt.Errorf("cannot register %s: %w", name, err)
	}
	stability := function.Volatile
	if pure {
		stability = function.Immutable
	}
	sqldriver.SessionOf(c.conn).Register(func(set *function.Set) {
		set.Add(name, govalue.RequiredParameters(f.Type()), f.Type().IsVariadic(), stability, func(args []value.Value) (value.Value, error) {
			return resultOf(call(f, args))
		})
	})
	return nil
}

// RegisterCollation lets this connection's SQL order text by compare, which must be a total order that never changes.
// BINARY, NOCASE and RTRIM cannot be replaced, since stored keys depend on them.
func (c *SQLiteConn) RegisterCollation(name string, compare func(a, b string) int) error {
	if err := function.CheckCollation(name, compare); err != nil {
		return fmt.Errorf("cannot register %s: %w", name, err)
	}
	sqldriver.SessionOf(c.conn).Register(func(set *function.Set) { set.AddCollation(name, compare) })
	return nil
}

func checkParameters(f reflect.Type) error {
	for i := range f.NumIn() {
		if t := govalue.ParameterOf(f, i); !isAny(t) && kindOf(t) == value.KindNull {
			return fmt.Errorf("no SQL value converts to a %s", t)
		}
	}
	return nil
}

func checkResults(f reflect.Type) error {
	if n := f.NumOut(); n == 0 || n > 2 || n == 2 && !f.Out(1).Implements(govalue.ErrorType) {
		return fmt.Errorf("a %s does not return a value, or a value and an error", f)
	}
	if t := f.Out(0); !isAny(t) && t != govalue.ErrorType && kindOf(t) == value.KindNull {
		return fmt.Errorf("a %s converts to no SQL value", t)
	}
	return nil
}

func isAny(t reflect.Type) bool { return t.Kind() == reflect.Interface && t.NumMethod() == 0 }

// kindOf returns the kind of SQL value that a Go type stands for, or KindNull if there is none.
func kindOf(t reflect.Type) value.Kind {
	switch zero := reflect.Zero(t); {
	case zero.CanInt(), zero.CanUint(), t.Kind() == reflect.Bool:
		return value.KindInt
	case zero.CanFloat():
		return value.KindReal
	case t.Kind() == reflect.String:
		return value.KindText
	case t.Kind() == reflect.Slice && t.Elem() == reflect.TypeFor[byte]():
		return value.KindBlob
	}
	return value.KindNull
}

// call converts the arguments and calls f. An error among the results becomes its own error.
func call(f reflect.Value, args []value.Value) (out []reflect.Value, err error) {
	in := make([]reflect.Value, len(args))
	for i, arg := range args {
		if in[i], err = argumentOf(arg, govalue.ParameterOf(f.Type(), i)); err != nil {
			return nil, sqldriver.Verbatim(err)
		}
	}
	out = f.Call(in)
	if last := len(out) - 1; last >= 0 && (last == 1 || out[last].Type() == govalue.ErrorType) {
		if !out[last].IsZero() {
			return nil, sqldriver.Verbatim(out[last].Interface().(error))
		}
		out = out[:last]
	}
	return out, nil
}

func argumentOf(v value.Value, t reflect.Type) (reflect.Value, error) {
	switch wanted, given := kindOf(t), v.Kind(); {
	case isAny(t) && v.IsNull():
		return reflect.ValueOf([]byte(nil)), nil
	case isAny(t):
		return reflect.ValueOf(v.Any()), nil
	case wanted == value.KindInt && given != wanted:
		return reflect.Value{}, errors.New("argument must be an INTEGER")
	case wanted == value.KindReal && given != wanted:
		return reflect.Value{}, errors.New("argument must be a FLOAT")
	case (wanted == value.KindText || wanted == value.KindBlob) && given != value.KindText && given != value.KindBlob:
		return reflect.Value{}, errors.New("argument must be BLOB or TEXT")
	case t.Kind() == reflect.Bool:
		return reflect.ValueOf(v.Int() != 0).Convert(t), nil
	}
	return reflect.ValueOf(v.Any()).Convert(t), nil
}

// resultOf takes what call returns. A uint64 keeps its bits, and an empty []byte is NULL.
func resultOf(out []reflect.Value, err error) (value.Value, error) {
	if err != nil || len(out) == 0 {
		return value.Null, err
	}
	result := out[0]
	if result.Kind() == reflect.Interface {
		if result = result.Elem(); !result.IsValid() {
			return value.Null, nil
		}
	}
	switch kind := kindOf(result.Type()); {
	case result.Kind() == reflect.Bool:
		return value.Bool(result.Bool()), nil
	case kind == value.KindInt:
		return value.Int(result.Convert(reflect.TypeFor[int64]()).Int()), nil
	case kind == value.KindReal:
		return value.Real(result.Float()), nil
	case kind == value.KindNull:
		return value.Null, fmt.Errorf("a %s converts to no SQL value", result.Type())
	case result.Len() > value.MaxSize:
		return value.Null, value.ErrTooBig
	case kind == value.KindText:
		return value.Text(result.String()), nil
	case result.Len() == 0:
		return value.Null, nil
	}
	return value.Blob(string(result.Bytes())), nil
}
