package redis_test

import (
	"crypto/rand"
	"fmt"
	"io"
	"math"
	mathrand "math/rand/v2"
	"strings"
	"testing"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/porttest"
	"github.com/settdb/sett/repl"
)

func TestImportCopiesRedisExactly(t *testing.T) {
	port, password, dir := porttest.FreePort(t), rand.Text(), t.TempDir()
	p := &pair{T: t, generator: &generator{Rand: mathrand.New(mathrand.NewPCG(*seed, 0))}, redis: startRedisAt(t, port, password)}
	send := func(words ...string) {
		if _, err := p.do(words...); err != nil {
			t.Fatal(err)
		}
	}
	anyBytes := func() string {
		text := make([]byte, p.IntN(12))
		for i := range text {
			text[i] = byte(p.Uint32())
		}
		return p.word("member") + string(text)
	}
	var sets []string
	for i := range 500 {
		key, size := fmt.Sprint(anyBytes(), i), 1+p.IntN(20)
		if i == 0 {
			size = 20_000
		}
		words := []string{"ZADD", key}
		for range size {
			score := math.Float64frombits(p.Uint64())
			if math.IsNaN(score) {
				score = 0
			}
			words = append(words, p.oneOf(p.oneOf(scores...), fmt.Sprint(score)), anyBytes())
		}
		if send(words...); i%3 == 0 {
			send("PEXPIRE", key, p.farOff())
		}
		sets = append(sets, key)
	}
	send("SET", "greeting", "hello")
	send("HSET", "user:1", "name", "ann")
	send("COPY", sets[1], "elsewhere", "DB", "5")

	importInto := func(dir, database string) string {
		var notes strings.Builder
		script := fmt.Sprintf(".import redis://:%s@127.0.0.1:%s%s zsets", password, port, database)
		if err := repl.Run(t.Context(), repl.Options{Database: dir, Scripts: []string{script}, Stdout: io.Discard, Stderr: &notes}); err != nil {
			t.Fatal(err)
		}
		return notes.String()
	}
	if notes := importInto("", "/5"); !strings.HasPrefix(notes, "Imported 1 sorted set ") {
		t.Errorf("from database 5: %s", notes)
	}
	notes := importInto(dir, "")
	for _, want := range []string{"Imported 500 sorted sets", "167 sets with an expiry", `1 key of type hash: "user:1"`, `1 key of type string: "greeting"`} {
		if !strings.Contains(notes, want) {
			t.Errorf("the notes lack %q:\n%s", want, notes)
		}
	}
	var err error
	if p.db, err = sett.Open(dir); err != nil {
		t.Fatal(err)
	}
	defer p.db.Close()
	p.compare("SCAN", []string{"SCAN", "0", "TYPE", "zset"})
	for _, key := range sets {
		p.compare("ZRANGE", []string{"ZRANGE", key, "0", "-1", "WITHSCORES"})
		p.compare("PEXPIRETIME", []string{"PEXPIRETIME", key})
	}
}
