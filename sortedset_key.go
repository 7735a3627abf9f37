package sett

import (
	"context"
	"math"
	"time"
)

// Delete removes the whole set with its expiry, and reports whether it had members.
// A large set goes at once, unless a trigger, a change feed or a foreign key must hear of each member.
func (s *SortedSet) Delete(ctx context.Context) (found bool, err error) {
	result, err := s.in.Exec(ctx, "DEL ?", s.name)
	return result.RowsAffected > 0, err
}

// ExpireAt has the whole set deleted at a time, to the millisecond, or never if that is the zero Time.
// It reports whether the set has members. One without any has no expiry, and one that becomes empty loses it.
func (s *SortedSet) ExpireAt(ctx context.Context, at time.Time) (found bool, err error) {
	var result Result
	if at.IsZero() {
		err = s.in.atomically(ctx, func(tx *Tx) error {
			if _, err = tx.Exec(ctx, "PERSIST ?", s.name); err == nil {
				result, err = tx.Exec(ctx, "EXISTS ?", s.name)
			}
			return err
		})
	} else {
		result, err = s.in.Exec(ctx, "PEXPIREAT ? ?", s.name, unixMilli(at))
	}
	return err == nil && result.RowsAffected > 0, err
}

// unixMilli stops at the ends of an int64, where t.UnixMilli would wrap round and turn a time that stands for "never" into a past one.
func unixMilli(t time.Time) int64 {
	const farthest = math.MaxInt64 / 1000
	switch seconds := t.Unix(); {
	case seconds >= farthest:
		return math.MaxInt64
	case seconds <= -farthest:
		return math.MinInt64
	}
	return t.UnixMilli()
}

// Expiry returns the time at which the set expires, the zero Time if it never does, or ErrNoRows if it has no members.
func (s *SortedSet) Expiry(ctx context.Context) (time.Time, error) {
	const never, absent = -1, -2
	var at int64
	switch err := s.in.QueryRow(ctx, "PEXPIRETIME ?", s.name).Scan(&at); {
	case err != nil || at == never:
		return time.Time{}, err
	case at == absent:
		return time.Time{}, ErrNoRows
	}
	return time.UnixMilli(at), nil
}
