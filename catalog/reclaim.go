package catalog

import (
	"bytes"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// retire records that a space is no longer used. Its keys stay until ReclaimSome has deleted them.
func retire(tx kv.Tx, space Space) error { return putRecord(tx, layout.Retired.KeyOf(space), space) }

// Retired returns the spaces whose keys are yet to be deleted.
func Retired(r kv.Reader) ([]Space, error) { return readRecords[Space](r, layout.Retired) }

// ReclaimSome deletes at most limit keys from rest, the remaining part of a retired space, and moves rest.Start
// past them. After the last key it deletes the records about the space too, and sets rest.Start to nil.
func ReclaimSome(tx kv.Tx, space Space, rest *kv.Range, limit int) error {
	cursor := tx.Scan(*rest, false)
	defer cursor.Close()
	for deleted := 0; cursor.Next(); deleted++ {
		if deleted == limit {
			rest.Start = bytes.Clone(cursor.Key())
			return nil
		}
		if err := tx.Delete(cursor.Key()); err != nil {
			return err
		}
	}
	if err := cursor.Err(); err != nil {
		return err
	}
	rest.Start = nil
	for _, about := range []Space{layout.Statistics, layout.LastEvents, layout.Retired} {
		if err := tx.Delete(about.KeyOf(space)); err != nil {
			return err
		}
	}
	return nil
}
