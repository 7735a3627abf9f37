package executor

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// This file keeps an index unique under a collation that the program has registered.
//
// Stored keys are ordered as bytes, and a function that only compares cannot give a text such bytes once and for all.
// So the index holds the text as BINARY does, and the planner takes it for a BINARY index, which it is. No stored
// byte depends on the function. But texts that it holds equal, such as '07' and '7', lie apart. A search for one
// therefore reads all entries that agree in the parts before the first collated one, and compares each.

// hasCollations fails the run unless the program has registered all that an index names.
func (m *machine) hasCollations(index *catalog.Index) bool {
	return !slices.ContainsFunc(index.Parts, func(part catalog.KeyPart) bool {
		return part.Collate != "" && m.comparer(part.Declared()) == nil
	})
}

// findCollated returns an entry of a unique index whose parts equal row's, which are not NULL. It passes over the key except.
func (m *machine) findCollated(index *catalog.Index, row []value.Value, except []byte) (found layout.Entry, ok bool) {
	if !m.hasCollations(index) {
		return found, false
	}
	prefix, fixed := index.Prefix(), 0
	for ; index.Parts[fixed].Collate == ""; fixed++ {
		prefix = index.Parts[fixed].Append(prefix, row[index.Parts[fixed].Column])
	}
	collations := m.bindParts(index)
	reader := index.Reader(m.Tx, nil)
	m.seeks += int64(reader.Seeks())
	cursor := reader.Scan(kv.PrefixRange(prefix), false)
	defer cursor.Close()
	held := make([]value.Value, len(index.Parts))
	for m.tick() && cursor.Next() && m.check(index.BorrowParts(cursor.Key(), held)) {
		equal := except == nil || !bytes.Equal(index.Suffix(cursor.Key()), index.Suffix(except))
		for i := fixed; equal && i < len(held); i++ {
			equal = value.Compare(held[i], row[index.Parts[i].Column], collations[i]) == 0
		}
		if equal {
			record, err := cursor.Value()
			return layout.Entry{Key: bytes.Clone(cursor.Key()), Record: bytes.Clone(record)}, m.check(err)
		}
	}
	m.check(cursor.Err())
	return found, false
}

func (m *machine) bindParts(index *catalog.Index) []value.Collation {
	collations := make([]value.Collation, len(index.Parts))
	for i, part := range index.Parts {
		collations[i] = m.bind(part.Declared())
	}
	return collations
}

// eachCollatedDuplicate visits the entries of an index that equal an earlier one, if that is unique by a program's collation.
func (m *machine) eachCollatedDuplicate(r kv.Reader, index *catalog.Index, visit func(key, record []byte)) {
	if !index.Unique || !index.IsCollated() || !m.hasCollations(index) {
		return
	}
	seen := m.newKeySet("the check of index " + index.Name)
	defer seen.clear()
	collations, held := m.bindParts(index), make([]value.Value, len(index.Parts))
	var collated []byte
	for key, record := range m.entries(r, index) {
		if !m.check(index.BorrowParts(key, held)) || slices.ContainsFunc(held, value.Value.IsNull) {
			continue
		}
		collated = collated[:0]
		for i, v := range held {
			collated = value.AppendKey(collated, v, collations[i], false)
		}
		if !seen.insert(collated) && m.err == nil {
			visit(key, record)
		}
	}
}
