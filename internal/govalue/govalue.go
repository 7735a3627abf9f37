// Package govalue converts between Go's values and SQL's.
//
// SQL has only NULL, integers, reals, text and blobs, so a bool or a time.Time has to be stored as
// one of those and recognized when it is read. For example, ToSQL stores true as 1, and Scan
// turns 1 into true for a *bool. The rules are those of database/sql and of SQLite's Go drivers.
//
// This package is internal and may change.
package govalue

import (
	"cmp"
	"database/sql/driver"
	"fmt"
	"strings"
	"time"

	"github.com/settdb/sett/internal/value"
)

// ToSQL converts an argument of a statement, or the result of a Go function.
func ToSQL(arg driver.Value, times *TimeFormat) (value.Value, error) {
	switch v := arg.(type) {
	case nil:
		return value.Null, nil
	case int:
		return value.Int(int64(v)), nil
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

// A Type is what a column's declared type asks the driver to make of its values.
type Type uint8

// The types that a column can ask for.
const (
	AsStored Type = iota
	AsTime
	AsBool
)

// TypeOf returns what a declared type such as DATETIME asks for.
func TypeOf(declared string) Type {
	switch strings.ToUpper(declared) {
	case "DATE", "DATETIME", "TIMESTAMP":
		return AsTime
	case "BOOLEAN":
		return AsBool
	}
	return AsStored
}

// A Driver names the database/sql driver whose conventions are followed.
type Driver uint8

// The drivers. Sett's conventions hold unless a session is under compat=sqlite.
const (
	Sett Driver = iota
	Mattn
	Modernc
)

// Convert returns v as the type. It leaves a value that is not of the type as it is, so that nothing is lost.
// Only mattn's driver goes further, and makes a time of any text and a bool of any integer.
func (t Type) Convert(v value.Value, times *TimeFormat) driver.Value {
	switch isInt := v.Kind() == value.KindInt; {
	case t == AsTime && (!isInt || !times.KeepsIntegers):
		if moment, ok := times.read(v); ok {
			return moment
		} else if times.Driver == Mattn && v.Kind() == value.KindText {
			return time.Time{}.In(cmp.Or(times.Shown, time.UTC))
		}
	case t == AsBool && isInt:
		if times.Driver == Mattn || times.Driver == Sett && (v.Int() == 0 || v.Int() == 1) {
			return v.Int() > 0
		}
	}
	return v.Any()
}

// ConvertUntyped is Convert for a column without a declared type, under ReadsUntyped.
func ConvertUntyped(v value.Value, times *TimeFormat) driver.Value {
	if v.Kind() == value.KindText {
		if moment, ok := times.read(v); ok {
			return moment
		}
	}
	return v.Any()
}
