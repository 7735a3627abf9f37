package executor

import (
	"bytes"
	"slices"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/keyspace"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/planner/plan"
)

// This file changes rows.
//
// An index that misses one change gives wrong answers from then on. So INSERT, UPDATE, DELETE, REPLACE and
// foreign key actions all call writer.write, with the row as it was and as it is to be. It computes both
// rows' entries in each index, and writes only those that differ. An update of a column that no index
// holds is one put. An update of an indexed column adds a delete and a put in that index.
//
// The table's own rows are its first index, and get no special treatment. Callers check the constraints
// first (constraint.go, unique.go), and fire triggers around it (trigger.go). What can wait for the end of the
// statement is done by finishWrites.

// writeState is what a machine knows of the writes of its run.
type writeState struct {
	progress
	triggerState
	touched    []*writer // in this run
	resolution catalog.ConflictAction
	suspects   []suspect
	depth      int // of cascades and triggers
	postponed  *postponed
	actedOn    map[*catalog.Table]int64 // the rows that foreign key actions have changed, while a drop counts them
	// sets is the machine's Tx if sets may have states, and shrinking names those with a state that may have become empty.
	sets      *keyspace.Tx
	shrinking map[string]bool
}

// progress is how far a statement has got, or a step of a trigger.
type progress struct {
	affected int64
	counts   bool // it is an INSERT, UPDATE or DELETE
	// changedOthers says that rows have changed besides those that it read to change.
	changedOthers bool
}

func (w *writeState) resetWrites() {
	*w = writeState{touched: w.touched[:0]}
}

// finishWrites does what is due at the end of a writing statement.
func (m *machine) finishWrites() {
	// A statement that stops with OR FAIL keeps its rows, which must then be sound too.
	failure := m.err
	if failure != nil && m.resolution == catalog.ConflictFail {
		m.err = nil
	}
	m.writePostponed()
	m.forgetEmptySets()
	m.saveCounters()
	for _, s := range m.suspects {
		s.verify()
	}
	if m.err != nil {
		if m.affected = 0; m.resolution == catalog.ConflictFail {
			m.resolution = catalog.ConflictDefault
		}
	}
	for _, w := range m.touched {
		if m.err == nil && !w.table.IsSystem() {
			m.Session.noteChanges(w.table, w.own.changes)
		}
		w.statementState, w.own = nil, statementState{}
	}
	m.countChanges()
	m.check(failure)
}

// saveCounters stores how far AUTOINCREMENT and the outboxes have counted, and has them read again if they are needed.
func (m *machine) saveCounters() {
	for i := 0; i < len(m.touched); i++ { // saving one may touch another
		w := m.touched[i]
		w.saveSequence()
		w.saveLastEvent()
		w.sequence, w.lastEvent = sequence{}, 0
	}
}

// countChanges sets what changes() and total_changes() give.
func (m *machine) countChanges() {
	if m.counts {
		m.Session.Changes = m.affected
		m.Session.TotalChanges += m.affected
	}
}

// A writer changes the rows of one table.
type writer struct {
	m       *machine
	target  *plan.Target // nil in a plainWriter
	table   *catalog.Table
	indexes []*indexer
	// outboxes has one for each asynchronous index, at the index's place.
	outboxes, feeds []*writer
	decoder         *layout.Decoder
	defaults        []eval
	checks          []eval
	// generated computes a new row's generated columns, and virtual those that a stored row lacks.
	generated, virtual *generator
	// integerKey is the position of the INTEGER PRIMARY KEY, or -1.
	integerKey        int
	parents, children []*reference
	sweep             *sweep // nil unless the table, or a set in it, can expire
	// jobs writes sqlite_jobs for a writer of zsets, which makes it when it first needs it.
	jobs *writer

	before, after layout.Entry
	// statementState is nil until touch. It is own, unless another writer of the table was touched first.
	*statementState
	own statementState
}

// statementState is what a statement knows of a table that it writes. Its triggers may bring more writers
// of that table, which share this, or else two of them would assign the same key.
type statementState struct {
	changes    int64
	serials    [2]serial // the rowid of a heap, and the INTEGER PRIMARY KEY
	sequence   sequence
	lastEvent  int64      // of an outbox
	checkedSet checkedSet // of zsets
}

func (c *compiler) writer(target *plan.Target) *writer {
	if w := c.writers[target]; w != nil {
		return w
	}
	w := c.newWriter(target)
	if c.writers == nil {
		c.writers = map[*plan.Target]*writer{}
	}
	c.writers[target] = w // before its references, which may lead back to it
	for _, ref := range target.Parents {
		w.parents = append(w.parents, c.newReference(ref))
	}
	c.explainTriggers(target.ReplaceTriggers)
	w.sweep = c.newSweep(target.Sweep)
	for _, ref := range slices.Backward(target.Children) { // as SQLite takes them
		w.children = append(w.children, c.newChildReference(ref))
	}
	return w
}

// plainWriter returns a writer for a table that has no expressions to compile: no defaults, checks,
// or partial or expression indexes. Outboxes and sqlite_sequence are such tables. It needs no
// plan, so it can be made while a statement runs.
func (m *machine) plainWriter(table *catalog.Table) *writer {
	w := &writer{m: m, table: table, decoder: table.Rows.NewRowDecoder(), integerKey: table.IntegerKey()}
	for i, index := range table.AllIndexes() {
		w.indexes, w.outboxes = append(w.indexes, &indexer{Index: index}), append(w.outboxes, nil)
		if index.Async {
			w.outboxes[i] = m.plainWriter(index.Outbox)
		}
	}
	return w
}

// newWriter returns a writer that knows no foreign keys.
func (c *compiler) newWriter(target *plan.Target) *writer {
	w := c.m.plainWriter(target.Table)
	w.target, w.defaults = target, c.evals(target.Defaults)
	w.generated, w.virtual = c.newGenerator(target.Generated), c.newGenerator(target.Virtual)
	for i, index := range w.indexes {
		if !index.IsPlain() {
			w.indexes[i] = c.newIndexer(target.Indexers[i])
		}
	}
	for _, feed := range target.Feeds {
		w.feeds = append(w.feeds, c.m.plainWriter(feed))
	}
	for _, check := range target.Checks {
		w.checks = append(w.checks, c.eval(check.Condition))
	}
	return w
}

func (w *writer) touch() {
	if w.statementState != nil {
		return
	}
	w.statementState = &w.own
	for _, other := range w.m.touched {
		if other.table.ID == w.table.ID {
			w.statementState = other.statementState
			break
		}
	}
	w.m.touched = append(w.m.touched, w)
}

// write is the one way in which a row changes. It takes the row as it was and as it
// is to be, nil meaning absent, and changes exactly the entries that differ.
func (w *writer) write(old, row []value.Value) {
	m := w.m
	if size := sizeOf(row) - len(row)*value.Null.Size(); size > value.MaxSize {
		m.failf("row too big: its text and blobs take %d bytes, and the limit is %d", size, value.MaxSize)
		return
	}
	if w.writesSets() && old != nil && (row == nil || old[0].Text() != row[0].Text()) {
		m.noteShrinking(old[0].Text())
	}
	if w.table.ID == layout.Sets {
		m.noteMemberChange(old, row)
	}
	w.touch()
	w.changes++
	for i, index := range w.indexes {
		before, after := index.encode(&w.before, old), index.encode(&w.after, row)
		switch {
		case sameEntry(before, after):
		case after != nil && !m.check(index.checkEntry(after)):
		case index.Async:
			m.Session.noteEvent(index.Index)
			w.outboxes[i].post(entryAsEvent(before), entryAsEvent(after))
		case w.postpones(index.Index):
			m.replaceEntry(m.postponing(), index.Index, before, after)
		default:
			m.replaceEntry(m.Tx, index.Index, before, after)
		}
	}
	for _, feed := range w.feeds {
		feed.post(rowAsJSON(w.table, old), rowAsJSON(w.table, row))
	}
	w.logChange(old, row)
	w.noteSerials(old, row)
	if w.table.IsBuiltin() {
		w.followJob(old, row)
	}
	w.followReferences(old, row)
}

func sameEntry(a, b *layout.Entry) bool {
	if a == nil || b == nil {
		return a == b
	}
	return bytes.Equal(a.Key, b.Key) && bytes.Equal(a.Record, b.Record)
}

// A keyWriter is a transaction, or what holds its writes back.
type keyWriter interface {
	Put(key, record []byte) error
	Delete(key []byte) error
}

func (m *machine) replaceEntry(to keyWriter, index *catalog.Index, before, after *layout.Entry) {
	// The store counts a ranked index's keys by its puts and deletes, so there a put never overwrites.
	overwrites := before != nil && after != nil && bytes.Equal(before.Key, after.Key) && !index.Ranked
	if before != nil && !overwrites && m.err == nil {
		m.written++
		m.check(to.Delete(before.Key))
	}
	if after != nil && m.err == nil {
		m.written++
		m.check(to.Put(after.Key, after.Record))
	}
}

// load returns the row with this key as the transaction now has it, or nil.
func (w *writer) load(key []byte) []value.Value {
	return w.virtual.fill(w.m.loadRow(w.m.Tx, w.table, w.decoder, key))
}

func (m *machine) loadRow(r kv.Reader, table *catalog.Table, decoder *layout.Decoder, key []byte) []value.Value {
	record, found := m.get(r, key)
	if !found {
		return nil
	}
	row := make([]value.Value, len(table.Fields()))
	if !m.check(decoder.Decode(key, record, row)) {
		return nil
	}
	return row
}

// reload returns the row with the same key as it is now, or nil.
func (w *writer) reload(row []value.Value) []value.Value { return w.load(rowKey(w.table, row)) }

func rowKey(table *catalog.Table, row []value.Value) []byte {
	var entry layout.Entry
	table.Rows.EncodeKey(&entry, row)
	return entry.Key
}
