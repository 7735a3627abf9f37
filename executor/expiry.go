package executor

import (
	"fmt"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/mask"
	"github.com/settdb/sett/planner/plan"
)

// This file hides expired rows.
//
// A row expires by the passing of time, with no write, and stays in all its indexes until a sweep (sweep.go) removes it.
// Every operator gets its reader from its ranges, and for an expiring table that reader has a mask over it (expiry_mask.go).
// So scans, counts and offsets leave the row out without knowing of it. For any other table they pay one nil check.
//
// What loads a row by its key, as the checks of unique and foreign keys do, asks hasExpired instead.

// An ExpiryPlanner binds a table's indexes, when a run first has to tell which of its rows have expired.
type ExpiryPlanner interface {
	PlanExpiry(*catalog.Schema, *catalog.Table) (*plan.Expiry, error)
}

// A masker gives the mask of one index in a state of the store, or nil if nothing is hidden there.
type masker func(kv.Reader) mask.Mask

// newMasker returns nil if no entry of the index can ever be hidden.
func (c *compiler) newMasker(node *plan.Scan) masker {
	if node.Index.Table.Expiring == nil || node.WithExpired {
		return nil
	}
	m, isGet := c.m, node.IsGet()
	hidden := &expiredEntries{m: m, index: node.Index}
	m.forget = append(m.forget, hidden.forget)
	return func(r kv.Reader) mask.Mask {
		// Testing one row costs less than finding out that none has expired.
		if hidden.moveTo(r); !isGet && hidden.areNone() {
			return nil
		}
		return hidden
	}
}

// An expiry computes a table's index entries on a machine of its own, so that it can be asked at any point of any plan.
type expiry struct {
	own      machine
	table    *catalog.Table
	indexers []*indexer // as in the plan
	expiring *indexer
	columns  []int
	decoder  *layout.Decoder
}

// expiryOf returns nil after an error.
func (m *machine) expiryOf(table *catalog.Table) *expiry {
	e := m.expiries[table]
	if e == nil {
		planned, err := m.Session.Expiries.PlanExpiry(m.Schema, table)
		if !m.check(err) {
			return nil
		}
		e = newExpiry(table, planned)
		if m.expiries == nil {
			m.expiries = map[*catalog.Table]*expiry{}
		}
		m.expiries[table] = e
	}
	if e.own.ctx == nil { // this run has not used it yet
		e.own.reset(m.ctx, Env{Session: &Session{}, Functions: m.Functions, MemoryLimit: m.MemoryLimit})
	}
	return e
}

func newExpiry(table *catalog.Table, planned *plan.Expiry) *expiry {
	e := &expiry{table: table, columns: planned.Columns, decoder: table.Rows.NewRowDecoder(), indexers: make([]*indexer, len(planned.Indexers))}
	e.own.init(planned.Slots)
	for i, node := range planned.Indexers {
		if node != nil {
			e.indexers[i] = (&compiler{m: &e.own}).newIndexer(node)
		}
	}
	e.expiring = e.indexerOf(table.Expiring)
	return e
}

func (e *expiry) indexerOf(index *catalog.Index) *indexer {
	return e.indexers[slices.Index(e.table.AllIndexes(), index)]
}

// hasExpired judges a stored row. It is false after an error.
func (m *machine) hasExpired(table *catalog.Table, row []value.Value) bool {
	if table.Expiring == nil {
		return false
	}
	e := m.expiryOf(table)
	if e == nil {
		return false
	}
	x := e.expiring
	row = x.complete(x.virtual.fill(row))
	return m.check(e.own.err) && row != nil && x.Expiry.Covers(row[x.Parts[0].Column], m.Time)
}

// entryHasExpired judges the row of an entry, which it reads from r.
func (m *machine) entryHasExpired(r kv.Reader, index *catalog.Index, key, record []byte) bool {
	if index.Table.Expiring == nil {
		return false
	}
	hidden := &expiredEntries{m: m, index: index, reader: r}
	return hidden.judge(key, record)
}

// checkExpiry refuses an entry of an expiring index that does not say when it expires.
func (x *indexer) checkExpiry(e *layout.Entry) error {
	var first [1]value.Value
	if err := x.BorrowParts(e.Key, first[:]); err != nil {
		return err
	}
	v, part := first[0], nameOf(x.Table, x.Parts[0].Column)
	if v.Kind() != value.KindText && v.Kind() != value.KindBlob {
		return nil
	}
	return &sqlerr.ConstraintError{
		Kind: "TYPE", Table: x.Table.Name, Constraint: x.Name,
		Detail: fmt.Sprintf("EXPIRE AFTER needs a number of Unix seconds or NULL, and %s is the %s %s", part, v.Kind(), brief(v)),
	}
}

// countExpired returns how many rows wait for a sweep, by their expiring index.
func (m *machine) countExpired(index *catalog.Index) (n int64) {
	keys := index.Expired(m.Time)
	if index.Ranked {
		return m.count(index.Reader(m.Reader, nil), keys)
	}
	cursor := index.OldestFirst(m.Reader, keys, nil)
	defer cursor.Close()
	for m.tick() && cursor.Next() {
		n++
	}
	m.check(cursor.Err())
	return n
}
