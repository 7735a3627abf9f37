package sett

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A SortedSet is a handle on one set of the table zsets: unique members in the order
// of their scores, and of their bytes where scores are equal. A set that nothing
// was added to is empty.
//
// Each call is atomic. Ranks start at 0. A score may be infinite, but NaN is
// refused wherever a score or a bound is taken. Bounds are inclusive:
// math.Nextafter gives the exclusive ones.
//
// A handle from a DB is safe for concurrent use. One from a Tx ends with it.
type SortedSet struct {
	in       runner
	name     string
	reversed bool
}

// A Member is one entry of a SortedSet.
type Member struct {
	Name  string
	Score float64
	// Rank is the position in the whole set, in the order of the handle that read it.
	Rank int64
}

// SortedSet returns the set with this name, lowest score first.
func (db *DB) SortedSet(name string) *SortedSet { return &SortedSet{in: db, name: name} }

// SortedSet returns the set with this name, lowest score first, as the transaction sees it.
func (tx *Tx) SortedSet(name string) *SortedSet { return &SortedSet{in: tx, name: name} }

// Reverse returns a handle on the same set in the opposite order, ties included.
func (s *SortedSet) Reverse() *SortedSet {
	return &SortedSet{in: s.in, name: s.name, reversed: !s.reversed}
}

const upsertMember = "INSERT INTO main.zsets VALUES (?, ?, ?) ON CONFLICT (key, member) DO UPDATE SET score = "

// Add gives a member this score. If it is in the set already, it moves.
func (s *SortedSet) Add(ctx context.Context, member string, score float64) error {
	if err := s.refuseNaN(score); err != nil {
		return err
	}
	_, err := s.in.Exec(ctx, upsertMember+"excluded.score", s.name, member, score)
	return err
}

// Increment adds to a member's score, which starts at 0, and returns the sum.
// The sum of opposite infinities is refused.
func (s *SortedSet) Increment(ctx context.Context, member string, by float64) (score float64, err error) {
	if err := s.refuseNaN(by); err != nil {
		return 0, err
	}
	// In SQL, a sum that is NaN is NULL.
	const increment = upsertMember + "score + excluded.score WHERE score + excluded.score IS NOT NULL RETURNING score"
	err = s.in.QueryRow(ctx, increment, s.name, member, by).Scan(&score)
	if errors.Is(err, ErrNoRows) {
		err = fmt.Errorf("sorted set %q: adding %v to the score of %q would give NaN", s.name, by, member)
	}
	return score, err
}

// Remove takes a member out, and reports whether it was there.
func (s *SortedSet) Remove(ctx context.Context, member string) (found bool, err error) {
	removed, err := s.remove(ctx, "AND member = ?", member)
	return removed > 0, err
}

// Score returns a member's score, or ErrNoRows.
func (s *SortedSet) Score(ctx context.Context, member string) (score float64, err error) {
	err = s.in.QueryRow(ctx, "SELECT score FROM main.zsets WHERE key = ? AND member = ?", s.name, member).Scan(&score)
	return score, err
}

// Rank returns the number of members before this one, or ErrNoRows.
func (s *SortedSet) Rank(ctx context.Context, member string) (rank int64, err error) {
	before := "<"
	if s.reversed {
		before = ">"
	}
	err = s.in.QueryRow(ctx, `
		SELECT (SELECT count(*) FROM main.zsets WHERE key = me.key AND (score, member) `+before+` (me.score, me.member))
		FROM main.zsets AS me WHERE key = ? AND member = ?`, s.name, member).Scan(&rank)
	return rank, err
}

// Slice returns the members at the positions from first to last, both included.
// Negative positions count from the end, so 0 to -1 is the whole set. Positions
// outside the set hold nothing.
func (s *SortedSet) Slice(ctx context.Context, first, last int64) ([]Member, error) {
	return s.members(ctx, s.zrange("? TO ?"), first, last)
}

// Band returns the first limit members whose scores lie from low to high, or all
// of them if limit is negative. The low bound comes first in either order.
func (s *SortedSet) Band(ctx context.Context, low, high float64, limit int64) ([]Member, error) {
	if err := s.refuseNaN(low, high); err != nil {
		return nil, err
	}
	from, to := low, high
	if s.reversed {
		from, to = high, low
	}
	return s.members(ctx, s.zrange("? TO ? BYSCORE")+" LIMIT ?", from, to, limit)
}

// Count returns the number of members whose scores lie from low to high.
func (s *SortedSet) Count(ctx context.Context, low, high float64) (count int64, err error) {
	if err := s.refuseNaN(low, high); err != nil {
		return 0, err
	}
	err = s.in.QueryRow(ctx, "SELECT count(*) FROM main.zsets WHERE key = ? AND score BETWEEN ? AND ?", s.name, low, high).Scan(&count)
	return count, err
}

// Around returns a member with up to n neighbours on each side, or ErrNoRows.
func (s *SortedSet) Around(ctx context.Context, member string, n int64) ([]Member, error) {
	if n < 0 {
		return nil, fmt.Errorf("sorted set %q: the number of neighbours must not be negative, but is %d", s.name, n)
	}
	members, err := s.members(ctx, s.zrange("AROUND (member = ?) BY ?"), member, n)
	if err == nil && len(members) == 0 {
		err = ErrNoRows
	}
	return members, err
}

// RemoveSlice trims by rank: it removes what Slice would return, and says how
// many that were. From n to -1, it keeps the first n members.
func (s *SortedSet) RemoveSlice(ctx context.Context, first, last int64) (removed int64, err error) {
	return s.remove(ctx, s.zrange("? TO ?"), first, last)
}

// RemoveBand trims by score: it removes the members whose scores lie from low to
// high, and says how many that were.
func (s *SortedSet) RemoveBand(ctx context.Context, low, high float64) (removed int64, err error) {
	if err := s.refuseNaN(low, high); err != nil {
		return 0, err
	}
	return s.remove(ctx, "AND score BETWEEN ? AND ?", low, high)
}

func (s *SortedSet) zrange(bounds string) string {
	if s.reversed {
		bounds += " REV"
	}
	return "ZRANGE score " + bounds
}

func (s *SortedSet) members(ctx context.Context, clause string, args ...any) ([]Member, error) {
	var members []Member
	err := s.in.each(ctx, "SELECT member, score, zrank() FROM main.zsets WHERE key = ? "+clause, append([]any{s.name}, args...), func(row Row) error {
		var m Member
		err := row.Scan(&m.Name, &m.Score, &m.Rank)
		members = append(members, m)
		return err
	})
	if err != nil {
		return nil, err
	}
	return members, nil
}

func (s *SortedSet) remove(ctx context.Context, clause string, args ...any) (int64, error) {
	result, err := s.in.Exec(ctx, "DELETE FROM main.zsets WHERE key = ? "+clause, append([]any{s.name}, args...)...)
	return result.RowsAffected, err
}

func (s *SortedSet) refuseNaN(scores ...float64) error {
	if slices.ContainsFunc(scores, math.IsNaN) {
		return fmt.Errorf("sorted set %q: NaN is not a score", s.name)
	}
	return nil
}
