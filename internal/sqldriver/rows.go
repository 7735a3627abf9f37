package sqldriver

import (
	"cmp"
	"database/sql"
	"database/sql/driver"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/internal/session"
	"github.com/settdb/sett/internal/value"
)

// Rows lets go of the session's rows when it is closed, so that the next statement can have their memory.
type Rows struct {
	rows    *session.Rows // nil once closed
	columns []session.Column
	flavor  *Flavor
	follows govalue.Driver
}

// Close implements driver.Rows.
func (r *Rows) Close() error {
	if r.rows != nil {
		r.rows.Recycle()
		r.rows = nil
	}
	return nil
}

// Columns returns a new slice, since database/sql hands it on to callers who change it.
func (r *Rows) Columns() []string {
	names := make([]string, len(r.columns))
	for i, column := range r.columns {
		names[i] = column.Name
	}
	return names
}

// Next implements driver.Rows.
func (r *Rows) Next(dest []driver.Value) error {
	rows := r.rows
	if rows == nil {
		return io.EOF
	}
	if !rows.Next() {
		return cmp.Or(r.flavor.retyped(rows.Err()), io.EOF)
	}
	for i := range dest {
		if as := rows.Columns[i].As; as == govalue.AsStored {
			dest[i] = rows.Value(i).Any()
		} else {
			dest[i] = as.Convert(rows.Value(i), rows.Times)
		}
	}
	if rows.Times.ReadsUntyped {
		for i := range dest {
			if rows.Columns[i].Type == "" {
				dest[i] = govalue.ConvertUntyped(rows.Value(i), rows.Times)
			}
		}
	}
	return nil
}

// ColumnTypeDatabaseTypeName returns the declared type in upper case. mattn's driver
// passes on SQLite's spelling, which is as written but for the types of a STRICT table.
func (r *Rows) ColumnTypeDatabaseTypeName(i int) string {
	upper := strings.ToUpper(r.columns[i].Type)
	if r.follows == govalue.Mattn && !slices.Contains([]string{"ANY", "BLOB", "INT", "INTEGER", "REAL", "TEXT"}, upper) {
		return r.columns[i].Type
	}
	return upper
}

// ColumnTypeNullable allows for NULL in any column, since an outer join or an aggregate may put it there.
func (*Rows) ColumnTypeNullable(int) (nullable, ok bool) { return true, true }

// ColumnTypeScanType goes by the declared type.
func (r *Rows) ColumnTypeScanType(i int) reflect.Type {
	declared := r.columns[i].Type
	switch t, affinity := r.columns[i].As, value.AffinityOf(declared); {
	case t == govalue.AsTime:
		return reflect.TypeFor[sql.NullTime]()
	case t == govalue.AsBool:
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
func (r *Rows) ColumnTypeLength(i int) (length int64, ok bool) {
	length, _, ok = declaredSize(r.columns[i].Type, value.AffinityText)
	return length, ok
}

// ColumnTypePrecisionScale gives only what is declared.
func (r *Rows) ColumnTypePrecisionScale(i int) (precision, scale int64, ok bool) {
	return declaredSize(r.columns[i].Type, value.AffinityNumeric)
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
