package parser_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/sqlerr"
	"github.com/settdb/sett/parser"
)

// FuzzCommand takes any bytes as the rest of a command's line, and as one word of it.
func FuzzCommand(f *testing.F) {
	for _, line := range []string{
		"", "k 1 a", `(5 [a -inf -- it's /* ?x $y :z;`, `"a\x00\n\"\x4" 'b''c' "" ''`, "? ?3 $2 ?0 $250001",
		`"a"b`, `"open\`, "';\n' a\r\nZCARD k", "\xff\u00a0\ufeff",
	} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		word := &parser.Command{Name: "ZREM", Args: []parser.Word{{Text: line}, {Text: "next"}}}
		checkReadsBack(t, word)
		want := []parser.Piece{{Text: word.String(), Line: 1, Column: 1, Command: true, Terminated: true}}
		if diff := cmp.Diff(want, slices.Collect(parser.Split(word.String()))); diff != "" {
			t.Errorf("a quoted word ends its command:\n%s", diff)
		}

		text := "ZREM " + line
		checkFeedingAgrees(t, text)
		parsed, err := parser.Parse(text)
		if err == nil {
			checkReadsBack(t, parsed.Statement.(*parser.Command))
		} else if _, ok := errors.AsType[*sqlerr.SyntaxError](err); !ok {
			t.Fatalf("unexpected kind of error: %v", err)
		}
	})
}
