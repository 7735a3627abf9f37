package catalog

import (
	"encoding/json"
	"fmt"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/kv"
)

type header struct {
	Format      int   `json:"format"`
	LastSpace   Space `json:"lastSpace"`
	UserVersion int64 `json:"userVersion,omitempty"`
	// Release 1 would lose these two at its next change of the schema, and only the second can be made up again.
	ApplicationID int64  `json:"applicationID,omitempty" format:"2"`
	SchemaVersion *int64 `json:"schemaVersion,omitempty" format:"any"`
	SetStates     bool   `json:"setStates,omitempty" format:"2"`
}

// A definition has one field set.
type definition struct {
	Table       *Table       `json:"table,omitempty"`
	View        *View        `json:"view,omitempty"`
	Trigger     *Trigger     `json:"trigger,omitempty" format:"any"` // PutTrigger decides
	DroppedFeed *DroppedFeed `json:"droppedFeed,omitempty"`
}

func putRecord[T any](tx kv.Tx, key []byte, record T) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return tx.Put(key, data)
}

func decodeRecord[T any](data []byte) (record T, err error) {
	if err := json.Unmarshal(data, &record); err != nil {
		return record, fmt.Errorf("%w: the catalog cannot be read: %w", sqlerr.ErrCorrupt, err)
	}
	return record, nil
}

// readRecords returns all the records of a fixed space.
func readRecords[T any](r kv.Reader, space Space) ([]T, error) {
	var records []T
	cursor := r.Scan(space.Span(), false)
	defer cursor.Close()
	for cursor.Next() {
		data, err := cursor.Value()
		if err != nil {
			return nil, err
		}
		record, err := decodeRecord[T](data)
		if err != nil {
			return nil, err
		}
		records = append(records, record)
	}
	return records, cursor.Err()
}

// readHeader returns a zero header for a store that has none yet.
func readHeader(r kv.Reader) (header, error) {
	data, found, err := r.Get(SchemaKey())
	if err != nil || !found {
		return header{}, err
	}
	h, err := decodeRecord[header](data)
	if err == nil && h.Format > latestFormat {
		err = fmt.Errorf("the database has format version %d, and this Sett reads up to version %d: use a newer Sett",
			h.Format, latestFormat)
	}
	return h, err
}

func readSchema(r kv.Reader) (*Schema, error) {
	h, err := readHeader(r)
	if err != nil {
		return nil, err
	}
	definitions, err := readRecords[definition](r, layout.Objects)
	if err != nil {
		return nil, err
	}
	for _, table := range builtinTables() {
		definitions = append(definitions, definition{Table: table})
	}
	s := &Schema{Version: r.Epoch(), Numbers: h.numbers(), SetStates: h.SetStates}
	for _, d := range definitions {
		switch {
		case d.View != nil:
			s.addView(d.View)
		case d.Trigger != nil:
			s.addTrigger(d.Trigger)
		case d.DroppedFeed != nil:
			s.droppedFeeds.Put(d.DroppedFeed.key(), d.DroppedFeed)
		case d.Table != nil:
			if err := d.Table.Link(); err != nil {
				return nil, fmt.Errorf("reading table %s: %w", d.Table.Name, err)
			}
			s.addTable(d.Table)
		}
	}
	return s, nil
}
