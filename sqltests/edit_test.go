package sqltests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestRewriteChangesOnlyExpectedResults(t *testing.T) {
	const pair = "query II\nSELECT 1, 2\n----\n"
	const three = "query III\nSELECT 1, 2, 10\n----\n"
	const wrongHash = "1 values hashing to 00000000000000000000000000000000\n"
	for _, test := range []struct{ name, before, after string }{
		{"value per line", "# a\n\n\n" + pair + "7\n8\n9\n\n# b\n", "# a\n\n\n" + pair + "1\n2\n\n# b\n"},
		{"row per line", pair + "7 8\n9 9\n", pair + "1 2\n"},
		{"right results keep their padding", pair + "1    2\n\n" + pair + "3 4\n", pair + "1    2\n\n" + pair + "1 2\n"},
		{"a new query follows the file's layout", pair + "1 2\n\n" + pair, pair + "1 2\n\n" + pair + "1 2\n"},
		{"no divider or last line end", "query II\nSELECT 1, 2", pair + "1\n2\n"},
		{"no rows", "query I\nSELECT 1 WHERE 0\n----\n1\n\n# a", "query I\nSELECT 1 WHERE 0\n----\n\n# a"},
		{"comments", pair + "# a\n7\n# b\n8\n# c\n", pair + "# a\n1\n2\n# b\n# c\n"},
		{"count", "statement count 7 # of 7\nCREATE TABLE t (n)\n", "statement count 0 # of 7\nCREATE TABLE t (n)\n"},
		{"hash", three + wrongHash, three + "3 values hashing to b713b0fe24a6c0b2a38c6c8f60e27498\n"},
		{
			"hash threshold",
			"hash-threshold 2\n\n" + three + "\n" + pair + wrongHash,
			"hash-threshold 2\n\n" + three + "3 values hashing to b713b0fe24a6c0b2a38c6c8f60e27498\n\n" + pair + "1\n2\n",
		},
		{"a value like a comment", "query T\nSELECT '#'\n----\n", "query T\nSELECT '#'\n----\n1 values hashing to 552dacb15f2019c8f3f74c55befa242c\n"},
		{"a value like a blank line", "query T\nSELECT ' '\n----\n", "query T\nSELECT ' '\n----\n1 values hashing to d784fa8b6d98d27699781bd9a7cf19f0\n"},
		{
			"skipped records",
			pair + "\nskipif sett\n" + pair + "7\n\nhalt\n\n" + pair + "8\n",
			pair + "1\n2\n\nskipif sett\n" + pair + "7\n\nhalt\n\n" + pair + "8\n",
		},
	} {
		for form, convert := range map[string]func(string) string{
			"clean":         func(text string) string { return text },
			"mark and CRLF": func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") },
		} {
			t.Run(test.name+"/"+form, func(t *testing.T) {
				_, path, _ := runText(t, Options{Rewrite: true}, convert(test.before))
				after, _ := os.ReadFile(path)
				if diff := cmp.Diff(convert(test.after), string(after)); diff != "" {
					t.Error(diff)
				}
				if summary, _, output := runText(t, Options{}, string(after)); summary.Failed > 0 {
					t.Errorf("the rewritten file fails:\n%s", output)
				}
			})
		}
	}
}

func TestRewriteDoesNotExcuseErrors(t *testing.T) {
	const text = "query I\nSELECT * FROM u\n----\n1\n\nstatement ok\nDROP TABLE u\n\nstatement error\nSELECT 1\n"
	summary, path, _ := runText(t, Options{Rewrite: true}, text)
	if after, _ := os.ReadFile(path); summary != (Summary{Failed: 3}) || string(after) != text {
		t.Errorf("got %+v and:\n%s", summary, after)
	}
}

func TestRewriteKeepsLinkAndPermissions(t *testing.T) {
	dir := t.TempDir()
	target, link := writeFile(t, filepath.Join(dir, "a.slt"), "query I\nSELECT 1\n"), filepath.Join(dir, "link.slt")
	if err := os.Symlink(target, link); err != nil {
		t.Skip(err)
	}
	before, _ := os.Stat(target)
	if _, err := Run(t.Context(), Options{Rewrite: true}, link); err != nil {
		t.Fatal(err)
	}
	text, _ := os.ReadFile(target)
	if after, _ := os.Stat(target); after.Mode() != before.Mode() || string(text) != "query I\nSELECT 1\n----\n1\n" {
		t.Errorf("mode %v became %v, with:\n%s", before.Mode(), after.Mode(), text)
	}
}
