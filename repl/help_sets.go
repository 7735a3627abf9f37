package repl

var clauseTopics = []topic{
	{"SELECT ...", "ZRANGE column start TO stop [REV] [LIMIT n [OFFSET m]]",
		"In place of ORDER BY, also in UPDATE and DELETE: rows by position, from 0",
		"SELECT zrank(), name FROM users ZRANGE id 0 TO 9 REV;"},
	{"SELECT ...", "ZRANGE column from [EXCLUSIVE] TO to [EXCLUSIVE] BYSCORE [REV]",
		"Rows by value, with -inf and +inf as open ends; it takes LIMIT too",
		"DELETE FROM users ZRANGE id 100 EXCLUSIVE TO +inf BYSCORE;"},
	{"SELECT ...", "ZRANGE column AROUND (condition) BY n [REV]",
		"A row and n neighbours on each side. A RANKED index speeds up all three",
		"SELECT zrank(), name FROM users ZRANGE name AROUND (id = 1) BY 2;"},
}

const (
	limitParam   = " [LIMIT offset count]"
	combineParam = "numkeys key ... [WEIGHTS weight ...] [AGGREGATE SUM|MIN|MAX]"
)

var setTopics = []topic{
	{"ZADD", "key [NX|XX] [GT|LT] [CH] [INCR] score member ...", "Add members, or move them to new scores", "ZADD board 120 ada 95 grace"},
	{"ZINCRBY", "key increment member", "Add to a member's score", "ZINCRBY board 5 ada"},
	{"ZREM", "key member ...", "Remove members", "ZREM board grace"},
	{"ZSCORE", "key member", "Give a member's score", "ZSCORE board ada"},
	{"ZMSCORE", "key member ...", "Give the scores of several members", "ZMSCORE board ada grace"},
	{"ZRANK", "key member [WITHSCORE]", "Give a member's position, from 0 at the lowest score", "ZRANK board ada"},
	{"ZREVRANK", "key member [WITHSCORE]", "Give a member's position, from 0 at the highest score", "ZREVRANK board ada"},
	{"ZRANDMEMBER", "key [count [WITHSCORES]]", "Pick members at random; a negative count allows repeats", "ZRANDMEMBER board 3"},
	{"ZSCAN", "key 0 [MATCH pattern] [COUNT count]", "List the members that match a glob", "ZSCAN board 0 MATCH a*"},

	{"ZCARD", "key", "Count the members", "ZCARD board"},
	{"ZCOUNT", "key min max", "Count a band of scores; ( excludes a bound", "ZCOUNT board (100 +inf"},
	{"ZLEXCOUNT", "key min max", "Count a range of members; [ includes a bound and ( excludes it", "ZLEXCOUNT board [a (h"},
	{"ZRANGE", "key start stop [BYSCORE|BYLEX] [REV]" + limitParam + " [WITHSCORES]", "List a range of positions, scores or members", "ZRANGE board 0 9 REV WITHSCORES"},
	{"ZREVRANGE", "key start stop [WITHSCORES]", "List a range of positions, highest first", "ZREVRANGE board 0 9"},
	{"ZRANGEBYSCORE", "key min max [WITHSCORES]" + limitParam, "List a band of scores", "ZRANGEBYSCORE board 100 +inf"},
	{"ZREVRANGEBYSCORE", "key max min [WITHSCORES]" + limitParam, "List a band of scores, highest first", "ZREVRANGEBYSCORE board +inf 100"},
	{"ZRANGEBYLEX", "key min max" + limitParam, "List a range of members; - and + are open ends", "ZRANGEBYLEX board [a +"},
	{"ZREVRANGEBYLEX", "key max min" + limitParam, "List a range of members, last first", "ZREVRANGEBYLEX board + [a"},
	{"ZRANGESTORE", "destination key start stop [BYSCORE|BYLEX] [REV]" + limitParam, "Replace a set with a range of another", "ZRANGESTORE best board 0 9 REV"},
	{"ZREMRANGEBYRANK", "key start stop", "Remove a range of positions; -1 is the last", "ZREMRANGEBYRANK board 0 -101"},
	{"ZREMRANGEBYSCORE", "key min max", "Remove a band of scores", "ZREMRANGEBYSCORE board -inf (10"},
	{"ZREMRANGEBYLEX", "key min max", "Remove a range of members", "ZREMRANGEBYLEX board [x +"},

	{"ZPOPMIN", "key [count]", "Take the lowest members", "ZPOPMIN jobs"},
	{"ZPOPMAX", "key [count]", "Take the highest members", "ZPOPMAX board 3"},
	{"ZMPOP", "numkeys key ... MIN|MAX [COUNT count]", "Take from the first set that has members", "ZMPOP 2 urgent jobs MIN"},
	{"BZPOPMIN", "key ... timeout", "Take the lowest member, waiting up to timeout seconds; 0 is for ever", "BZPOPMIN jobs 5"},
	{"BZPOPMAX", "key ... timeout", "Take the highest member, waiting for one if need be", "BZPOPMAX jobs 5"},
	{"BZMPOP", "timeout numkeys key ... MIN|MAX [COUNT count]", "ZMPOP, waiting for a member if need be", "BZMPOP 5 2 urgent jobs MIN"},
	{"ZCLAIM", "key max newscore [COUNT count]", "Move the lowest members with scores up to max, and give them", "ZCLAIM jobs 1000 1030"},

	{"ZUNION", combineParam + " [WITHSCORES]", "List the members of any of the sets", "ZUNION 2 may june WITHSCORES"},
	{"ZUNIONSTORE", "destination " + combineParam, "Replace a set with a union", "ZUNIONSTORE total 2 may june"},
	{"ZINTER", combineParam + " [WITHSCORES]", "List the members of all of the sets", "ZINTER 2 may june AGGREGATE MAX"},
	{"ZINTERSTORE", "destination " + combineParam, "Replace a set with an intersection", "ZINTERSTORE loyal 2 may june"},
	{"ZINTERCARD", "numkeys key ... [LIMIT limit]", "Count the members of all of the sets", "ZINTERCARD 2 may june"},
	{"ZDIFF", "numkeys key ... [WITHSCORES]", "List the members of the first set only", "ZDIFF 2 june may"},
	{"ZDIFFSTORE", "destination numkeys key ...", "Replace a set with a difference", "ZDIFFSTORE new 2 june may"},
}
