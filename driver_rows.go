package sett

import (
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/value"
)

// A goType is what a column's declared type asks the driver to make of its values.
type goType uint8

const (
	asStored goType = iota
	asTime
	asBool
)

func goTypeOf(declared string) goType {
	switch strings.ToUpper(declared) {
	case "DATE", "DATETIME", "TIMESTAMP":
		return asTime
	case "BOOLEAN":
		return asBool
	}
	return asStored
}

// goTypesOf returns nil if all columns are as stored.
func goTypesOf(columns []Column) (types []goType) {
	for i, column := range columns {
		if t := goTypeOf(column.Type); t != asStored {
			if types == nil {
				types = make([]goType, len(columns))
			}
			types[i] = t
		}
	}
	return types
}

// convert leaves as it is a value that is not of the type, so that nothing is lost.
func (t goType) convert(v value.Value, times *timeFormat) driver.Value {
	switch t {
	case asTime:
		if moment, ok := times.read(v); ok {
			return moment
		}
	case asBool:
		if v.Kind() == value.KindInt && (v.Int() == 0 || v.Int() == 1) {
			return v.Int() == 1
		}
	}
	return v.Any()
}

type sqlRows struct{ rows *Rows }

func (r sqlRows) Close() error { return r.rows.Close() }

// Columns returns a new slice, since database/sql hands it on to callers who change it.
func (r sqlRows) Columns() []string {
	names := make([]string, len(r.rows.columns))
	for i, column := range r.rows.columns {
		names[i] = column.Name
	}
	return names
}

func (r sqlRows) Next(dest []driver.Value) error {
	rows := r.rows
	if !rows.next() {
		if rows.err != nil {
			return rows.err
		}
		return io.EOF
	}
	for i := range dest {
		if v := rows.run.Column(i); rows.goTypes == nil {
			dest[i] = v.Any()
		} else {
			dest[i] = rows.goTypes[i].convert(v, &rows.conn.db.config.times)
		}
	}
	return nil
}

func (r sqlRows) ColumnTypeDatabaseTypeName(i int) string {
	return strings.ToUpper(r.rows.columns[i].Type)
}

// ColumnTypeNullable allows for NULL in any column, since an outer join or an aggregate may put it there.
func (sqlRows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

func (r sqlRows) ColumnTypeScanType(i int) reflect.Type {
	declared := r.rows.columns[i].Type
	switch t, affinity := goTypeOf(declared), value.AffinityOf(declared); {
	case t == asTime:
		return reflect.TypeFor[sql.NullTime]()
	case t == asBool:
		return reflect.TypeFor[sql.NullBool]()
	case affinity == value.AffinityInteger:
		return reflect.TypeFor[sql.NullInt64]()
	case affinity == value.AffinityReal:
		return reflect.TypeFor[sql.NullFloat64]()
	case affinity == value.AffinityText:
		return reflect.TypeFor[sql.NullString]()
	case affinity == value.AffinityBlob && declared != "":
		return reflect.TypeFor[[]byte]()
	}
	return reflect.TypeFor[any]()
}

// ColumnTypeLength gives only a declared length. Given one for TEXT, GORM would alter the column at every migration.
func (r sqlRows) ColumnTypeLength(i int) (length int64, ok bool) {
	length, _, ok = declaredSize(r.rows.columns[i].Type, value.AffinityText)
	return length, ok
}

func (r sqlRows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return declaredSize(r.rows.columns[i].Type, value.AffinityNumeric)
}

// declaredSize returns the numbers in a type such as DECIMAL(10, 2), if it has this affinity.
func declaredSize(declared string, affinity value.Affinity) (first, second int64, ok bool) {
	_, numbers, found := strings.Cut(strings.TrimSuffix(declared, ")"), "(")
	if !found || value.AffinityOf(declared) != affinity {
		return 0, 0, false
	}
	before, after, _ := strings.Cut(numbers, ",")
	first, err := strconv.ParseInt(strings.TrimSpace(before), 10, 64)
	second, _ = strconv.ParseInt(strings.TrimSpace(after), 10, 64) // 0 if there is none
	return first, second, err == nil
}
