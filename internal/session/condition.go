package session

import (
	"math"
	"time"
)

// A Condition is something that Session.Wait can wait for: a FeedChanges or a DueMember.
type Condition interface{ condition() }

// FeedChanges holds when a change feed has changes whose seq is greater than After. Wait returns
// a batch of the oldest of them, as rows of (seq, op, old, new).
//
// A session follows the feed that had the name when it first waited for it. If that feed is
// dropped, Wait fails even if a later transaction has made another of the same name, because
// the new one lacks the changes in between.
type FeedChanges struct {
	Feed  string
	After int64
}

// DueMember holds when the lowest score of a sorted set, read as a time, has passed, and no
// other session has waited longer for that set. Wait returns one row of (member, score).
//
// The session then keeps its place ahead of the other waiters, so that it can take the member in
// a transaction, or wait again if that has gone. It gives up the place when it commits that
// transaction with End, waits for another set, or closes.
type DueMember struct{ Set string }

func (FeedChanges) condition() {}
func (DueMember) condition()   {}

// FirstMember is the query for the member and the score that DueMember looks at. Its argument
// is the set's name. It asks for no rank, so the set's index needs no counts.
const FirstMember = "SELECT member, score FROM main.zsets WHERE key = ? ZRANGE score 0 TO 0"

// IsDue reports whether the time that a score stands for has come.
func IsDue(score float64) bool { return score <= ScoreAt(time.Now()) }

// ScoreAt returns a time as Unix seconds, to the microsecond. It never gives a later time a lower score.
func ScoreAt(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond()/1e3)/1e6 }

// TimeAt is the inverse of ScoreAt. It takes any score, since SQL may have written it.
// Infinities become times that are millions of years away.
func TimeAt(score float64) time.Time {
	const farthest = 1e15
	seconds, fraction := math.Modf(min(max(score, -farthest), farthest))
	return time.Unix(int64(seconds), int64(math.Round(fraction*1e6))*1e3)
}
