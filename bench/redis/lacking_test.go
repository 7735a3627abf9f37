package redis_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/redis"
	"github.com/settdb/sett/parser"
)

func TestEveryCommandOfRedisIsThereOrHasASubstitute(t *testing.T) {
	names, err := startRedis(t).CommandList(t.Context(), nil).Result()
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	statements := append(parser.Commands(), "SELECT", "WAIT") // those two start SQL
	for _, name := range names {
		// The shell goes by the first word, as of client|list or restore-asking.
		word := strings.ToUpper(strings.FieldsFunc(name, func(r rune) bool { return r == '|' || r == '-' })[0])
		if isThere, advice := slices.Contains(statements, word), redis.Lacking(word); isThere == (advice != nil) {
			t.Errorf("%s is a statement: %t; its advice: %v", word, isThere, advice)
		}
	}
}
