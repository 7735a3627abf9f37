package govalue

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/settdb/sett/internal/value"
)

// Scan copies v to what dest points at, converting as database/sql does.
func Scan(dest any, v value.Value, times *TimeFormat) error {
	if scanUnconverted(dest, v) {
		return nil
	}
	pointer := reflect.ValueOf(dest)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() {
		return fmt.Errorf("the destination, a %T, points at nothing", dest)
	}
	if !v.IsNull() {
		switch d := dest.(type) {
		case *time.Time:
			return scanTime(d, v, times)
		case *sql.NullTime:
			d.Valid = true
			return scanTime(&d.Time, v, times)
		case *sql.Null[time.Time]:
			d.Valid = true
			return scanTime(&d.V, v, times)
		}
	}
	src := v.Any()
	if scanner, ok := dest.(sql.Scanner); ok {
		return scanner.Scan(src)
	}
	target := pointer.Elem()
	switch kind := target.Kind(); {
	case src == nil && !HoldsNull(kind):
		return fmt.Errorf("it is NULL, which a %s cannot hold", target.Type())
	case src == nil:
		target.SetZero()
		return nil
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return Scan(target.Interface(), v, times)
	case kind == reflect.String:
		return scanAs(target, src, func(string) bool { return false })
	case kind == reflect.Bool:
		return scanAs(target, src, func(bool) bool { return false })
	case target.CanInt():
		return scanAs(target, src, target.OverflowInt)
	case target.CanUint():
		return scanAs(target, src, target.OverflowUint)
	case target.CanFloat():
		return scanAs(target, src, target.OverflowFloat)
	case kind == reflect.Slice && target.Type().Elem() == reflect.TypeFor[byte]():
		return scanAs(target, src, func([]byte) bool { return false })
	}
	if d, ok := dest.(*any); ok {
		*d = src
		return nil
	}
	return fmt.Errorf("%w a %T", errDestination, dest)
}

// scanUnconverted serves the usual destinations, which have the value's own type, without reflection. It reports whether dest is one.
func scanUnconverted(dest any, v value.Value) bool {
	switch v.Kind() {
	case value.KindInt:
		return assign(dest, v.Int()) || int64(int(v.Int())) == v.Int() && assign(dest, int(v.Int()))
	case value.KindReal:
		return assign(dest, v.Real())
	case value.KindText:
		return assign(dest, v.Text())
	default:
		return false
	}
}

func assign[T any](dest any, src T) bool {
	pointer, _ := dest.(*T)
	if pointer != nil {
		*pointer = src
	}
	return pointer != nil
}

var errDestination = errors.New("cannot scan into")

// HoldsNull reports whether a Go type of this kind can stand for NULL.
func HoldsNull(kind reflect.Kind) bool {
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice
}

// CanScan reports whether Scan knows a type. It runs no Scanner, whose code is the user's.
func CanScan(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	dest := reflect.New(t).Interface()
	_, scans := dest.(sql.Scanner)
	return scans || !errors.Is(Scan(dest, value.Int(0), &TimeFormat{}), errDestination)
}

// scanAs converts through sql.Null, the one door to database/sql's own rules.
func scanAs[T any](target reflect.Value, src any, overflows func(T) bool) error {
	var converted sql.Null[T]
	if err := converted.Scan(src); err != nil {
		return err
	}
	if overflows(converted.V) {
		return fmt.Errorf("%v does not fit in a %s", src, target.Type())
	}
	target.Set(reflect.ValueOf(converted.V).Convert(target.Type()))
	return nil
}

func scanTime(dest *time.Time, v value.Value, times *TimeFormat) error {
	t, ok := times.read(v)
	if !ok {
		return fmt.Errorf("%#v is not a time such as %q", v.Any(), time.DateTime)
	}
	*dest = t
	return nil
}
