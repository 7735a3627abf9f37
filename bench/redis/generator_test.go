package redis_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// shapes are the commands to send. A lower-case word is a kind of argument, A|B is a
// choice, and [X] may be left out; commas join words that come or go together.
// The sets of a lexkey only ever hold the score 0.
var shapes = slices.Concat(slices.Repeat([]string{"ZADD key pairs", "ZADD lexkey 0 member 0 member 0 member"}, 5), []string{
	"ZADD key [NX|XX] [GT|LT] [CH] pairs", "ZADD key [XX] [GT|LT] CH pairs", "ZADD key [GT|LT|NX] [XX|CH] INCR score member",
	"ZADD key [NX] [XX] [GT] [LT] [INCR] pairs", "ZINCRBY key score member", "ZREM anykey member [member] [member]",
	"ZSCORE anykey member", "ZMSCORE anykey member [member] [member]", "ZRANK|ZREVRANK anykey member", "ZCARD anykey",
	"ZCOUNT anykey bound bound", "ZLEXCOUNT lexkey lex lex", "ZRANDMEMBER anykey [integer]", "ZRANDMEMBER anykey integer WITHSCORES",
	"ZSCAN anykey 0 [MATCH,pattern] [COUNT,count]",
	"ZRANGE anykey integer integer [REV] [WITHSCORES]", "ZRANGE anykey integer integer LIMIT integer integer",
	"ZRANGE anykey bound bound [REV] BYSCORE [LIMIT,integer,integer] [WITHSCORES]",
	"ZRANGE lexkey lex lex [LIMIT,integer,integer] BYLEX [REV]", "ZREVRANGE anykey integer integer [WITHSCORES]",
	"ZRANGEBYSCORE|ZREVRANGEBYSCORE anykey bound bound [WITHSCORES] [LIMIT,integer,integer]",
	"ZRANGEBYLEX|ZREVRANGEBYLEX lexkey lex lex [LIMIT,integer,integer]",
	"ZRANGESTORE key anykey integer integer [REV]", "ZRANGESTORE key anykey bound bound BYSCORE [REV] [LIMIT,integer,integer]",
	"ZRANGESTORE anykey lexkey lex lex BYLEX [REV] [LIMIT,integer,integer]",
	"ZREMRANGEBYRANK anykey integer integer", "ZREMRANGEBYSCORE anykey bound bound", "ZREMRANGEBYLEX lexkey lex lex",
	"ZPOPMIN|ZPOPMAX anykey [count]", "ZMPOP keys MIN|MAX [COUNT,count]",
	"BZPOPMIN|BZPOPMAX anykey [anykey] timeout", "BZMPOP timeout keys MIN|MAX [COUNT,count]",
	"ZUNION|ZINTER keys [WEIGHTS,weights] [AGGREGATE,SUM|MIN|MAX] [WITHSCORES]", "ZUNION|ZINTER keys WITHSCORES WEIGHTS weights",
	"ZUNIONSTORE|ZINTERSTORE key keys [AGGREGATE,SUM|MIN|MAX] [WEIGHTS,weights]",
	"ZDIFF keys [WITHSCORES]", "ZDIFFSTORE key keys", "ZINTERCARD keys [LIMIT,count]",
	"DEL|UNLINK anykey [anykey]", "EXISTS anykey [anykey] [anykey]", "TYPE anykey", "DBSIZE", "KEYS pattern",
	"SCAN 0 [MATCH,pattern] [COUNT,count] [TYPE,ZSET|ZSET|STRING]",
	"RENAME|RENAMENX key key", "RENAME|RENAMENX lexkey lexkey", "COPY anykey key [DB,0] [REPLACE]",
	"EXPIRE|PEXPIRE anykey span [NX|XX] [GT|LT]", "EXPIREAT|PEXPIREAT anykey time [NX|XX|GT|LT]", "EXPIREAT|PEXPIREAT anykey time [XX] [GT|LT]",
	"TTL|PTTL anykey", "EXPIRETIME|PEXPIRETIME anykey", "PERSIST anykey",
})

var (
	keys    = []string{"a", "b", "ab", "a\x00", ""}
	lexKeys = []string{"lex", "lex2"}
	members = append(strings.Fields(`a b c d e f g h aa ab B 1 10 2 1.5 -0 é it's ? * [ - ] \ "`), "", "a\x00", "\xff", "two words;")
	// Few scores, so that there are ties; and sums of them that depend on their order.
	scores = strings.Fields(`0 -0 1 1 2 2 3 -1 0.1 0.2 0.3 2.5 1e16 -1e16 inf -inf +inf 1e308 -1e308 5e-324 9007199254740993`)
	// oddNumbers are at the edge of what Redis reads as a score or an integer, on either side.
	oddNumbers = append(strings.Fields(`nan -nan NaN Infinity -INF infi 1e999 -1e999 1e-999 0e-999 0x10 0X.8p1 -0x1e 0x 0x1p 0x1_0 1_0 .5 5. . +3
		1e 1E+2 007 -0 1.0 abc ( (( --1 9223372036854775808 -9223372036854775809`), "", " 1", "1 ", " ")
	timeouts = strings.Fields(`0.002 0.002 2e-3 .003 -1 soon nan`)
	options  = strings.Fields(`NX XX GT LT CH INCR REV BYSCORE LIMIT WITHSCORES WEIGHTS AGGREGATE SUM MIN MAX COUNT MATCH TYPE REPLACE DB`)
)

type generator struct {
	*rand.Rand
	sets int // named by the latest numkeys
}

func (g *generator) oneOf(items ...string) string { return items[g.IntN(len(items))] }
func (g *generator) oneIn(n int) bool             { return g.IntN(n) == 0 }

func (g *generator) command() (words []string) {
	shape := g.oneOf(shapes...)
	for _, part := range strings.Fields(shape) {
		if part[0] == '[' && g.oneIn(2) {
			continue
		}
		for _, kind := range strings.Split(strings.Trim(part, "[]"), ",") {
			words = append(words, g.words(g.oneOf(strings.Split(kind, "|")...))...)
		}
	}
	// A spoilt write could give a lex set other scores.
	if g.oneIn(8) && len(words) > 1 && !strings.HasPrefix(shape, "ZADD lexkey") {
		words = g.spoil(words)
	}
	return words
}

// spoil drops, adds or replaces a word after the first argument, or cuts the command short.
func (g *generator) spoil(words []string) []string {
	at := 2 + g.IntN(len(words)-1)
	stray := g.oneOf(g.oneOf(options...), g.oneOf(oddNumbers...), "1")
	switch choice := g.IntN(4); {
	case choice == 0:
		return words[:at-1]
	case choice == 1 || at == len(words):
		return slices.Insert(words, at, stray)
	case choice == 2:
		return slices.Delete(words, at, at+1)
	default:
		return slices.Replace(words, at, at+1, stray)
	}
}

func (g *generator) words(kind string) (words []string) {
	switch kind {
	case "pairs":
		for range 1 + g.IntN(6) {
			words = append(words, g.word("score"), g.word("member"))
		}
	case "keys":
		g.sets = 1 + g.IntN(4)
		words = append(words, strconv.Itoa(g.sets))
		for range g.sets {
			words = append(words, g.word("anykey"))
		}
	case "weights":
		for range g.sets {
			words = append(words, g.word("score"))
		}
	default:
		words = append(words, g.word(kind))
	}
	return words
}

func (g *generator) word(kind string) string {
	if slices.Contains([]string{"score", "integer", "count"}, kind) && g.oneIn(40) {
		return g.oneOf(oddNumbers...)
	}
	switch kind {
	case "key":
		return g.oneOf(keys...)
	case "lexkey":
		return g.oneOf(lexKeys...)
	case "anykey":
		return g.oneOf(slices.Concat(keys, keys, lexKeys, []string{"absent"})...)
	case "member":
		return g.oneOf(members...)
	case "score":
		return g.oneOf(g.oneOf(scores...), g.oneOf(scores...), fmt.Sprint(g.NormFloat64()))
	case "bound":
		return g.oneOf("", "", "(") + g.oneOf(g.word("score"), g.word("score"), "-inf", "+inf")
	case "lex":
		return g.oneOf("-", "+", "["+g.word("member"), "("+g.word("member"), g.oneOf("[", "(", "[", "(", "")+g.word("member"))
	case "integer":
		return strconv.Itoa(g.IntN(7) - 2 + g.IntN(2)*(g.IntN(50)-25))
	case "count":
		return strconv.Itoa(g.IntN(6) - g.IntN(2))
	case "span": // none ends while the test runs, and no two of one command are so near that the order of their ends is in doubt
		return g.oneOf("0", "-5", "9223372036854775807", "-9223372036854775808", "9223372036854775", g.farOff(), g.farOff(), g.farOff())
	case "time":
		return g.oneOf("0", "-1", "1000", "9223372036854776", "4102444800", "4102444801", "4102444800000", "4102444800499", "4102444800500")
	case "timeout":
		return g.oneOf(timeouts...)
	case "pattern":
		var pattern string
		for range 1 + g.IntN(4) {
			pattern += g.oneOf("*", "*", "?", "a", "b", "1", "[", "]", "[a-c]", "[^a]", "[c-a", `\`, "^")
		}
		return pattern
	}
	return g.oneOf(kind, kind, strings.ToLower(kind))
}

func (g *generator) farOff() string {
	return strconv.FormatInt(1e7*(1+g.Int64N(1e5))+g.Int64N(1e6), 10)
}
