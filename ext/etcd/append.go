package etcd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/settdb/sett/internal/cluster/coord"
)

// An append is one transaction, which holds on two conditions: this node is still the primary, and the head is the one that
// this record follows. Neither can become true again once it is false. So of all the copies of an append at most one lands,
// and none lands after the next primary has been elected.
//
// A request that got no answer may land at any later time, so the same one is sent until etcd answers. If its conditions
// have failed by then, either an earlier copy has landed or the term is over, and no copy can land any more. Stamps tell which.
// The head has the stamp of the last append, and each term's first append adds the stamp that it replaces to the terms key:
//
//	head   {term 90, count 4}
//	terms  {0, 0} {12, 310} {57, 8}     term 57 made 8 appends, so its ninth did not land; term 40 made none
//
// Trimming touches neither key, so the answer stays right however far the log has moved on.

// termsKept bounds the terms key. A node that sleeps through more terms than this cannot learn the fate of its last append.
const termsKept = 256

func (t *term) Append(ctx context.Context, record coord.Record) error {
	if t.lease.held.Err() != nil {
		return coord.ErrDeposed
	}
	next, writes, err := t.prepare(record)
	if err != nil {
		return t.endWith(coord.ErrDeposed, err)
	}
	if next.Offset-t.trimmedOffset.Load() > uint64(t.options.Budget) {
		return fullError(fmt.Sprintf("the cluster's log has reached its budget of %d bytes: the transaction is too large, or the archive is behind", t.options.Budget))
	}
	conditions := []clientv3.Cmp{t.fence(), clientv3.Compare(clientv3.Value(t.keys.head), "=", encode(t.head))}
	var landed, unanswered bool
	failure := t.conn.call(ctx, func(ctx context.Context, l *link) error {
		response, err := l.client.Txn(ctx).If(conditions...).Then(writes...).Commit()
		landed = err == nil && response.Succeeded
		unanswered = unanswered || err != nil && !t.conn.refused(err)
		return err
	})
	// etcd may apply a request and still answer that its quota is used up.
	full := errors.Is(failure, errQuota)
	if !landed && (unanswered || full) {
		if landed, err = t.settle(ctx, next.Stamp, unanswered && failure != nil); err != nil {
			return t.endWith(coord.ErrUnsettled, err)
		}
	}
	switch {
	case landed:
		t.head = next
		return nil
	case full && !unanswered:
		return failure
	}
	return t.endWith(coord.ErrDeposed, failure)
}

// endWith ends the term. The cause is kept only as text, so that no caller takes it for the record's fate.
func (t *term) endWith(fate, cause error) error {
	t.lease.end()
	if cause == nil {
		return fate
	}
	return fmt.Errorf("%w: %s", fate, cause.Error())
}

// prepare returns the head after a record, and the writes that append it.
func (t *term) prepare(record coord.Record) (head, []clientv3.Op, error) {
	next, first := t.head, t.head.Stamp.Term != t.number
	switch {
	case len(record.Data) > coord.MaxRecordSize:
		return next, nil, fmt.Errorf("a record of %d bytes is too large for the log", len(record.Data))
	case record.Number != next.End.Number+1 || record.Part != 0 && (first || record.Part != next.Parts):
		return next, nil, fmt.Errorf("part %d of commit %d does not continue the log, which ends at %d", record.Part, record.Number, next.End.Number)
	}
	var writes []clientv3.Op
	if first {
		var terms strings.Builder
		for _, last := range t.earlier[max(0, len(t.earlier)+1-termsKept):] {
			terms.WriteString(encode(last))
		}
		writes = append(writes, clientv3.OpPut(t.keys.terms, terms.String()+encode(next.Stamp)))
		next.Stamp = stamp{Term: t.number}
	}
	if record.Part == 0 {
		if next.Parts > 1 { // the unfinished commit's first part has the same key as this one, and is overwritten
			writes = append(writes, clientv3.OpDelete(t.keys.before(record.Number, 1), clientv3.WithRange(t.keys.before(record.Number+1, 0))))
		}
		next.Parts, next.Offset = 0, next.EndOffset
	}
	writes = append(writes, clientv3.OpPut(t.keys.record(record, next.Offset), encode(recordHeader{Last: record.Last, Sum: record.Sum})+string(record.Data)))
	next.Stamp.Count++
	next.Parts++
	next.Offset += uint64(len(record.Data)) + recordOverhead
	if record.Last {
		next.End, next.EndOffset, next.Parts = coord.Mark{Number: record.Number, Sum: record.Sum}, next.Offset, 0
	}
	return next, append(writes, clientv3.OpPut(t.keys.head, encode(next))), nil
}

// settle reports whether an append has landed, and makes sure that if not, it never will.
//
// If it is still open, then a copy may be on its way while its conditions hold: etcd refused the last one without
// looking at them. The only way to stop that copy which works even in a full etcd is to end the term.
func (t *term) settle(ctx context.Context, sent stamp, open bool) (bool, error) {
	if landed, err := t.landed(ctx, sent); landed || err != nil || !open {
		return landed, err
	}
	t.lease.end()
	if err := t.lease.revoke(ctx); err != nil {
		return false, err
	}
	return t.landed(ctx, sent)
}

func (t *term) landed(ctx context.Context, sent stamp) (bool, error) {
	found, err := t.conn.read(ctx, clientv3.OpGet(t.keys.head), clientv3.OpGet(t.keys.terms))
	if err != nil {
		return false, err
	}
	h, err := decode[head](found.first(0))
	if err != nil {
		return false, err
	}
	lasts, err := decodeStamps(found.first(1))
	if err != nil {
		return false, err
	}
	lasts = append(lasts, h.Stamp)
	if lasts[0].Term > sent.Term {
		return false, fmt.Errorf("more than %d primaries have written since", termsKept)
	}
	return slices.Contains(lasts, sent), nil
}
