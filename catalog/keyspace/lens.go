package keyspace

import (
	"bytes"
	"context"
	"slices"

	"github.com/settdb/sett/catalog/layout"
	"github.com/settdb/sett/kv"
)

// The two spaces of zsets. Each prefix is one byte, and a set's name follows it.
var memberSpace, scoreSpace = layout.Sets.Prefix()[0], layout.SetsByScore.Prefix()[0]

func inSets(key []byte) bool { return len(key) > 0 && (key[0] == memberSpace || key[0] == scoreSpace) }

var textTag = nameOf("")[0]

// nameSize returns the size of the text that starts a part of a key, or zero if no whole text does.
func nameSize(part []byte) int {
	if len(part) == 0 || part[0] != textTag {
		return 0
	}
	return bytes.IndexByte(part, 0) + 1
}

// cutName cuts a key, or the bound of a range, after its set's name. Without a whole name, head is nil.
func cutName(key []byte) (head, tail []byte) {
	if !inSets(key) {
		return nil, key
	}
	if size := nameSize(key[1:]); size > 0 {
		return key[: 1+size : 1+size], key[1+size:]
	}
	return nil, key
}

// A lens has those methods of a reader that differ from the store's.
type lens struct {
	stored kv.Reader
	now    int64
	// The state that was last read. Most statements are about one set.
	lastName  name
	lastState State
}

// These lie one level below a lens in the types that embed both, so that its methods hide theirs.
type (
	storedReader   struct{ kv.Reader }
	storedSnapshot struct{ kv.Snapshot }
	storedTx       struct{ kv.Tx }
)

type reader struct {
	lens
	storedReader
}

type snapshot struct {
	lens
	storedSnapshot
}

// Hide returns r without the sets that are deleted, or have expired by a Unix millisecond.
func Hide(r kv.Reader, now int64) kv.Reader {
	return &reader{lens{stored: r, now: now}, storedReader{r}}
}

// HideDeleted is Hide for work that has no time of its own. It takes a reader that may be hiding already.
func HideDeleted(r kv.Reader) (kv.Reader, error) {
	switch r.(type) {
	case *reader, *snapshot, *Tx:
		return r, nil
	}
	if found, err := hasKeys(r, layout.SetStates.Span()); !found {
		return r, err
	}
	return Hide(r, 0), nil
}

func (l *lens) over(s kv.Snapshot) kv.Snapshot {
	if s == nil {
		return nil
	}
	return &snapshot{lens{stored: s, now: l.now}, storedSnapshot{s}}
}

func (l *lens) Fork() kv.Snapshot { return l.over(l.stored.Fork()) }
func (l *lens) Direct() kv.Reader { return Hide(l.stored.Direct(), l.now) }

func (l *lens) state(n name) (State, error) {
	if !bytes.Equal(n, l.lastName) {
		state, err := readState(l.stored, n)
		if err != nil {
			return State{}, err
		}
		l.lastName, l.lastState = append(l.lastName[:0], n...), state
	}
	return l.lastState, nil
}

// storedKey puts its set's generation in a key or a bound.
func (l *lens) storedKey(key []byte) ([]byte, State, error) {
	head, tail := cutName(key)
	if head == nil {
		return key, State{}, nil
	}
	state, err := l.state(head[1:])
	if state.generation != 0 {
		key = append(state.appendGeneration(head), tail...)
	}
	return key, state, err
}

func (l *lens) Get(key []byte) ([]byte, bool, error) {
	key, state, err := l.storedKey(key)
	if err != nil || state.ExpiredAt(l.now) {
		return nil, false, err
	}
	return l.stored.Get(key)
}

// A storedRange is a range of the store's keys.
type storedRange struct {
	kv.Range
	// allShown says that none of its keys is hidden, and asStored that none has a generation either.
	allShown, asStored bool
}

func (l *lens) storedRange(r kv.Range) (storedRange, error) {
	start, state, err := l.storedKey(r.Start)
	if err != nil {
		return storedRange{}, err
	}
	end, _, err := l.storedKey(r.End)
	head, _ := cutName(r.Start)
	switch {
	case head == nil || bytes.Compare(r.End, kv.PrefixEnd(head)) > 0:
		return storedRange{Range: kv.Range{Start: start, End: end}}, err
	case state.ExpiredAt(l.now):
		return storedRange{}, err
	}
	return storedRange{kv.Range{Start: start, End: end}, true, state.generation == 0}, err
}

func (l *lens) Scan(r kv.Range, reverse bool) kv.Cursor {
	if !inSets(r.Start) {
		return l.stored.Scan(r, reverse)
	}
	keys, err := l.storedRange(r)
	switch {
	case err != nil || keys.Empty():
		return &cursor{err: err}
	case keys.asStored:
		return l.stored.Scan(keys.Range, reverse)
	}
	return l.newCursor(l.stored.Scan(keys.Range, reverse), keys.Range, reverse)
}

// shownParts cuts the hidden keys out of a range. Over several sets, it takes a step for each that has some.
func (l *lens) shownParts(r kv.Range) (parts []kv.Range, _ error) {
	keys, err := l.storedRange(r)
	switch {
	case err != nil || keys.Empty():
		return nil, err
	case keys.allShown:
		return []kv.Range{keys.Range}, nil
	}
	var hidden []kv.Range
	for due, err := range DueBy(l.stored, l.now, nil) {
		if err != nil {
			return nil, err
		}
		head := slices.Concat(r.Start[:1], nameOf(due.Set))
		state, err := l.state(head[1:])
		if err != nil {
			return nil, err
		}
		hidden = append(hidden, l.hiddenKeys(head, state))
	}
	slices.SortFunc(hidden, func(a, b kv.Range) int { return bytes.Compare(a.Start, b.Start) })
	rest := keys.Range
	for _, gap := range hidden {
		if bytes.Compare(gap.End, rest.Start) > 0 && bytes.Compare(gap.Start, rest.End) < 0 {
			parts, rest.Start = append(parts, kv.Range{Start: rest.Start, End: gap.Start}), gap.End
		}
	}
	return slices.DeleteFunc(append(parts, rest), kv.Range.Empty), nil
}

// hiddenKeys returns the range of those of a set's stored keys that are not to be seen.
func (l *lens) hiddenKeys(head []byte, state State) kv.Range {
	if state.ExpiredAt(l.now) {
		return kv.PrefixRange(head)
	}
	return kv.Range{Start: head, End: state.appendGeneration(slices.Clip(head))}
}

func (l *lens) Count(ctx context.Context, space []byte, r kv.Range) (total int64, _ error) {
	if !inSets(space) {
		return l.stored.Count(ctx, space, r)
	}
	parts, err := l.shownParts(r)
	if err != nil {
		return 0, err
	}
	for _, part := range parts {
		n, err := l.stored.Count(ctx, space, part)
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}

func (l *lens) ScanFrom(ctx context.Context, space []byte, r kv.Range, reverse bool, skip int64) kv.Cursor {
	if !inSets(space) {
		return l.stored.ScanFrom(ctx, space, r, reverse, skip)
	}
	parts, err := l.shownParts(r)
	if len(parts) == 0 {
		return &cursor{err: err}
	}
	rest := kv.Range{Start: parts[0].Start, End: parts[len(parts)-1].End}
	if reverse {
		slices.Reverse(parts)
	}
	for ; len(parts) > 1; parts = parts[1:] {
		n, err := l.stored.Count(ctx, space, parts[0])
		if err != nil {
			return &cursor{err: err}
		}
		if n > skip {
			break
		}
		if skip -= n; reverse {
			rest.End = parts[1].End
		} else {
			rest.Start = parts[1].Start
		}
	}
	return l.newCursor(l.stored.ScanFrom(ctx, space, rest, reverse, skip), rest, reverse)
}

// Divide leaves a range of sets whole, since the store would cut it at keys that have generations.
func (l *lens) Divide(r kv.Range) []kv.Range {
	if inSets(r.Start) {
		return []kv.Range{r}
	}
	return l.stored.Divide(r)
}

// CountHidden returns how many members of expired and deleted sets are yet to be removed. It is zero for a reader that hides none.
func CountHidden(ctx context.Context, r kv.Reader) (int64, error) {
	hiding, ok := r.(interface {
		countHidden(context.Context) (int64, error)
	})
	if !ok {
		return 0, nil
	}
	return hiding.countHidden(ctx)
}

func (l *lens) countHidden(ctx context.Context) (int64, error) {
	if at, found, err := NextDue(l.stored, nil); !found || at > l.now { // which spares building the counts
		return 0, err
	}
	space, keys := layout.SetsByScore.Prefix(), layout.SetsByScore.Span()
	stored, err := l.stored.Count(ctx, space, keys)
	if err != nil {
		return 0, err
	}
	shown, err := l.Count(ctx, space, keys)
	return stored - shown, err
}
