package redis

import (
	"math"
	"regexp"
	"slices"
)

// A Command describes one command on sorted sets or their keys. The parser recognizes commands by these
// entries, the planner checks their arguments by them, and the shell prints its help from them.
type Command struct {
	Name             string // in upper case
	Usage            string // its arguments, as Redis's manual writes them
	Least, Most      int    // how many arguments it takes
	Effect           Effect
	Summary, Example string
}

// An Effect says what a command needs of its transaction.
type Effect uint8

// The effects.
const (
	Reads Effect = iota
	Writes
	Blocks // writes, and may first wait for a member
)

// Commands lists every command, with related ones together.
func Commands() []Command { return slices.Clone(commands) }

// Lookup returns the command with this name, which must be in upper case.
func Lookup(name string) (Command, bool) {
	command, ok := commandsByName[name]
	return command, ok
}

var commandsByName = func() map[string]Command {
	byName := make(map[string]Command, len(commands))
	for _, command := range commands {
		byName[command.Name] = command
	}
	return byName
}()

var repetition = regexp.MustCompile(` \[[a-z ]+ \.\.\.\]`)

// BriefUsage is Usage with "key [key ...]" shortened to "key ...".
func (c Command) BriefUsage() string { return repetition.ReplaceAllString(c.Usage, " ...") }

const unbounded = math.MaxInt

const (
	limitUsage   = " [LIMIT offset count]"
	expireUsage  = " [NX|XX] [GT|LT]"
	setsUsage    = "numkeys key [key ...]"
	weightsUsage = setsUsage + " [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX]"
	popUsage     = setsUsage + " MIN|MAX [COUNT count]"
)

var commands = []Command{
	{"ZADD", "key [NX|XX] [GT|LT] [CH] [INCR] score member [score member ...]", 3, unbounded, Writes,
		"Add members, or move them to new scores", "ZADD board 120 ada 95 grace"},
	{"ZINCRBY", "key increment member", 3, 3, Writes,
		"Add to a member's score", "ZINCRBY board 5 ada"},
	{"ZREM", "key member [member ...]", 2, unbounded, Writes,
		"Remove members", "ZREM board grace"},
	{"ZSCORE", "key member", 2, 2, Reads,
		"Give a member's score", "ZSCORE board ada"},
	{"ZMSCORE", "key member [member ...]", 2, unbounded, Reads,
		"Give the scores of several members", "ZMSCORE board ada grace"},
	{"ZRANK", "key member [WITHSCORE]", 2, 3, Reads,
		"Give a member's position, from 0 at the lowest score", "ZRANK board ada"},
	{"ZREVRANK", "key member [WITHSCORE]", 2, 3, Reads,
		"Give a member's position, from 0 at the highest score", "ZREVRANK board ada"},
	{"ZRANDMEMBER", "key [count [WITHSCORES]]", 1, unbounded, Reads,
		"Pick members at random; a negative count allows repeats", "ZRANDMEMBER board 3"},
	{"ZSCAN", "key 0 [MATCH pattern] [COUNT count]", 2, unbounded, Reads,
		"List the members that match a glob", "ZSCAN board 0 MATCH a*"},

	{"ZCARD", "key", 1, 1, Reads,
		"Count the members", "ZCARD board"},
	{"ZCOUNT", "key min max", 3, 3, Reads,
		"Count a band of scores; ( excludes a bound", "ZCOUNT board (100 +inf"},
	{"ZLEXCOUNT", "key min max", 3, 3, Reads,
		"Count a range of members; [ includes a bound and ( excludes it", "ZLEXCOUNT board [a (h"},
	{"ZRANGE", "key start stop [BYSCORE|BYLEX] [REV]" + limitUsage + " [WITHSCORES]", 3, unbounded, Reads,
		"List a range of positions, scores or members", "ZRANGE board 0 9 REV WITHSCORES"},
	{"ZREVRANGE", "key start stop [WITHSCORES]", 3, unbounded, Reads,
		"List a range of positions, highest first", "ZREVRANGE board 0 9"},
	{"ZRANGEBYSCORE", "key min max [WITHSCORES]" + limitUsage, 3, unbounded, Reads,
		"List a band of scores", "ZRANGEBYSCORE board 100 +inf"},
	{"ZREVRANGEBYSCORE", "key max min [WITHSCORES]" + limitUsage, 3, unbounded, Reads,
		"List a band of scores, highest first", "ZREVRANGEBYSCORE board +inf 100"},
	{"ZRANGEBYLEX", "key min max" + limitUsage, 3, unbounded, Reads,
		"List a range of members; - and + are open ends", "ZRANGEBYLEX board [a +"},
	{"ZREVRANGEBYLEX", "key max min" + limitUsage, 3, unbounded, Reads,
		"List a range of members, last first", "ZREVRANGEBYLEX board + [a"},
	{"ZRANGESTORE", "destination key start stop [BYSCORE|BYLEX] [REV]" + limitUsage, 4, unbounded, Writes,
		"Replace a set with a range of another", "ZRANGESTORE best board 0 9 REV"},
	{"ZREMRANGEBYRANK", "key start stop", 3, 3, Writes,
		"Remove a range of positions; -1 is the last", "ZREMRANGEBYRANK board 0 -101"},
	{"ZREMRANGEBYSCORE", "key min max", 3, 3, Writes,
		"Remove a band of scores", "ZREMRANGEBYSCORE board -inf (10"},
	{"ZREMRANGEBYLEX", "key min max", 3, 3, Writes,
		"Remove a range of members", "ZREMRANGEBYLEX board [x +"},

	{"ZPOPMIN", "key [count]", 1, unbounded, Writes,
		"Take the lowest members", "ZPOPMIN jobs"},
	{"ZPOPMAX", "key [count]", 1, unbounded, Writes,
		"Take the highest members", "ZPOPMAX board 3"},
	{"ZMPOP", popUsage, 3, unbounded, Writes,
		"Take from the first set that has members", "ZMPOP 2 urgent jobs MIN"},
	{"BZPOPMIN", "key [key ...] timeout", 2, unbounded, Blocks,
		"Take the lowest member, waiting up to timeout seconds; 0 is for ever", "BZPOPMIN jobs 5"},
	{"BZPOPMAX", "key [key ...] timeout", 2, unbounded, Blocks,
		"Take the highest member, waiting for one if need be", "BZPOPMAX jobs 5"},
	{"BZMPOP", "timeout " + popUsage, 4, unbounded, Blocks,
		"ZMPOP, waiting for a member if need be", "BZMPOP 5 2 urgent jobs MIN"},
	{"ZCLAIM", "key max newscore [COUNT count]", 3, unbounded, Writes,
		"Move the lowest members with scores up to max, and give them", "ZCLAIM jobs 1000 1030"},

	{"ZUNION", weightsUsage + " [WITHSCORES]", 2, unbounded, Reads,
		"List the members of any of the sets", "ZUNION 2 may june WITHSCORES"},
	{"ZUNIONSTORE", "destination " + weightsUsage, 3, unbounded, Writes,
		"Replace a set with a union", "ZUNIONSTORE total 2 may june"},
	{"ZINTER", weightsUsage + " [WITHSCORES]", 2, unbounded, Reads,
		"List the members of all of the sets", "ZINTER 2 may june AGGREGATE MAX"},
	{"ZINTERSTORE", "destination " + weightsUsage, 3, unbounded, Writes,
		"Replace a set with an intersection", "ZINTERSTORE loyal 2 may june"},
	{"ZINTERCARD", setsUsage + " [LIMIT limit]", 2, unbounded, Reads,
		"Count the members of all of the sets", "ZINTERCARD 2 may june"},
	{"ZDIFF", setsUsage + " [WITHSCORES]", 2, unbounded, Reads,
		"List the members of the first set only", "ZDIFF 2 june may"},
	{"ZDIFFSTORE", "destination " + setsUsage, 3, unbounded, Writes,
		"Replace a set with a difference", "ZDIFFSTORE new 2 june may"},

	{"DEL", "key [key ...]", 1, unbounded, Writes,
		"Delete sets", "DEL may june"},
	{"UNLINK", "key [key ...]", 1, unbounded, Writes,
		"The same as DEL", "UNLINK may june"},
	{"EXISTS", "key [key ...]", 1, unbounded, Reads,
		"Count the keys that name a set", "EXISTS board"},
	{"TYPE", "key", 1, 1, Reads,
		"Give zset, or none if there is no such set", "TYPE board"},
	{"RENAME", "key newkey", 2, 2, Writes,
		"Give a set another name, in place of any set of that name", "RENAME jobs paused"},
	{"RENAMENX", "key newkey", 2, 2, Writes,
		"Give a set another name, if that is free", "RENAMENX jobs paused"},
	{"COPY", "source destination [DB 0] [REPLACE]", 2, unbounded, Writes,
		"Copy a set with its expiry", "COPY board may REPLACE"},
	{"KEYS", "pattern", 1, 1, Reads,
		"List the sets whose names match a glob", "KEYS board:*"},
	{"SCAN", "0 [MATCH pattern] [COUNT count] [TYPE type]", 1, unbounded, Reads,
		"As KEYS: one call gives every match", "SCAN 0 MATCH board:*"},
	{"DBSIZE", "", 0, 0, Reads,
		"Count the sets", "DBSIZE"},

	{"EXPIRE", "key seconds" + expireUsage, 2, unbounded, Writes,
		"Have a set deleted after some seconds", "EXPIRE board 3600"},
	{"PEXPIRE", "key milliseconds" + expireUsage, 2, unbounded, Writes,
		"Have a set deleted after some milliseconds", "PEXPIRE board 1500 NX"},
	{"EXPIREAT", "key unix-time-seconds" + expireUsage, 2, unbounded, Writes,
		"Have a set deleted at a Unix time", "EXPIREAT board 4102444800"},
	{"PEXPIREAT", "key unix-time-milliseconds" + expireUsage, 2, unbounded, Writes,
		"Have a set deleted at a Unix time in milliseconds", "PEXPIREAT board 4102444800000"},
	{"TTL", "key", 1, 1, Reads,
		"Give the seconds that a set has left; -1 is for ever, and -2 no such set", "TTL board"},
	{"PTTL", "key", 1, 1, Reads,
		"TTL in milliseconds", "PTTL board"},
	{"EXPIRETIME", "key", 1, 1, Reads,
		"Give the Unix time at which a set expires, or -1 or -2 as TTL does", "EXPIRETIME board"},
	{"PEXPIRETIME", "key", 1, 1, Reads,
		"EXPIRETIME in milliseconds", "PEXPIRETIME board"},
	{"PERSIST", "key", 1, 1, Writes,
		"Take a set's expiry away", "PERSIST board"},
}
