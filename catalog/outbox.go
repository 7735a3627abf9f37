package catalog

import (
	"iter"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// An outbox is a table of events (seq, op, old, new), through which a write hands work to someone who will
// do it later. The write adds its event in its own transaction, so the event exists exactly if the change
// does. Writers take turns, so seq is in commit order. Whoever has dealt with an event deletes it.
//
// A change feed is an outbox for users, with rows as JSON: an insert leaves (1, 'insert', NULL,
// '{"id":7}'). An asynchronous index has an outbox of its own entries, which a background worker applies.

// NewOutbox returns an outbox of the changes to the table with the ID source, not yet linked.
func NewOutbox(object Object, source Space) *Table {
	return &Table{
		Object: object, Source: source, LastID: 4, Key: []KeyPart{{Column: 0}},
		Columns: []Column{
			{ID: 1, Name: "seq", Type: "INTEGER", NotNull: true}, {ID: 2, Name: "op", Type: "TEXT", NotNull: true},
			{ID: 3, Name: "old", Type: "TEXT"}, {ID: 4, Name: "new", Type: "TEXT"},
		},
	}
}

// LastEvent returns the highest seq that an outbox has ever had.
func LastEvent(r kv.Reader, outbox *Table) (int64, error) {
	data, found, err := r.Get(layout.LastEvents.KeyOf(outbox.ID))
	if err != nil || !found {
		return 0, err
	}
	return decodeRecord[int64](data)
}

// SetLastEvent stores what LastEvent returns.
func SetLastEvent(tx kv.Tx, outbox *Table, seq int64) error {
	return putRecord(tx, layout.LastEvents.KeyOf(outbox.ID), seq)
}

// EntryAsEvent returns an entry as the old or new value of an asynchronous index's event.
func EntryAsEvent(e *layout.Entry) value.Value {
	return value.Blob(string(append(value.AppendField(nil, 0, value.Blob(string(e.Key))), e.Record...)))
}

// An Event is a change that an asynchronous index has yet to see. An absent entry is nil.
type Event struct {
	Seq      int64
	Old, New *layout.Entry
	key      []byte // in the outbox; valid until the next event
}

func entryOfEvent(v value.Value) (*layout.Entry, error) {
	if v.IsNull() {
		return nil, nil
	}
	var key value.Field
	record, err := key.Read([]byte(v.Text()))
	return &layout.Entry{Key: []byte(key.Value().Text()), Record: record}, err
}

// Backlog yields the events that an asynchronous index has yet to see, oldest first.
func (x *Index) Backlog(r kv.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		decoder, row := x.Outbox.Rows.NewRowDecoder(), make([]value.Value, len(x.Outbox.Columns))
		cursor := r.Scan(x.Outbox.Rows.Span(), false)
		defer cursor.Close()
		for cursor.Next() {
			event := Event{key: cursor.Key()}
			record, err := cursor.Value()
			if err == nil {
				err = decoder.Decode(event.key, record, row)
			}
			if event.Seq = row[0].Int(); err == nil {
				event.Old, err = entryOfEvent(row[2])
			}
			if err == nil {
				event.New, err = entryOfEvent(row[3])
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
		if err := cursor.Err(); err != nil {
			yield(Event{}, err)
		}
	}
}

// Lag returns the length of the backlog, which is zero for a synchronous index.
func (x *Index) Lag(r kv.Reader) (int64, error) {
	if !x.Async {
		return 0, nil
	}
	for first, err := range x.Backlog(r) {
		if err != nil {
			return 0, err
		}
		last, err := LastEvent(r, x.Outbox)
		return last - first.Seq + 1, err
	}
	return 0, nil
}
