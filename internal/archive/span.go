package archive

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Span is the time that one history covers, both ends included.
type Span struct {
	History int
	// Parent is the history that this one left, at ForkedAt, or zero. Reason says why.
	// If From is after ForkedAt, the moments between them cannot be restored in this history.
	Parent   int
	ForkedAt time.Time
	Reason   string
	From, To time.Time
}

// Spans returns the histories that can be restored, oldest first. It reads only each one's record and last
// segment. If some of those are damaged, it returns the error together with the spans that it could work out.
func (a *Archive) Spans(ctx context.Context) ([]Span, error) {
	s, err := a.survey(ctx)
	if err != nil {
		return nil, a.named(err)
	}
	spans, err := s.spans(ctx)
	return spans, a.named(err)
}

func (s *survey) spans(ctx context.Context) (spans []Span, damage error) {
	living, err := s.living(ctx)
	if err != nil {
		return nil, err
	}
	if len(living) == 0 {
		return nil, ErrEmpty
	}
	for _, number := range living {
		span, err := s.span(ctx, number)
		if err != nil && asDamage(err) == nil {
			return nil, err
		}
		if damage = errors.Join(damage, err); span.History != 0 {
			spans = append(spans, span)
		}
	}
	return spans, damage
}

// span returns a zero Span for a history that has no checkpoint left.
func (s *survey) span(ctx context.Context, number int) (Span, error) {
	h, err := s.history(ctx, number)
	switch {
	case err != nil:
		return Span{}, err
	case len(h.checkpoints) == 0 && number == s.newest:
		return Span{}, h.lacksCheckpoint(ctx)
	case len(h.checkpoints) == 0:
		return Span{}, nil
	}
	span := Span{History: number, Parent: h.Parent, Reason: h.Reason, From: timeOf(h.checkpoints[0].at.Time)}
	if h.Parent != 0 {
		span.ForkedAt = timeOf(h.Fork.Time)
	}
	if h.joinsParent() && h.hasStart() {
		r, err := s.route(ctx, h, goal{latest.time, h.Fork.Number}, nil)
		if err != nil && asDamage(err) == nil { // the parent's own span reports its damage
			return Span{}, err
		}
		if r != nil {
			span.From = span.ForkedAt
		}
	}
	end, err := h.end(ctx)
	span.To = timeOf(end)
	return span, err
}

// outside returns ErrOutside, with the newest spans.
func (s *survey) outside(ctx context.Context, why string) error {
	const mostShown = 8
	spans, err := s.spans(ctx)
	if len(spans) == 0 && err != nil {
		return err
	}
	var shown []string
	for _, span := range spans[max(0, len(spans)-mostShown):] {
		shown = append(shown, fmt.Sprintf("history %d covers %s to %s", span.History, showTime(span.From), showTime(span.To)))
	}
	return fmt.Errorf("%w: %s (%s)", ErrOutside, why, strings.Join(shown, "; "))
}
