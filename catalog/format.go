package catalog

import (
	"reflect"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// This file decides which format version a database has.
//
// An older Sett ignores the JSON fields that it does not know. Release 1 would take a generated column for a
// plain one, for example, and store wrong values in it. What it does respect is the version in the header: it
// refuses a database, or a backup, whose version is above 1. But a database that uses nothing new should stay
// open to it, so the version rises only when it must.
//
// A stored field that release 1 must not ignore has the tag format:"2". The transaction that first stores a
// record with such a field set also writes version 2 in the header, so the two commit or roll back together.
// The version never falls again. A later field that release 1 may safely ignore has the tag format:"any".

// The versions of the stored format that docs/format.md describes.
const (
	firstFormat  = 1
	latestFormat = 2
)

// put stores a definition. Every definition goes through it, so that none escapes the header's version.
func (e *Edit) put(id Space, d definition) error {
	e.format = max(e.format, formatOf(reflect.ValueOf(d)))
	return putRecord(e.tx, layout.Objects.KeyOf(id), d)
}

// writeHeader stores h, with the version that the database has had or now needs, whichever is higher.
func (e *Edit) writeHeader(h header) error {
	stored, err := readHeader(e.tx)
	if err != nil {
		return err
	}
	h.Format = max(stored.Format, e.format, formatOf(reflect.ValueOf(h)))
	return putRecord(e.tx, SchemaKey(), h)
}

// RaiseFormat gives the database version 2, for the sake of a row (see Table.NeedsFormat2).
func RaiseFormat(tx kv.Tx) error {
	h, err := readHeader(tx)
	if err != nil || h.Format == latestFormat {
		return err
	}
	h.Format = latestFormat
	return putRecord(tx, SchemaKey(), h)
}

// formatOf returns the lowest version that can hold a record, or a part of one.
func formatOf(record reflect.Value) int {
	format := firstFormat
	switch record.Kind() {
	case reflect.Pointer:
		return formatOf(record.Elem())
	case reflect.Slice:
		for i := range record.Len() {
			format = max(format, formatOf(record.Index(i)))
		}
	case reflect.Struct:
		for field, content := range record.Fields() {
			switch {
			case !field.IsExported() || field.Tag.Get("json") == "-" || content.IsZero():
			case field.Tag.Get("format") == "2":
				return latestFormat
			default:
				format = max(format, formatOf(content))
			}
		}
	default:
	}
	return format
}
