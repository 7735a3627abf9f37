package executor

import (
	"fmt"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// An indexer computes a row's entry in one index. Writes, builds, checked reads
// and the integrity check all ask it.
type indexer struct {
	*catalog.Index
	virtual *generator      // completes a stored row for it
	decoder *layout.Decoder // of all that it holds; nil until it is needed
	// The rest is for an index with a condition or expressions.
	row      []value.Value // the slots that they read
	covers   test
	exprs    []eval
	extended []value.Value
}

func (c *compiler) newIndexer(node *plan.Indexer) *indexer {
	x := &indexer{Index: node.Index, virtual: c.newGenerator(node.Virtual)}
	if !x.IsPlain() {
		table := x.Table
		x.row, x.extended = c.m.row(node.Row, len(table.Fields())), make([]value.Value, len(table.Fields())+len(table.Expressions))
		c.timeless = true
		x.covers, x.exprs = c.test(node.Where), c.evals(node.Exprs)
		c.timeless = false
	}
	return x
}

// complete returns row with the values of the index's expressions, or nil if it has no entry or is nil.
func (x *indexer) complete(row []value.Value) []value.Value {
	if x.covers == nil || row == nil {
		return row
	}
	if copy(x.row, row); !x.covers() {
		return nil
	}
	copy(x.extended, row)
	for i, e := range x.exprs {
		if e != nil {
			x.extended[x.Parts[i].Column] = e()
		}
	}
	return x.extended
}

// encode sets e to row's entry and returns it, or returns nil if there is none.
func (x *indexer) encode(e *layout.Entry, row []value.Value) *layout.Entry {
	if row = x.complete(row); row == nil {
		return nil
	}
	x.Encode(e, row)
	return e
}

// encodeKey sets e's key, and reports whether row has an entry.
func (x *indexer) encodeKey(e *layout.Entry, row []value.Value) bool {
	if row = x.complete(row); row != nil {
		x.EncodeKey(e, row)
	}
	return row != nil
}

// checkEntry refuses an entry that the index cannot hold.
func (x *indexer) checkEntry(e *layout.Entry) error {
	switch {
	case len(e.Key) > kv.MaxKeySize && x.HoldsRows():
		return fmt.Errorf("key too long for the primary key of table %s: it takes %d bytes, and the limit is %d",
			x.Table.Name, len(e.Key), kv.MaxKeySize)
	case len(e.Key) > kv.MaxKeySize:
		return fmt.Errorf("key too long for index %s of table %s: it takes %d bytes, and the limit is %d",
			x.Name, x.Table.Name, len(e.Key), kv.MaxKeySize)
	case len(e.Record) > kv.MaxLoadedValue && !x.HoldsRows():
		return fmt.Errorf("included columns too long for index %s of table %s: they take %d bytes, and the limit is %d",
			x.Name, x.Table.Name, len(e.Record), kv.MaxLoadedValue)
	case x.Expiry != nil:
		return x.checkExpiry(e)
	}
	return nil
}

func (x *indexer) rowDecoder() *layout.Decoder {
	if x.decoder == nil {
		x.decoder = x.NewRowDecoder()
	}
	return x.decoder
}
