package executor

import (
	"encoding/hex"
	"encoding/json"
	"slices"
	"unicode/utf8"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
)

// post adds an event to an outbox. NULL stands for what is absent.
func (w *writer) post(before, after value.Value) {
	if w.touch(); w.lastEvent == 0 {
		var err error
		w.lastEvent, err = catalog.LastEvent(w.m.Tx, w.table)
		w.m.check(err)
	}
	op := "update"
	if before.IsNull() {
		op = "insert"
	} else if after.IsNull() {
		op = "delete"
	}
	w.lastEvent++
	write := func() { w.write(nil, []value.Value{value.Int(w.lastEvent), value.Text(op), before, after}) }
	if after.IsNull() {
		w.m.Tx.Incidental(write)
	} else {
		write()
	}
}

func (w *writer) saveLastEvent() {
	if w.lastEvent != 0 && w.m.err == nil {
		w.m.written++
		w.m.Tx.Incidental(func() { w.m.check(catalog.SetLastEvent(w.m.Tx, w.table, w.lastEvent)) })
	}
}

func entryAsEvent(e *layout.Entry) value.Value {
	if e == nil {
		return value.Null
	}
	return catalog.EntryAsEvent(e)
}

// rowAsJSON returns a row as an object from which it can be made again exactly. A row
// without a primary key, or with a NULL in it, adds the rowid, since nothing else tells it from others.
func rowAsJSON(table *catalog.Table, row []value.Value) value.Value {
	if row == nil {
		return value.Null
	}
	names := table.ColumnNames()
	isNull := func(part catalog.KeyPart) bool { return row[part.Column].IsNull() }
	if key := table.PrimaryKey(); key == nil || slices.ContainsFunc(key.Parts, isNull) {
		rowid := "rowid"
		for table.Column(rowid) >= 0 {
			rowid = "_" + rowid + "_"
		}
		names = append(names, rowid)
	}
	var object []byte
	for i, name := range names {
		object = append(appendJSON(append(object, ','), value.Text(name)), ':')
		object = appendJSON(object, row[i])
	}
	object[0] = '{'
	return value.Text(string(append(object, '}')))
}

func appendJSON(dst []byte, v value.Value) []byte {
	switch kind := v.Kind(); {
	case kind == value.KindNull:
		return append(dst, "null"...)
	case kind == value.KindInt || kind == value.KindReal:
		return append(dst, v.SQL()...)
	case kind == value.KindText && utf8.ValidString(v.Text()):
		quoted, _ := json.Marshal(v.Text()) // a string always has an encoding
		return append(dst, quoted...)
	default: // bytes that JSON has no way to write
		return append(hex.AppendEncode(append(dst, `{"`+kind.String()+`":"`...), []byte(v.Text())), `"}`...)
	}
}
