package executor

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// sortEntries gives put the entries of all the rows that r has, in order.
// They load faster so, and duplicates meet.
func (m *machine) sortEntries(r kv.Reader, x *indexer, progress *catalog.Build, put func(key, record []byte)) {
	table := x.Table
	sorted := m.newSorter()
	defer sorted.close()
	columns := slices.Concat(x.Include, table.Locator())
	for _, part := range x.Parts {
		columns = append(columns, part.Column)
	}
	decoder, row := table.Rows.NewDecoder(columns), make([]value.Value, len(table.Fields()))
	if !x.IsPlain() || x.virtual != nil {
		decoder = table.Rows.NewRowDecoder()
	}
	var entry layout.Entry
	var count int64
	for key, record := range m.entries(r, table.Rows) {
		progress.Scanned.Add(1)
		if m.check(decoder.Decode(key, record, row)) && x.encode(&entry, x.virtual.fill(row)) != nil && m.check(x.checkEntry(&entry)) {
			sorted.add(entry.Key, entry.Record)
			count++
		}
	}
	sorted.finish()
	progress.Sorted.Store(count)
	for previous := []byte(nil); sorted.next(); previous = append(previous[:0], sorted.key...) {
		if bytes.Equal(sorted.key, previous) {
			m.refuseEntry(r, x, sorted.key, sorted.record)
			return
		}
		put(sorted.key, sorted.record)
		progress.Loaded.Add(1)
	}
}

// refuseEntry reports that an entry of a row in r has the key of another.
func (m *machine) refuseEntry(r kv.Reader, x *indexer, key, record []byte) {
	table := x.Table
	held := make([]value.Value, len(table.Fields()))
	if m.check(x.NewRowDecoder().Decode(key, record, held)) {
		if row := m.loadRow(r, table, table.Rows.NewRowDecoder(), rowKey(table, held)); row != nil {
			m.refuseDuplicate(catalog.ConflictDefault, x, x.virtual.fill(row))
		}
	}
}

// A Builder makes an index while writers go on. It loads the entries of a snapshot, and
// then, from one snapshot to the next, corrects those of the rows that the writers have changed.
type Builder struct {
	machine
	store   kv.Store // is set by Run
	build   *catalog.Build
	indexer *indexer
	decoder *layout.Decoder
	// base is the state of the table that the index now matches.
	base kv.Snapshot
}

// newIndexOf returns the index that a plan adds to a table, or nil if it does something else.
func newIndexOf(planned *plan.Plan) *plan.Indexer {
	if define, ok := planned.Root.(*plan.Define); ok && len(define.Build) == 1 && define.Build[0].Index.Space == 0 {
		return define.Build[0]
	}
	return nil
}

// StartBuild reserves a space for the plan's new index in env.Tx, and makes later writers log their changes
// to its table. It returns nil if the plan adds no index, or if the table is so small that indexing it in
// the transaction keeps writers waiting for no longer than a few commits do. A builder must be closed.
func StartBuild(ctx context.Context, env Env, planned *plan.Plan) (*Builder, error) {
	index := newIndexOf(planned)
	if index == nil || index.Index.Unique && index.Index.IsCollated() { // a builder finds only duplicates that have the same key
		return nil, nil
	}
	if index.Index.Unique && index.Index.Table.Expiring != nil { // and would take a row that expires meanwhile for a duplicate
		return nil, nil
	}
	if large, err := isLarge(env.Tx, index.Index.Table); !large {
		return nil, err
	}
	if err := sweepBeforeBuild(ctx, env, planned); err != nil {
		return nil, err
	}
	build, err := env.Catalog.StartBuild(env.Tx, index.Index.Table)
	if err != nil {
		return nil, err
	}
	b := &Builder{build: build, decoder: build.Index.Table.Rows.NewRowDecoder()}
	b.init(planned.Slots)
	env.Reader, env.Tx = nil, nil // the builder outlives the transaction
	b.reset(ctx, env)
	b.indexer = (&compiler{m: &b.machine}).newIndexer(index)
	b.indexer.Index = build.Index
	return b, nil
}

func isLarge(r kv.Reader, table *catalog.Table) (bool, error) {
	const rows = 1000
	cursor := r.Scan(table.Rows.Extent(), false)
	defer cursor.Close()
	for range rows {
		if !cursor.Next() {
			return false, cursor.Err()
		}
	}
	return true, nil
}

// Run does all the work that does not need the writers' turn, once StartBuild's transaction has committed.
func (b *Builder) Run(store kv.Store) error {
	const (
		// The replay ends when so few rows are left that writers will hardly notice, or stops gaining on them.
		fewRows    = 200
		mostRounds = 50
	)
	b.store = store
	var err error
	if b.base, err = b.store.Snapshot(); err != nil {
		return err
	}
	b.loadBase()
	for round := 0; round < mostRounds && b.err == nil && b.build.Lag() > fewRows; round++ {
		var next kv.Snapshot
		changed := b.build.Changed(func() { next, err = b.store.Snapshot() })
		if err != nil {
			return err
		}
		if pairs := b.corrections(changed, next); b.err == nil {
			b.check(b.store.Load(next, pairs))
		}
		b.base.Close()
		b.base = next
	}
	return b.err
}

// loadBase stores the entries of the base's rows. It gathers each batch while the one before is written.
func (b *Builder) loadBase() {
	const batchBytes = 64 << 10
	var pairs []kv.Pair
	var data []byte // of the pairs
	loaded := make(chan error, 1)
	loaded <- nil
	load := func(pairs []kv.Pair) (err error) {
		defer sqlerr.Catch(&err)
		return b.store.Load(b.base, pairs)
	}
	b.sortEntries(b.base, b.indexer, b.build, func(key, record []byte) {
		start := len(data)
		data = append(append(data, key...), record...)
		pairs = append(pairs, kv.Pair{Key: data[start:][:len(key)], Value: data[start+len(key):]})
		if len(data) >= batchBytes {
			b.check(<-loaded)
			go func(full []kv.Pair) { loaded <- load(full) }(pairs)
			pairs, data = make([]kv.Pair, 0, len(pairs)), make([]byte, 0, len(data))
		}
	})
	if b.check(<-loaded) {
		b.check(load(pairs))
	}
}

// corrections returns, in order, the writes that take the index from base to next.
func (b *Builder) corrections(rowKeys []string, next kv.Reader) []kv.Pair {
	x := b.indexer
	entryIn := func(r kv.Reader, rowKey string) *layout.Entry {
		return x.encode(&layout.Entry{}, x.virtual.fill(b.loadRow(r, x.Table, b.decoder, []byte(rowKey))))
	}
	writes := map[string]kv.Pair{}
	var added []*layout.Entry
	for i := 0; i < len(rowKeys) && b.tick(); i++ {
		old, entry := entryIn(b.base, rowKeys[i]), entryIn(next, rowKeys[i])
		if sameEntry(old, entry) {
			continue
		}
		if old != nil {
			writes[string(old.Key)] = kv.Pair{Key: old.Key, Delete: true}
		}
		if entry != nil && b.check(x.checkEntry(entry)) {
			added = append(added, entry)
		}
	}
	// All old entries have gone by now, so two rows may have swapped their unique values.
	for _, entry := range added {
		earlier, rewritten := writes[string(entry.Key)]
		taken := rewritten && !earlier.Delete
		if !rewritten && entry.Exclusive {
			_, taken = b.get(next, entry.Key)
		}
		if taken {
			b.refuseEntry(next, x, entry.Key, entry.Record)
		}
		writes[string(entry.Key)] = kv.Pair{Key: entry.Key, Value: entry.Record}
	}
	return slices.SortedFunc(maps.Values(writes), func(a, b kv.Pair) int { return bytes.Compare(a.Key, b.Key) })
}

// Fits reports whether a plan of the same statement, for the latest schema, still adds
// the index, to a table that still has the columns that it was built from.
func (b *Builder) Fits(planned *plan.Plan) bool {
	index := newIndexOf(planned)
	if index == nil {
		return false
	}
	built, table := b.build.Index.Table, index.Index.Table
	return built.ID == table.ID &&
		slices.EqualFunc(built.Columns, table.Columns, func(x, y catalog.Column) bool { return x.ID == y.ID && x.Name == y.Name })
}

// Publish makes the last corrections in env.Tx, and adds the index to its schema. The plan must be one that Fits.
func (b *Builder) Publish(ctx context.Context, env Env, planned *plan.Plan) error {
	b.reset(ctx, env)
	edit, err := b.Catalog.Edit(b.Tx)
	if !b.check(err) {
		return b.err
	}
	// A put may overwrite even in a ranked index, since nobody has counted its keys yet.
	for _, pair := range b.corrections(b.build.Changed(func() {}), b.Tx) {
		if pair.Delete {
			b.check(b.Tx.Delete(pair.Key))
		} else {
			b.check(b.Tx.Put(pair.Key, pair.Value))
		}
	}
	table := newIndexOf(planned).Index.Table.Clone()
	table.Indexes[len(table.Indexes)-1].Space = b.build.Index.Space
	if b.check(edit.Adopt(b.build)) && b.putTable(edit, table) != nil {
		b.noteIndexed(table, b.build.Scanned.Load())
		b.check(edit.Finish())
	}
	return b.err
}

// Close ends the logging of changes, and frees the builder's snapshot.
func (b *Builder) Close() {
	b.Catalog.EndBuild(b.build)
	if b.base != nil {
		b.base.Close()
	}
}

// logChange notes a changed row for each index that is being built on its table.
func (w *writer) logChange(old, row []value.Value) {
	for _, build := range w.m.Catalog.Builds() {
		if build.Index.Table.ID != w.table.ID {
			continue
		}
		s := w.m.Session
		if s.logged == nil {
			s.logged = map[*catalog.Build][]string{}
		}
		keys := s.logged[build]
		for _, changed := range [][]value.Value{old, row} {
			if changed == nil {
				continue
			}
			if key := string(rowKey(w.table, changed)); len(keys) == 0 || keys[len(keys)-1] != key {
				keys = append(keys, key)
			}
		}
		s.logged[build] = keys
	}
}
