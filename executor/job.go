package executor

import (
	"slices"
	"strings"

	"github.com/settdb/sett/catalog"
	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/kv"
)

// This file keeps what a queue knows about a job together with the job.
//
// A job is a row of zsets. It may have a receipt, which is another row of zsets, and a row in sqlite_jobs. Any statement
// or command can delete the job, and a later job of the same name must not inherit either. So writer.write deletes
// both with the job. If the job's set or name changes, its row in sqlite_jobs follows, and its claim ends.
//
// A foreign key could not do this, because a connection can turn those off.

// jobsLookedUpSingly is how many rows a statement changes before it asks whether their whole set has any such
// state. Asking costs two seeks, and spares a set that is no queue two gets for each further row.
const jobsLookedUpSingly = 16

// checkedSet is a statement's latest answer to that question.
type checkedSet struct {
	name            string
	known, hasState bool
}

// followJob is called after a change to a row of any built-in table.
func (w *writer) followJob(old, row []value.Value) {
	m := w.m
	if m.err != nil {
		return
	}
	if w.table.NeedsFormat2(row) && !w.table.NeedsFormat2(old) {
		m.check(catalog.RaiseFormat(m.Tx))
	}
	if w.table.ID != layout.Sets || old == nil {
		return
	}
	queue, job := old[0].Text(), old[1].Text()
	if row != nil && row[0].Text() == queue && row[1].Text() == job || !w.mayHaveJobState(queue) {
		return
	}
	if receipt := w.reload([]value.Value{value.Text(catalog.ReceiptSet(queue)), value.Text(catalog.ReceiptName(job))}); receipt != nil {
		m.changedOthers = true
		w.write(receipt, nil)
	}
	jobs := w.jobWriter()
	details := jobs.reload(old)
	if details == nil {
		return
	}
	if jobs.write(details, nil); row != nil {
		moved := slices.Concat(row[:2], details[2:])
		jobs.write(jobs.reload(moved), moved)
	}
}

func (w *writer) jobWriter() *writer {
	if w.jobs == nil {
		w.jobs = w.m.plainWriter(w.m.Schema.TableByID(layout.Jobs))
	}
	return w.jobs
}

// deleteJobState does for a set that is discarded whole what followJob does for one member. It
// stops when the batch is full, and reports whether none of the set's receipts and rows is left.
func (w *writer) deleteJobState(set string, batch *Batch) (done bool) {
	return w.deleteRows(catalog.SetMembers(catalog.ReceiptSet(set)), batch) && w.jobWriter().deleteRows(catalog.JobRows(set), batch)
}

func (w *writer) deleteRows(keys kv.Range, batch *Batch) (done bool) {
	m := w.m
	rows := m.Tx.Scan(keys, false)
	defer rows.Close()
	for m.tick() && rows.Next() {
		if !batch.take() {
			return false
		}
		if row := w.load(rows.Key()); row != nil {
			m.changedOthers = true
			w.write(row, nil)
		}
	}
	return m.check(rows.Err())
}

func (w *writer) mayHaveJobState(set string) bool {
	if strings.HasPrefix(set, catalog.ReceiptSet("")) {
		return false
	}
	if w.changes <= jobsLookedUpSingly || w.m.fired { // a trigger may have added some since the last answer
		return true
	}
	if checked := &w.checkedSet; !checked.known || checked.name != set {
		hasState, err := catalog.HasJobState(w.m.Tx, set)
		*checked = checkedSet{name: strings.Clone(set), known: w.m.check(err), hasState: hasState}
	}
	return w.checkedSet.hasState
}
