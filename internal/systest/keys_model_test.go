package systest

import (
	"bytes"
	stdcmp "cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/parser"
)

// A modelSet is a sorted set with its deadline in Unix milliseconds, or zero.
type modelSet struct {
	scores   map[string]float64
	deadline int64
}

// A keysTrial changes sets at random, by commands, SQL and the passing of time, and holds every way to read them against maps.
type keysTrial struct {
	*testing.T
	*rand.Rand
	dir   string
	clock *clock.Manual
	db    *sett.DB
	conn  *sett.Conn
	sets  map[string]*modelSet
}

var trialKeys = []string{"", "a", "a\x00", "a\x01", "ab", "b", "\xff"}

// mirrorOfSets is kept by triggers, which fail if they hear of a new member before the going of the old one.
const mirrorOfSets = `CREATE TABLE mirror (key, member, score, PRIMARY KEY (key, member));
	CREATE TRIGGER added AFTER INSERT ON zsets BEGIN INSERT INTO mirror VALUES (new.key, new.member, new.score); END;
	CREATE TRIGGER moved AFTER UPDATE ON zsets BEGIN
		UPDATE mirror SET key = new.key, score = new.score WHERE key = old.key AND member = old.member; END;
	CREATE TRIGGER removed AFTER DELETE ON zsets BEGIN DELETE FROM mirror WHERE key = old.key AND member = old.member; END`

func TestSetsEndAsTheirModelsDo(t *testing.T) {
	for seed := range effort.Pick(2, 2, 12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			k := &keysTrial{T: t, Rand: rand.New(rand.NewPCG(uint64(seed), 0)), dir: t.TempDir(), clock: heldClock(), sets: map[string]*modelSet{}}
			k.open()
			defer func() { k.close() }()
			watched := seed%2 == 1
			if watched {
				exec(t, k.db, mirrorOfSets)
			}
			for step := 0; step < effort.Pick(50, 90, 600) && !t.Failed(); step++ {
				k.step()
			}
			k.clock.Hold(false)
			awaitSweptSets(t, k.db)
			if k.check(); watched {
				wantRows(t, k.db, "SELECT * FROM mirror ORDER BY 1, 2", k.rows(byMember)...)
			}
			wantRows(t, k.db, "PRAGMA integrity_check", []any{"ok"})
			exec(t, k.db, "DELETE FROM zsets")
			awaitNoKeysOfSets(t, k.db)
		})
	}
}

func (k *keysTrial) open() {
	k.db = must(sett.Open(k.dir+"?sync=off", withClock(k.clock)))
	k.conn = k.db.Conn()
}

func (k *keysTrial) close() {
	k.conn.Close()
	succeed(k.T, k.db.Close())
}

func (k *keysTrial) key() string { return trialKeys[k.IntN(len(trialKeys))] }

func (k *keysTrial) step() {
	switch k.IntN(40) {
	case 0:
		k.close()
		k.open()
	case 1:
		var backup bytes.Buffer
		succeed(k.T, k.db.Backup(k.Context(), &backup))
		k.close()
		k.dir = k.TempDir()
		succeed(k.T, sett.Restore(k.Context(), k.dir, &backup))
		k.open()
	case 2, 3:
		k.clock.Hold(k.IntN(3) > 0)
	case 4, 5, 6, 7, 8, 9:
		k.clock.Advance(time.Duration(k.IntN(3)) * time.Second)
	case 10, 11, 12:
		before := map[string]*modelSet{}
		for key, set := range k.sets {
			before[key] = &modelSet{maps.Clone(set.scores), set.deadline}
		}
		exec(k.T, k.conn, "BEGIN")
		for range 4 {
			k.write()
		}
		k.check()
		exec(k.T, k.conn, "ROLLBACK")
		k.sets = before
	case 13:
		exec(k.T, k.conn, "ANALYZE; PRAGMA optimizer = "+[]string{"on", "off"}[k.IntN(2)])
	default:
		k.write()
	}
	k.check()
}

// settle drops the sets that have ended.
func (k *keysTrial) settle() {
	now := k.clock.Now().UnixMilli()
	maps.DeleteFunc(k.sets, func(_ string, s *modelSet) bool { return len(s.scores) == 0 || s.deadline != 0 && s.deadline <= now })
}

func (k *keysTrial) write() {
	defer k.settle()
	key, other := k.key(), k.key()
	set, exists := k.sets[key]
	if !exists {
		set = &modelSet{scores: map[string]float64{}}
	}
	switch choice := k.IntN(14); {
	case choice < 3:
		first, size := k.IntN(100), []int{1, 20, 270}[choice]
		exec(k.T, k.conn, `WITH RECURSIVE numbers(n) AS (VALUES (?) UNION ALL SELECT n + 1 FROM numbers LIMIT ?)
			INSERT INTO zsets SELECT ?, 'm' || n, n % 17 FROM numbers WHERE true ON CONFLICT DO UPDATE SET score = excluded.score`, first, size, key)
		for n := first; n < first+size; n++ {
			set.scores[fmt.Sprint("m", n)] = float64(n % 17)
		}
		k.sets[key] = set
	case choice < 5:
		exec(k.T, k.conn, "ZINCRBY ? 1 m50", key)
		set.scores["m50"]++
		k.sets[key] = set
	case choice < 8:
		seconds := k.IntN(4)
		exec(k.T, k.conn, "EXPIRE ? ?", key, seconds)
		set.deadline = k.clock.Now().UnixMilli() + 1000*int64(seconds)
	case choice == 8:
		exec(k.T, k.conn, "DEL ? ?", key, other)
		delete(k.sets, key)
		delete(k.sets, other)
	case choice == 9 && exists:
		exec(k.T, k.conn, "RENAME ? ?", key, other)
		delete(k.sets, key)
		k.sets[other] = set
	case choice == 10 && exists && key != other:
		exec(k.T, k.conn, "COPY ? ? REPLACE", key, other)
		k.sets[other] = &modelSet{maps.Clone(set.scores), set.deadline}
	case choice == 11:
		exec(k.T, k.conn, "ZUNIONSTORE ? 1 ?", other, key)
		k.sets[other] = &modelSet{scores: maps.Clone(set.scores)}
	case choice == 12:
		most := float64(k.IntN(25))
		exec(k.T, k.conn, "DELETE FROM zsets WHERE key = ? AND score <= ?", key, most)
		maps.DeleteFunc(set.scores, func(_ string, score float64) bool { return score <= most })
	default:
		exec(k.T, k.conn, "PERSIST ?", key)
		set.deadline = 0
	}
}

func byMember(a, b []any) int { return strings.Compare(a[1].(string), b[1].(string)) }
func byScore(a, b []any) int {
	return stdcmp.Or(stdcmp.Compare(a[2].(float64), b[2].(float64)), byMember(a, b))
}

// rows returns zsets by key, and within each set in an order.
func (k *keysTrial) rows(order func(a, b []any) int) (all [][]any) {
	for _, key := range slices.Sorted(maps.Keys(k.sets)) {
		first := len(all)
		for member, score := range k.sets[key].scores {
			all = append(all, []any{key, member, score})
		}
		slices.SortFunc(all[first:], order)
	}
	return all
}

func (k *keysTrial) check() {
	k.Helper()
	k.settle()
	want := func(statement string, rows ...[]any) {
		k.Helper()
		wantRows(k.T, k.conn, statement, append([][]any(nil), rows...)...)
	}
	var keys [][]any
	for _, key := range slices.Sorted(maps.Keys(k.sets)) {
		keys = append(keys, []any{key})
	}
	want("KEYS *", keys...)
	want("SELECT DISTINCT key FROM zsets ORDER BY key", keys...)
	want("SELECT * FROM zsets NOT INDEXED ORDER BY key, member", k.rows(byMember)...)

	low, high := k.key(), k.key()
	bounded := fmt.Sprintf("FROM zsets INDEXED BY zsets_by_score WHERE (key, score) > (CAST(x'%x' AS TEXT), 3) AND key <= CAST(x'%x' AS TEXT)", low, high)
	all := k.rows(byScore)
	for from, rows := range map[string][][]any{
		"FROM zsets INDEXED BY zsets_by_score": all,
		bounded: slices.DeleteFunc(slices.Clone(all), func(row []any) bool {
			key := row[0].(string)
			return key < low || key == low && row[2].(float64) <= 3 || key > high
		}),
	} {
		offset := (len(rows) + 1) * int(k.clock.Now().Unix()%10) / 10
		end := min(offset+30, len(rows))
		want("SELECT count(*) "+from, []any{len(rows)})
		want(fmt.Sprintf("SELECT * %s ORDER BY key, score, member LIMIT 30 OFFSET %d", from, offset), rows[offset:end]...)
		reversed := slices.Clone(rows)
		slices.Reverse(reversed)
		want(fmt.Sprintf("SELECT * %s ORDER BY key DESC, score DESC, member DESC LIMIT 30 OFFSET %d", from, offset), reversed[offset:end]...)
	}

	key := k.key()
	word, size, deadline := parser.Word{Text: key}.String(), 0, int64(-2)
	var score, rank any
	if set := k.sets[key]; set != nil {
		size, deadline = len(set.scores), stdcmp.Or(set.deadline, -1)
		own := slices.DeleteFunc(all, func(row []any) bool { return row[0] != key })
		if at := slices.IndexFunc(own, func(row []any) bool { return row[1] == "m50" }); at >= 0 {
			score, rank = own[at][2], at
		}
	}
	want("ZCARD "+word, []any{size})
	want("PEXPIRETIME "+word, []any{deadline})
	want("ZRANK "+word+" m50 WITHSCORE", []any{rank, score})
}
