package redis

import (
	"fmt"
	"strings"
)

// substitutes say what to use in place of Redis's other commands. No SQL statement starts with one of these names.
var substitutes = []struct{ names, advice string }{
	{"GET MGET GETRANGE SUBSTR STRLEN GETEX LCS", "keep values in a table, and read them as in SELECT value FROM kv WHERE key = 'k'"},
	{"SET MSET GETSET SETRANGE APPEND", "keep values in a table, and write them as in REPLACE INTO kv VALUES ('k', 'v')"},
	{"SETNX MSETNX", "keep values in a table, and write them as in INSERT OR IGNORE INTO kv VALUES ('k', 'v')"},
	{"SETEX PSETEX", "keep values in a table with the time of their end, and CREATE INDEX by_end ON kv (ends) EXPIRE AFTER 0"},
	{"GETDEL", "keep values in a table, and take one as in DELETE FROM kv WHERE key = 'k' RETURNING value"},
	{"INCR INCRBY INCRBYFLOAT DECR DECRBY", "count in a sorted set, as in ZINCRBY counters 1 name, or in a column, as in UPDATE t SET n = n + 1 RETURNING n"},
	{"HSET HMSET HSETNX HDEL", "a hash is a row of a table: write it with INSERT ... ON CONFLICT DO UPDATE, or UPDATE"},
	{"HGET HMGET HGETALL HKEYS HVALS HLEN HEXISTS HSCAN HSTRLEN HRANDFIELD", "a hash is a row of a table: read it as in SELECT name FROM users WHERE id = 7"},
	{"HEXPIRE HPEXPIRE HEXPIREAT HPEXPIREAT HPERSIST HTTL HPTTL HEXPIRETIME HPEXPIRETIME",
		"keep each field in a row with the time of its end, and CREATE INDEX by_end ON fields (ends) EXPIRE AFTER 0"},
	{"HINCRBY HINCRBYFLOAT", "use ZINCRBY key increment field, or UPDATE t SET n = n + 1 on a table's row"},
	{"LPUSH RPUSH LPUSHX RPUSHX LINSERT LSET", "use ZADD with a time or a position as the score, or INSERT into a table with an INTEGER PRIMARY KEY"},
	{"LPOP RPOP LMPOP", "use ZPOPMIN, ZPOPMAX or ZMPOP on a sorted set"},
	{"BLPOP BRPOP BLMPOP", "use BZPOPMIN, BZPOPMAX or BZMPOP on a sorted set"},
	{"RPOPLPUSH BRPOPLPUSH LMOVE BLMOVE", "use ZCLAIM, which leases a member to one worker"},
	{"LRANGE LINDEX LLEN LPOS", "use ZRANGE, ZCARD or ZRANK on a sorted set"},
	{"LTRIM LREM", "use ZREMRANGEBYRANK or ZREM on a sorted set"},
	{"SADD SREM SMOVE", "use ZADD key 0 member and ZREM: a sorted set whose scores are all 0 is a set"},
	{"SMEMBERS SSCAN SCARD", "use ZRANGE key 0 -1, ZSCAN or ZCARD on a sorted set"},
	{"SISMEMBER SMISMEMBER", "use ZSCORE or ZMSCORE, which give NULL for a member that is absent"},
	{"SPOP SRANDMEMBER", "use ZPOPMIN or ZRANDMEMBER on a sorted set"},
	{"SUNION SINTER SDIFF SUNIONSTORE SINTERSTORE SDIFFSTORE SINTERCARD", "use ZUNION, ZINTER, ZDIFF and their STORE forms on sorted sets"},
	{"PFADD PFCOUNT PFMERGE PFDEBUG PFSELFTEST", "count exactly, with ZADD, ZCARD and ZUNIONSTORE, or with count(DISTINCT x)"},
	{"SETBIT GETBIT BITCOUNT BITPOS BITOP BITFIELD BITFIELD_RO", "keep the offsets in a table or a sorted set, or use & and | on an integer column"},
	{"GEOADD GEOPOS GEODIST GEOHASH GEOSEARCH GEOSEARCHSTORE GEORADIUS GEORADIUSBYMEMBER GEORADIUS_RO GEORADIUSBYMEMBER_RO",
		"keep latitude and longitude in indexed columns, and search a box with BETWEEN"},
	{"XADD XRANGE XREVRANGE XLEN XTRIM XDEL XINFO XSETID", "a stream is a table with an INTEGER PRIMARY KEY: use INSERT, SELECT and DELETE"},
	{"XREAD XREADGROUP XACK XGROUP XPENDING XCLAIM XAUTOCLAIM",
		"INSERT into a table, and follow it with CREATE CHANGEFEED; to give each message to one worker, use ZCLAIM"},
	{"PUBLISH SPUBLISH SUBSCRIBE PSUBSCRIBE SSUBSCRIBE UNSUBSCRIBE PUNSUBSCRIBE SUNSUBSCRIBE PUBSUB",
		"INSERT into a table, and follow it with CREATE CHANGEFEED"},
	{"MULTI WATCH UNWATCH", "use BEGIN, after which nothing else can write until COMMIT or ROLLBACK"},
	{"EXEC", "use COMMIT, after BEGIN"},
	{"DISCARD RESET", "use ROLLBACK, after BEGIN"},
	{"EVAL EVAL_RO EVALSHA EVALSHA_RO FCALL FCALL_RO FUNCTION SCRIPT", "run the commands between BEGIN and COMMIT, where each can use the replies of those before it"},
	{"FLUSHDB FLUSHALL", "use DELETE FROM zsets"},
	{"RANDOMKEY", "use SELECT DISTINCT key FROM zsets ORDER BY random() LIMIT 1"},
	{"SORT SORT_RO", "use SELECT member FROM zsets WHERE key = 'k' ORDER BY ..."},
	{"TOUCH", "use EXISTS, since no set is ever evicted"},
	{"SAVE BGSAVE BGREWRITEAOF LASTSAVE WAITAOF", "each commit is on the disk already, and the shell's .backup writes a copy"},
	{"DUMP RESTORE MIGRATE MOVE", "use the shell's .dump zsets, .restore or .import redis://HOST zsets"},
	{"SWAPDB", "a folder holds one database, in which RENAME between BEGIN and COMMIT swaps sets"},
	{"OBJECT", "use TYPE, ZCARD or TTL, since all sets are stored alike"},
	{"TIME", "use SELECT unixepoch('subsec')"},
	{"COMMAND LOLWUT", "the shell's .help lists the commands"},
	{"QUIT SHUTDOWN", "use the shell's .exit"},
	{"CLIENT MONITOR SLOWLOG LATENCY DEBUG", "SELECT from sett_activity for the sessions, or from sett_statements for what takes the time"},
	{"MODULE", "a Go program registers its own functions"},
	{"ACL READONLY READWRITE", "the folder's permissions say who may open it, and PRAGMA query_only keeps a connection from writing"},
	{"CLUSTER ASKING FAILOVER REPLICAOF SLAVEOF ROLE SYNC PSYNC REPLCONF", "use the shell's .backup for a copy, and CREATE CHANGEFEED to follow changes"},
	{"INFO CONFIG MEMORY", "use PRAGMA for settings, and SELECT * FROM sett_indexes for sizes"},
	{"PING ECHO AUTH HELLO", "the database is in this process, and SELECT 1 shows that it answers"},
}

var adviceByName = func() map[string]string {
	byName := map[string]string{}
	for _, s := range substitutes {
		for name := range strings.FieldsSeq(s.names) {
			byName[name] = s.advice
		}
	}
	return byName
}()

// Lacking returns an error that says what to use instead, if a name in upper case is that of a Redis command that Sett lacks.
func Lacking(name string) error {
	if advice, ok := adviceByName[name]; ok {
		return fmt.Errorf("%s is a Redis command that Sett lacks: %s", name, advice)
	}
	return nil
}
