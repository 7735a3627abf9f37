package redis_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/redis/go-redis/v9"

	"github.com/settdb/sett"
	"github.com/settdb/sett/parser"
)

var seed = flag.Uint64("seed", 1, "of the random commands")

func TestRandomCommandsAgreeWithRedis(t *testing.T) {
	for _, run := range []struct {
		name, dsn string
		commands  int
	}{{"default", ":memory:", 100_000}, {"naive", ":memory:?optimizer=off", 10_000}} {
		t.Run(run.name, func(t *testing.T) {
			db, err := sett.Open(run.dsn)
			if err != nil {
				t.Fatal(err)
			}
			defer db.Close()
			if testing.Short() {
				run.commands /= 20
			}
			p := &pair{T: t, generator: &generator{Rand: rand.New(rand.NewPCG(*seed, 0))}, db: db, redis: startRedis(t)}
			p.run(run.commands)
		})
	}
}

// A pair is Sett and Redis, which are to stay in step.
type pair struct {
	*testing.T
	*generator
	db    *sett.DB
	redis *redis.Client
}

func (p *pair) run(commands int) {
	answered, refused := map[string]bool{"ZCLAIM": true}, 0 // Redis has no ZCLAIM
	for i := 0; i < commands; {
		words := p.command()
		name := strings.ToUpper(words[0])
		if p.isIncomparable(name, words) {
			continue
		}
		if rows, ok := p.compare(name, words); !ok {
			refused++
		} else if len(rows) > 0 {
			answered[name] = true
		}
		if name == "EXPIRE" || name == "PEXPIRE" {
			p.alignExpiry(words[1:])
		}
		if i%400 == 0 {
			p.enlarge(p.word("key"))
		}
		if i++; i%10 == 0 {
			p.compare("PEXPIRETIME", []string{"PEXPIRETIME", p.word("anykey")})
			p.compare("ZRANGE", []string{"ZRANGE", p.word("anykey"), "0", "-1", "WITHSCORES"})
		}
	}
	for _, name := range parser.Commands() {
		if !answered[name] && !testing.Short() {
			p.Errorf("%s never gave a row", name)
		}
	}
	if rows, err := p.query("PRAGMA integrity_check"); err != nil || rows[0][0] != "ok" {
		p.Errorf("integrity check: %v, %v", rows, err)
	}
	p.Logf("%d commands, of which both refused %d", commands, refused)
}

// enlarge makes a set so large that Sett deletes it whole, and does that at once or leaves it to chance.
func (p *pair) enlarge(key string) {
	words := []string{"ZADD", key}
	for i := range 300 {
		words = append(words, strconv.Itoa(i%7), fmt.Sprint("many", i))
	}
	p.compare("ZADD", words)
	if !p.oneIn(4) {
		p.compare("DEL", []string{"DEL", key})
	}
}

// slack is how far apart, in milliseconds, the two may have read the clock.
const slack = 30_000

// alignExpiry follows a command whose time counts from now. It checks the deadlines, and makes them the very same.
func (p *pair) alignExpiry(args []string) {
	if len(args) == 0 {
		return
	}
	reply, _ := p.do("PEXPIRETIME", args[0])
	rows, err := p.query("PEXPIRETIME ?", args[0])
	if want := reply.(int64); err != nil || !isNear(rows[0][0].(int64), want, slack) {
		p.Fatalf("after %q, Sett's deadline is %v (%v), and Redis's %d", args, rows, err, want)
	} else if want > 0 {
		p.compare("PEXPIREAT", []string{"PEXPIREAT", args[0], strconv.FormatInt(want, 10)})
	}
}

// isNear compares times, or the replies that stand for none.
func isNear(got, want, within int64) bool {
	return got == want || min(got, want) >= 0 && max(got, want)-min(got, want) <= within
}

// isIncomparable picks out the commands that could wait long or let a set expire between the two, and those that are
// known to differ: Sett has only cursor 0 and database 0, and checks the options of ZSCAN for an absent set too.
func (p *pair) isIncomparable(name string, words []string) bool {
	switch {
	case name == "SCAN":
		return len(words) > 1 && words[1] != "0"
	case len(words) < 3:
		return false
	case name == "EXPIRE" || name == "PEXPIRE":
		return words[2] == "1"
	case name == "COPY":
		return slices.Contains(words[3:], "1")
	case name == "ZSCAN":
		return words[2] != "0" || len(words) > 3 && p.redis.Exists(p.Context(), words[1]).Val() == 0
	case name == "BZMPOP":
		return !slices.Contains(timeouts, words[1])
	default:
		return name[0] == 'B' && !slices.Contains(timeouts, words[len(words)-1])
	}
}

// compare sends a command to both, and returns Sett's rows unless they refuse it.
func (p *pair) compare(name string, words []string) (rows [][]any, ok bool) {
	text, args := p.spell(words)
	want, refusal := p.askRedis(name, words)
	rows, err := p.query(text, args...)
	switch {
	case (err == nil) != (refusal == nil):
		p.Fatalf("%s %#v\nSett: %v, %v\nRedis: %v, %v", text, args, rows, err, want, refusal)
	case err != nil:
		if strings.Contains(err.Error(), "internal error") {
			p.Fatalf("%s %#v: %v", text, args, err)
		}
		return nil, false
	case name == "ZRANDMEMBER":
		p.checkDrawn(words, rows, len(want))
		return rows, true
	case name == "TTL" && isNear(rows[0][0].(int64), want[0].(int64), slack/1000), name == "PTTL" && isNear(rows[0][0].(int64), want[0].(int64), slack):
		return rows, true
	case name == "KEYS":
		slices.SortFunc(want, func(a, b any) int { return strings.Compare(a.(string), b.(string)) })
	case name == "ZSCAN":
		slices.SortFunc(rows, func(a, b []any) int { return strings.Compare(a[0].(string), b[0].(string)) })
	}
	got := slices.Concat(rows...)
	if diff := cmp.Diff(withScoresAs(got, want), got, cmpopts.EquateEmpty()); diff != "" {
		p.Fatalf("%s %#v (-Redis +Sett):\n%s", text, args, diff)
	}
	return rows, true
}

// withScoresAs parses Redis's text where Sett has a score. The two zeros
// then count as equal, since one of Redis's encodings drops the sign.
func withScoresAs(model, reply []any) []any {
	for i := range min(len(model), len(reply)) {
		text, isText := reply[i].(string)
		if _, isScore := model[i].(float64); isScore && isText {
			if score, err := strconv.ParseFloat(text, 64); err == nil {
				reply[i] = score
			}
		}
	}
	return reply
}

// checkDrawn holds a random reply to the length of Redis's, and to the members of its set.
func (p *pair) checkDrawn(words []string, rows [][]any, values int) {
	if got := len(slices.Concat(rows...)); got != values {
		p.Fatalf("%q: %d values, but Redis gives %d", words, got, values)
	}
	seen := map[any]bool{}
	for _, row := range rows {
		member, isMember := row[0].(string)
		score, err := p.redis.ZScore(p.Context(), words[1], member).Result()
		if !isMember && p.redis.Exists(p.Context(), words[1]).Val() == 0 {
			continue
		}
		if err != nil || !isMember || len(row) > 1 && row[1] != score || seen[member] && words[2][0] != '-' {
			p.Fatalf("%q: %v is no fit row of %v", words, row, rows)
		}
		seen[member] = true
	}
}

// spell writes a command for Sett. In half of them, most words that could not be options are parameters.
func (p *pair) spell(words []string) (text string, args []any) {
	text, parameters := words[0], p.oneIn(2)
	for i, word := range words[1:] {
		// Where the words do not match a numkeys, only a literal one can tell which are keys.
		mayBeNumkeys := i < 2 && slices.ContainsFunc(words[i+2:], isOption) && strings.ContainsAny(word, "0123456789") && !isIntact(words, i+1)
		if !parameters || isOption(word) || mayBeNumkeys || p.oneIn(5) {
			text += " " + parser.Word{Text: word}.String()
			continue
		}
		forms := []any{word, []byte(word)}
		if n, err := strconv.ParseInt(word, 10, 64); err == nil && strconv.FormatInt(n, 10) == word {
			forms = append(forms, n)
		} else if f, err := strconv.ParseFloat(word, 64); err == nil && strings.Contains(word, ".") && fmt.Sprint(f) == word {
			forms = append(forms, f)
		}
		text, args = text+" ?", append(args, forms[p.IntN(len(forms))])
	}
	return text, args
}

func isOption(word string) bool {
	return slices.Contains(options, strings.ToUpper(word)) || strings.EqualFold(word, "BYLEX")
}

// isIntact reports whether the number at a position is that of the words between it and the first option.
func isIntact(words []string, at int) bool {
	return words[at] == strconv.Itoa(slices.IndexFunc(words[at+1:], isOption))
}

func (p *pair) query(text string, args ...any) (all [][]any, err error) {
	rows, err := p.db.Query(p.Context(), text, args...)
	if err != nil {
		return nil, err
	}
	for row, err := range rows.All() {
		if err != nil {
			return nil, err
		}
		all = append(all, row.Values())
	}
	return all, nil
}

func (p *pair) do(words ...string) (any, error) {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
	}
	reply, err := p.redis.Do(p.Context(), args...).Result()
	var refusal redis.Error
	if errors.Is(err, redis.Nil) {
		return nil, nil
	} else if err != nil && !errors.As(err, &refusal) {
		p.Fatal(err)
	}
	return reply, err
}

// askRedis returns the values of Redis's reply, in the shape that Sett documents.
func (p *pair) askRedis(name string, words []string) (values []any, err error) {
	switch name {
	case "ZSCAN":
		return p.scan(words, 2, 2)
	case "SCAN":
		return p.scan(words, 1, 1)
	}
	reply, err := p.do(words...)
	list, isList := reply.([]any)
	switch {
	case reply == nil && (name == "ZMPOP" || name[0] == 'B'):
		return nil, err
	case !isList:
		return []any{reply}, err
	case strings.HasSuffix(name, "ZMPOP"):
		for _, popped := range list[1].([]any) {
			values = slices.Concat(values, list[:1], popped.([]any))
		}
		return values, nil
	}
	return list, nil
}

// scan follows the cursor that is one of the words to its end. It sorts the items, which have so many values each.
func (p *pair) scan(words []string, cursor, width int) (values []any, err error) {
	words = slices.Clone(words)
	found := map[string][]any{}
	for {
		reply, err := p.do(words...)
		if err != nil {
			return nil, err
		}
		for item := range slices.Chunk(reply.([]any)[1].([]any), width) {
			found[item[0].(string)] = item
		}
		if words[cursor] = reply.([]any)[0].(string); words[cursor] == "0" {
			break
		}
	}
	for _, name := range slices.Sorted(maps.Keys(found)) {
		values = append(values, found[name]...)
	}
	return values, nil
}
