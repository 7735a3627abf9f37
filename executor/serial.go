package executor

import (
	"math"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/internal/value"
)

// This file assigns integer keys.
//
// A row that leaves its INTEGER PRIMARY KEY or its rowid NULL gets the highest key so far plus one. That
// is read from the index once in a statement, and then kept up to date. If keys 1 to 3 exist and 3 is
// deleted, the next row gets 3 again. With AUTOINCREMENT it gets 4, because the table sqlite_sequence
// remembers the highest key that was ever used.

// A serial is the highest value of an integer key, as far as the statement knows it.
type serial struct {
	known, empty bool
	highest      int64
}

// A sequence is a table's row in sqlite_sequence.
type sequence struct {
	known, unsaved bool
	highest        int64
}

// serialIndex returns the index on the heap's rowid (0) or the INTEGER PRIMARY KEY (1), or nil.
func (w *writer) serialIndex(which int) *catalog.Index {
	switch {
	case which == 0 && w.table.IsHeap():
		return w.table.Rows
	case which == 1 && w.integerKey >= 0:
		return w.table.PrimaryKey()
	}
	return nil
}

// assignKeys numbers the integer keys that a new row leaves NULL, and reports whether its own key was one.
func (w *writer) assignKeys(row []value.Value) (newKey bool) {
	w.touch()
	for which := range w.serials {
		index := w.serialIndex(which)
		if index == nil || !row[index.Parts[0].Column].IsNull() {
			continue
		}
		s := &w.serials[which]
		if !s.known {
			*s = w.readSerial(index)
		}
		highest := s.highest
		if which == 1 && w.table.Autoincrement {
			highest = max(highest, w.readSequence().highest)
		}
		if highest == math.MaxInt64 {
			w.m.failf("table %s is full: it has had the highest integer key, so no key can be assigned", w.table.Name)
		}
		row[index.Parts[0].Column] = value.Int(highest + 1)
		newKey = newKey || index.HoldsRows()
	}
	if w.table.Autoincrement {
		w.useUp(value.AffinityInteger.Apply(row[w.integerKey]))
	}
	return newKey
}

// resumeAt lets an event be put back in a change feed, unless its number has been used. The numbers
// of a dropped predecessor are free until the feed has gone past them, so that a dump can
// be loaded into the database that it came from.
func (w *writer) resumeAt(seq int64) bool {
	last, err := catalog.LastEvent(w.m.Tx, w.table)
	last = max(last, w.lastEvent)
	used := last
	if predecessor := w.m.Schema.Predecessor(w.table); predecessor != nil && predecessor.LastSeq == last {
		used = 0
	}
	if w.m.check(err) && (seq <= used || seq == math.MaxInt64) {
		w.m.failf("change feed %s cannot take seq %d: it has counted to %d", w.table.Name, seq, last)
	}
	w.lastEvent = max(last, seq)
	return w.m.err == nil
}

func (w *writer) readSerial(index *catalog.Index) serial {
	part := index.Parts[0]
	reader := index.Reader(w.m.Tx, nil)
	w.m.seeks += int64(reader.Seeks())
	cursor := reader.Scan(index.Span(), !part.Desc)
	defer cursor.Close()
	if !cursor.Next() {
		w.m.check(cursor.Err())
		return serial{known: true, empty: true}
	}
	key := index.Suffix(cursor.Key())
	size, err := value.KeySize(key, part.Desc)
	if !w.m.check(err) {
		return serial{}
	}
	return serial{known: true, highest: value.DecodeKey(key[:size], value.AffinityInteger, part.Desc).Int()}
}

// noteSerials keeps what is known of the highest keys true across a change.
func (w *writer) noteSerials(old, row []value.Value) {
	for which := range w.serials {
		s := &w.serials[which]
		if !s.known {
			continue
		}
		column := w.serialIndex(which).Parts[0].Column
		if old != nil && old[column].Int() == s.highest {
			s.known = false
		} else if row != nil && (s.empty || row[column].Int() > s.highest) {
			s.empty, s.highest = false, row[column].Int()
		}
	}
}

// useUp keeps AUTOINCREMENT from assigning a key, even if its row is then skipped or becomes an update.
func (w *writer) useUp(key value.Value) {
	if s := w.readSequence(); key.Kind() == value.KindInt && key.Int() > s.highest {
		s.highest, s.unsaved = key.Int(), true
	}
}

// readSequence also sees to it that the table gets a row in sqlite_sequence, even if no key is used.
func (w *writer) readSequence() *sequence {
	if w.touch(); !w.sequence.known {
		w.sequence.known = true
		if _, row := w.m.sequenceRow(w.table); row != nil {
			w.sequence.highest = row[1].Int()
		} else {
			w.sequence.unsaved = true
		}
	}
	return &w.sequence
}

func (w *writer) saveSequence() {
	if w.sequence.unsaved && w.m.err == nil {
		sequences, old := w.m.sequenceRow(w.table)
		sequences.write(old, []value.Value{value.Text(w.table.Name), value.Int(w.sequence.highest)})
	}
}

// sequenceRow returns a writer of sqlite_sequence, and the table's row there or nil.
func (m *machine) sequenceRow(table *catalog.Table) (*writer, []value.Value) {
	w := m.plainWriter(m.Schema.Table(catalog.Main, catalog.SequenceTable))
	return w, w.reload([]value.Value{value.Text(table.Name)})
}

// moveSequence follows a table that is renamed, or dropped if renamed is nil.
func (m *machine) moveSequence(table, renamed *catalog.Table) {
	if !table.Autoincrement {
		return
	}
	switch sequences, old := m.sequenceRow(table); {
	case old == nil:
	case renamed == nil:
		sequences.write(old, nil)
	default:
		sequences.write(old, []value.Value{value.Text(renamed.Name), old[1]})
	}
}
