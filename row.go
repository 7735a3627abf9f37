package sett

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/settdb/sett/internal/value"
)

// A Row is one row of a result. It stays valid after the rows have moved on.
type Row struct {
	columns []Column
	values  []value.Value
	times   *timeFormat
	err     error
}

func firstRow(rows *Rows, err error) Row {
	if err != nil {
		return Row{err: err}
	}
	for row, err := range rows.All() {
		row.err = err
		return row
	}
	return Row{err: ErrNoRows}
}

// Err returns what kept QueryRow from giving a row, ErrNoRows included.
func (r Row) Err() error { return r.err }

// Values returns the row as nil, int64, float64, string and []byte values. It is empty if Err is not nil.
func (r Row) Values() []any {
	values := make([]any, len(r.values))
	for i, v := range r.values {
		values[i] = v.Any()
	}
	return values
}

// Scan copies the row's values to what dest points at, converting as database/sql does.
// For a value that may be NULL, point at a pointer or a sql.Null.
func (r Row) Scan(dest ...any) error {
	if r.err != nil {
		return r.err
	}
	if len(dest) != len(r.values) {
		return fmt.Errorf("the row has %d columns, but Scan was given %d destinations", len(r.values), len(dest))
	}
	for i, v := range r.values {
		if err := scan(dest[i], v, r.times); err != nil {
			return fmt.Errorf("scanning column %s: %w", r.columns[i].Name, err)
		}
	}
	return nil
}

func scan(dest any, v value.Value, times *timeFormat) error {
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
	case src == nil && !holdsNull(kind):
		return fmt.Errorf("it is NULL, which a %s cannot hold", target.Type())
	case src == nil:
		target.SetZero()
		return nil
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return scan(target.Interface(), v, times)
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

var errDestination = errors.New("cannot scan into")

func holdsNull(kind reflect.Kind) bool {
	return kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Slice
}

// canScan reports whether scan knows a type. It runs no Scanner, whose code is the user's.
func canScan(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	dest := reflect.New(t).Interface()
	_, scans := dest.(sql.Scanner)
	return scans || !errors.Is(scan(dest, value.Int(0), &timeFormat{}), errDestination)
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

func scanTime(dest *time.Time, v value.Value, times *timeFormat) error {
	t, ok := times.read(v)
	if !ok {
		return fmt.Errorf("%#v is not a time such as %q", v.Any(), time.DateTime)
	}
	*dest = t
	return nil
}
