package archive

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/settdb/sett/kv/backup"
	"github.com/settdb/sett/kv/commitlog"
)

// mostFaults bounds what Verify reports of one history.
const mostFaults = 20

// Verify reads every object that a restore could need, and checks that they make unbroken logs.
// It returns the spans, and joins a DamageError for each bad object.
func (a *Archive) Verify(ctx context.Context, progress func(Progress)) ([]Span, error) {
	s, err := a.survey(ctx)
	if err != nil {
		return nil, a.named(err)
	}
	living, err := s.living(ctx)
	if err != nil {
		return nil, a.named(err)
	}
	var faults []error
	if s.flaw != nil {
		if spans, _ := s.spans(ctx); len(spans) > 0 { // the audits report what else is wrong
			s.flaw.LastGood = spans[len(spans)-1].To
		}
		faults = append(faults, s.flaw)
	}
	var audits []*audit
	m := &meter{report: progress}
	for i, number := range living {
		audit, err := s.newAudit(ctx, number, living[i+1:], m)
		switch {
		case asDamage(err) != nil:
			faults = append(faults, s.offerOlderHistory(ctx, err))
		case err != nil:
			return nil, a.named(err)
		case audit != nil:
			audits = append(audits, audit)
		}
	}
	for _, audit := range audits {
		if err := audit.run(ctx); err != nil {
			return nil, a.named(err)
		}
		faults = append(faults, audit.faults...)
	}
	m.add(m.Total - m.Done)
	// Time has passed, and pruning may have moved the spans.
	spans, err := a.Spans(ctx)
	if len(faults) > 0 {
		err = a.named(errors.Join(faults...))
	}
	return spans, err
}

// An audit checks one history.
type audit struct {
	*history
	listed   []listedSegment
	progress *meter
	// marks are the positions that checkpoints and later histories claim for this log, by the commits' numbers.
	marks  map[uint64]commitlog.Position
	good   []checkpoint
	faults []error
}

// newAudit returns nil for a history that is no longer kept. Of the later ones, some may have forked from it.
func (s *survey) newAudit(ctx context.Context, number int, later []int, progress *meter) (*audit, error) {
	h, err := s.history(ctx, number)
	switch {
	case err != nil:
		return nil, err
	case len(h.checkpoints) == 0 && number == s.newest:
		return nil, h.lacksCheckpoint(ctx)
	case len(h.checkpoints) == 0:
		return nil, nil
	}
	a := &audit{history: h, progress: progress, marks: map[uint64]commitlog.Position{}}
	for _, c := range h.checkpoints {
		a.marks[c.at.Number] = c.at
		progress.Total += c.Size
	}
	for _, other := range later {
		child, err := s.history(ctx, other)
		if err != nil && asDamage(err) == nil {
			return nil, err
		}
		if err == nil && child.Parent == number {
			a.marks[child.Fork.Number] = child.Fork
		}
	}
	a.listed, err = h.listSegments(ctx, h.firstSegment(), latest.number)
	for _, listed := range a.listed {
		progress.Total += listed.size
	}
	return a, err
}

// firstSegment is the lowest that pruning leaves. It keeps the one before the oldest checkpoint's, which may be the history's last.
func (h *history) firstSegment() uint64 {
	if h.hasStart() {
		return 1
	}
	return max(h.checkpoints[0].segment-1, 1)
}

func (a *audit) run(ctx context.Context) error {
	for _, c := range a.checkpoints {
		err := a.readCheckpoint(ctx, c)
		if err == nil {
			a.good = append(a.good, c)
		} else if err = a.note(ctx, err, c.at.Time-1, func(now *history) bool { return !slices.Contains(now.checkpoints, c) }); err != nil {
			return err
		}
	}
	var last *segment // unless the one before is bad
	next, reached := a.firstSegment(), a.checkpoints[0].at
	for f := range a.fetch(ctx, a.listed) {
		if f.err == nil && (last != nil && last.to != f.segment.from || !a.agrees(f.segment)) {
			f.err = &DamageError{Object: a.segmentName(f.number), Cause: errBrokenChain}
		}
		a.progress.add(f.size)
		if last, next = f.segment, f.number+1; f.err == nil {
			reached = last.to.commit
			continue
		}
		last = nil
		pruned := func(now *history) bool { return len(now.checkpoints) == 0 || f.number < now.firstSegment() }
		if err := a.note(ctx, f.err, reached.Time, pruned); err != nil || len(a.faults) >= mostFaults {
			return err
		}
	}
	for number := range a.marks {
		if number > reached.Number && (last != nil || len(a.listed) == 0) {
			return a.note(ctx, &DamageError{Object: a.segmentName(next), Cause: errMissing}, reached.Time, func(now *history) bool { return len(now.checkpoints) == 0 })
		}
	}
	return nil
}

func (a *audit) readCheckpoint(ctx context.Context, c checkpoint) error {
	from := a.archive.download(ctx, c.Name)
	body, err := a.archive.envelope(a.database, c.Name).Check(io.TeeReader(from, a.progress))
	if err != nil {
		return from.verdict(err)
	}
	reader, err := backup.NewReader(body, a.archive.key)
	if err == nil {
		err = reader.Check()
	}
	return from.verdict(err)
}

func (a *audit) agrees(s *segment) bool {
	return !slices.ContainsFunc(s.entries, func(e commitlog.Entry) bool {
		mark, marked := a.marks[e.Number]
		return marked && e.Last && mark != e.Position()
	})
}

// note records damage, unless the object was pruned during the audit. It returns any other error.
func (a *audit) note(ctx context.Context, err error, before int64, pruned func(now *history) bool) error {
	damage := asDamage(err)
	if damage == nil {
		return err
	}
	if isMissing(damage) {
		now := *a.history
		if now.checkpoints, err = a.listCheckpoints(ctx); err != nil || pruned(&now) {
			return err
		}
	}
	if len(a.good) > 0 && a.good[0].at.Time <= before {
		damage.LastGood = timeOf(before)
	}
	a.faults = append(a.faults, damage)
	return nil
}
