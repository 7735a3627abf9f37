package systest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/ownertest"
	"github.com/settdb/sett/parser"
)

const twoSets = "ZADD a 1 x 2 y 3 z; ZADD b 5 y 6 z; EXPIREAT b 4102444800"

// commandSamples run on twoSets. The counts are those of Redis's replies, or else the members changed.
var commandSamples = []struct {
	command, columns string
	writes           bool
	affected         int64
}{
	{"ZADD a 9 x 4 w", "count", true, 1},
	{"ZADD a CH 9 x 4 w", "count", true, 2},
	{"ZADD a INCR 9 x", "score", true, 1},
	{"ZINCRBY a 1 x", "score", true, 1},
	{"ZREM a x y w", "count", true, 2},
	{"ZSCORE a x", "score", false, 0},
	{"ZMSCORE a x w", "score", false, 0},
	{"ZRANK a z WITHSCORE", "rank score", false, 0},
	{"ZREVRANK a x", "rank", false, 0},
	{"ZRANDMEMBER a 2 WITHSCORES", "member score", false, 0},
	{"ZSCAN a 0", "member score", false, 0},
	{"ZCARD a", "count", false, 3},
	{"ZCOUNT a (1 3", "count", false, 2},
	{"ZLEXCOUNT a [y +", "count", false, 2},
	{"ZRANGE a 0 -1 WITHSCORES", "member score", false, 0},
	{"ZREVRANGE a 0 -1", "member", false, 0},
	{"ZRANGEBYSCORE a 1 2", "member", false, 0},
	{"ZREVRANGEBYSCORE a 2 1", "member", false, 0},
	{"ZRANGEBYLEX a - +", "member", false, 0},
	{"ZREVRANGEBYLEX a + -", "member", false, 0},
	{"ZRANGESTORE b a 0 0", "count", true, 1},
	{"ZREMRANGEBYRANK a 0 1", "count", true, 2},
	{"ZREMRANGEBYSCORE a 3 3", "count", true, 1},
	{"ZREMRANGEBYLEX a - +", "count", true, 3},
	{"ZPOPMIN a 2", "member score", true, 2},
	{"ZPOPMAX a", "member score", true, 1},
	{"ZMPOP 2 none b MAX COUNT 5", "key member score", true, 2},
	{"BZPOPMIN none a 0", "key member score", true, 1},
	{"BZPOPMAX a 0", "key member score", true, 1},
	{"BZMPOP 0 1 a MIN COUNT 2", "key member score", true, 2},
	{"ZCLAIM a 2 10 COUNT 5", "member score", true, 2},
	{"ZUNION 2 a b WITHSCORES", "member score", false, 0},
	{"ZINTER 2 a b", "member", false, 0},
	{"ZDIFF 2 a b WITHSCORES", "member score", false, 0},
	{"ZUNIONSTORE b 2 a b", "count", true, 3},
	{"ZINTERSTORE a 2 a b", "count", true, 2},
	{"ZDIFFSTORE b 2 a b", "count", true, 1},
	{"ZINTERCARD 2 a b", "count", false, 2},
	{"DEL a none a", "count", true, 1},
	{"UNLINK a b", "count", true, 2},
	{"EXISTS a none a", "count", false, 2},
	{"TYPE a", "type", false, 0},
	{"RENAME a b", "status", true, 3},
	{"RENAMENX a c", "count", true, 1},
	{"COPY a b REPLACE", "count", true, 1},
	{"KEYS *", "key", false, 0},
	{"SCAN 0 MATCH a", "key", false, 0},
	{"DBSIZE", "count", false, 2},
	{"EXPIRE a 0", "count", true, 1},
	{"PEXPIRE a -1 NX", "count", true, 1},
	{"EXPIREAT a 1 LT", "count", true, 1},
	{"PEXPIREAT a 0", "count", true, 1},
	{"TTL a", "ttl", false, 0},
	{"PTTL a", "ttl", false, 0},
	{"EXPIRETIME a", "time", false, 0},
	{"PEXPIRETIME a", "time", false, 0},
	{"PERSIST b", "count", true, 1},
}

func columnNames(t *testing.T, r runner, statement string) string {
	t.Helper()
	rows, err := r.Query(t.Context(), statement)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	defer rows.Close()
	var names []string
	for _, column := range rows.Columns() {
		names = append(names, column.Name)
	}
	return strings.Join(names, " ")
}

func TestEveryCommandExplainsCountsAndRollsBack(t *testing.T) {
	conn := openConn(t, openDB(t, ":memory:"))
	// None of these is to be taken for what a command's SQL names.
	exec(t, conn, twoSets+"; CREATE TEMP TABLE zsets (key, member, score); CREATE TABLE sets (name); CREATE VIEW pairs AS SELECT 1")
	everything := func() [][]any {
		return slices.Concat(query(t, conn, "SELECT * FROM main.zsets"), query(t, conn, "EXPIRETIME b"))
	}
	before := everything()
	untried := parser.Commands()
	for _, sample := range commandSamples {
		name := strings.Fields(sample.command)[0]
		untried = slices.DeleteFunc(untried, func(other string) bool { return other == name })
		if plan := explain(t, conn, sample.command); !strings.HasPrefix(plan, name) || strings.Contains(plan, "Full scan") {
			t.Errorf("%s has the plan\n%s", sample.command, plan)
		}
		exec(t, conn, "BEGIN")
		if got := exec(t, conn, sample.command).RowsAffected; got != sample.affected {
			t.Errorf("%s affected %d rows, want %d", sample.command, got, sample.affected)
		}
		if changed := !cmp.Equal(before, everything()); changed != sample.writes {
			t.Errorf("%s: changed the sets = %t", sample.command, changed)
		}
		exec(t, conn, "ROLLBACK; BEGIN")
		if got := columnNames(t, conn, sample.command); got != sample.columns {
			t.Errorf("%s has the columns %q, want %q", sample.command, got, sample.columns)
		}
		exec(t, conn, "ROLLBACK")
		if diff := cmp.Diff(before, everything()); diff != "" {
			t.Errorf("%s was not rolled back:\n%s", sample.command, diff)
		}
	}
	if len(untried) > 0 {
		t.Errorf("no sample for %v", untried)
	}
}

func TestOnlyCommandsThatWriteTakeTheTurn(t *testing.T) {
	ownertest.InProcessOnly(t, "its idle transaction would be rolled back")
	db := openDB(t, ":memory:?busy_timeout=1ms")
	exec(t, db, twoSets)
	exec(t, openConn(t, db), "BEGIN")
	for _, sample := range commandSamples {
		_, err := db.Exec(t.Context(), sample.command)
		if sample.writes && !errors.Is(err, sett.ErrBusy) || !sample.writes && err != nil {
			t.Errorf("%s behind an open transaction: %v", sample.command, err)
		}
	}
}

func TestCommandParametersAreTextWhateverTheirType(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "ZADD ? ? ? ? ? ? ? 4 ?", 7, "1", []byte("\xff\x00"), 2, 10, 3.0, 1.5, "NX")
	wantRows(t, db, "SELECT * FROM zsets ORDER BY score",
		[]any{"7", "\xff\x00", 1.0}, []any{"7", "10", 2.0}, []any{"7", "1.5", 3.0}, []any{"7", "NX", 4.0})
	got := query(t, db, "ZRANGE $2 $1 +inf BYSCORE LIMIT $3 $3", "(1", []byte("7"), 1.0)
	if diff := cmp.Diff([][]any{{"1.5"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestScoresKeepEveryBit(t *testing.T) {
	db := openDB(t, ":memory:")
	for _, score := range []float64{0, 5e-324, math.MaxFloat64, math.Inf(-1), 0.30000000000000004, 1 << 63, -1 << 53} {
		for _, argument := range []any{score, fmt.Sprint(score), fmt.Sprintf("%x", score)} {
			exec(t, db, "ZREM k m; ZADD k ? m", argument)
			for _, read := range []string{"ZSCORE k m", "ZRANGE k 0 0 WITHSCORES", "ZUNION 1 k WITHSCORES", "ZPOPMIN k"} {
				row := query(t, db, read)[0]
				if got := row[len(row)-1].(float64); math.Float64bits(got) != math.Float64bits(score) {
					t.Errorf("%s gives %v for the score %#v", read, got, argument)
				}
			}
		}
	}
}

// So it is in a small set of Redis, and in any REAL column of SQLite.
func TestNegativeZeroIsStoredAsZero(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "ZADD k -0 a ? b", math.Copysign(0, -1))
	got := respValues(query(t, db, "ZRANGE k 0 -0 BYSCORE WITHSCORES"))
	if diff := cmp.Diff([]any{"a", "0", "b", "0"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestRefusedCommandsSayWhyAndChangeNothing(t *testing.T) {
	conn := openConn(t, openDB(t, ":memory:"))
	exec(t, conn, "BEGIN; ZADD a inf x")
	for _, c := range []struct {
		command string
		arg     any
		want    string
	}{
		{"ZADD a 1 y ? z", math.NaN(), "parameter ?1 is NULL or NaN"},
		{"ZADD a 1 y 2 ?", nil, "parameter ?1 is NULL"},
		{"ZADD a XX ? y", "1e999", `value is not a valid float: "1e999"`},
		{"ZADD a ? 1 y", "NX", "syntax error"},
		{"ZADD a 1 y 2 ?", strings.Repeat("m", 1<<17), "key too long"},
		{"ZADD a GT INCR ? x", math.Inf(-1), "not a number (NaN)"},
		{"ZRANGE a 0 -1 ?", "REV", "never an option"},
		{"ZRANGE none ? 1", 0.5, "not an integer"},
		{"ZRANGEBYLEX none ? +", "a", "not valid string range item"},
		{"ZUNIONSTORE a ? b c", 3, "numkeys must be 2"},
		{"ZUNIONSTORE a 1 none WEIGHTS ?", "heavy", "weight value is not a float"},
		{"ZUNION 9223372036854775807 ?", "a", "too few arguments"},
		{"ZSCAN a ?", 5, "invalid cursor"},
		{"ZCLAIM a inf 1 COUNT ?", 0, "count should be greater than 0"},
		{"BZPOPMIN a ?", -1, "timeout is negative"},
		{"ZSCORE ?", "a", "wrong number of arguments for ZSCORE: it takes key member"},
		{"SELECT zincr(1, ?)", 1, "no such function"},
		{"SELECT arg.key, ?", 1, "no such column"},
	} {
		_, err := conn.Exec(t.Context(), c.command, c.arg)
		wantError(t, err, c.want)
		wantRows(t, conn, "SELECT * FROM zsets", []any{"a", "x", math.Inf(1)})
	}
}

func TestAMemberTooLongToStoreIsMerelyAbsent(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, twoSets)
	long := strings.Repeat("y", 1<<17)
	wantRows(t, db, "ZSCORE a "+long, []any{nil})
	wantRows(t, db, "ZREM a "+long, []any{0})
	wantRows(t, db, "ZCARD "+long, []any{0})
	wantRows(t, db, "ZRANGEBYLEX a ["+long+" +", []any{"z"})
}

func TestRandomMembersComeFromTheWholeSet(t *testing.T) {
	db := openDB(t, ":memory:")
	exec(t, db, "ZADD k 1 a 2 b 3 c 4 d")
	for _, command := range []string{"ZRANDMEMBER k", "ZRANDMEMBER k 2", "ZRANDMEMBER k 3", "ZRANDMEMBER k -2"} {
		first := map[any]bool{}
		for range 200 { // enough that a member is missed once in 10^24 runs
			first[query(t, db, command)[0][0]] = true
		}
		if len(first) != 4 {
			t.Errorf("%s only ever began with %v", command, first)
		}
	}
}

// fillSet adds the members m000000, m000001 and so on, each with a score that is an expression of its number n.
func fillSet(t *testing.T, r runner, key string, size int, score string) {
	t.Helper()
	exec(t, r, `WITH RECURSIVE numbers(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM numbers LIMIT ?)
		INSERT INTO zsets SELECT ?, printf('m%06d', n), `+score+` FROM numbers`, size, key)
}

func TestCommandsReadFewKeysOfALargeSet(t *testing.T) {
	size := effort.Pick(10_000, 50_000, 200_000)
	db := openDB(t, ":memory:")
	exec(t, db, "ZADD small 1 m000007 2 m000008; ANALYZE")
	fillSet(t, db, "k", size, "n / 3")
	fillSet(t, db, "lex", 10_000, "0")
	middle := fmt.Sprintf("m%06d", size/2)
	for _, command := range []string{
		"ZCARD k", "ZCOUNT k (10 +inf", "ZLEXCOUNT lex (m000010 +", "ZRANK k " + middle, "ZREVRANK k " + middle, "ZMSCORE k a " + middle,
		"ZRANGE k 5000 5009", "ZREVRANGE k -3000 -2991", "ZRANGE k 10 inf BYSCORE LIMIT 5000 10",
		"ZREVRANGEBYSCORE k inf 10 LIMIT 5000 10", "ZRANGEBYLEX k [" + middle + " + LIMIT 0 10", "ZRANDMEMBER k 2", "ZRANDMEMBER k -2",
		"ZRANGEBYLEX lex - + LIMIT 5000 10", "ZRANGE lex [m009000 - BYLEX REV LIMIT 5000 10",
		"ZINTER 2 k small", "ZDIFF 2 small k", "ZUNION 3 small small none", "ZINTERCARD 2 k lex LIMIT 5", "ZRANGESTORE page k 5000 5009",
		"ZADD k XX 7 " + middle, "ZREM k a " + middle, "ZREMRANGEBYRANK k 5000 5001", "ZREMRANGEBYSCORE k 2000 2001",
		"ZPOPMIN k", "ZPOPMAX k 3", "ZMPOP 2 none k MIN", "BZPOPMAX k 0", "ZCLAIM k inf 1e9 COUNT 2",
	} {
		exec(t, db, "ZCOUNT k 0 inf") // builds the counts
		if keys := keysRead(t, db, command); keys > 600 {
			t.Errorf("%s read %d keys:\n%s", command, keys, explain(t, db, command))
		}
	}
}

func TestUnionsLargerThanTheMemoryLimitSpill(t *testing.T) {
	const size = 8000
	db := openDB(t, ":memory:?memory=256KB")
	fillSet(t, db, "a", size, "1e16")
	fillSet(t, db, "b", size+1, "-1e16")
	fillSet(t, db, "c", size+2, "n")
	// Only a sum from the smallest set to the largest leaves each n exact.
	var want [][]any
	for n := range size {
		want = append(want, []any{fmt.Sprintf("m%06d", n), float64(n)})
	}
	wantRows(t, db, "ZINTER 3 c b a WITHSCORES", want...)
	want = slices.Concat([][]any{{"m008000", -1e16 + size}}, want, [][]any{{"m008001", size + 1.0}})
	wantRows(t, db, "ZUNION 3 c b a WITHSCORES", want...)
	wantRows(t, db, "ZUNIONSTORE a 3 c b a", []any{size + 2})
	wantRows(t, db, "ZRANGE a 0 -1 WITHSCORES", want...)
}
