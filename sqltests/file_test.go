package sqltests

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func malformedFiles() map[string]string {
	return map[string]string{
		"\n\nstatemant ok\nSELECT 1":                    "f:3: no such kind of record: statemant (did you mean statement?)",
		"\xff\xfes\x00t\x00":                            "f:1: no such kind of record: @@s@t@",
		"statement\nSELECT 1":                           `f:1: expected "statement ok"`,
		"statement ok SELECT 1":                         `f:1: expected "statement ok"`,
		"statement count -1\nSELECT 1":                  `f:1: expected a count, not "-1"`,
		"statement error (\nSELECT 1":                   "f:1: error parsing regexp",
		"# a\nstatement ok\n\nSELECT 1":                 "f:2: the record has no SQL",
		"statement error\nSELECT x\n----\nno such":      "f:1: only a query with column types has results",
		"statement error\nSELECT 1\nquery I\nSELECT 2":  "f:1: a blank line must end this record before line 3",
		"query\nSELECT 1":                               `f:1: expected "query TYPES`,
		"query I nosort a b\nSELECT 1":                  `f:1: expected "query TYPES`,
		"query IXI\nSELECT 1":                           `f:1: column types are I, T and R, not "IXI"`,
		"query I rowsrot\nSELECT 1":                     "f:1: no such sort mode: rowsrot (did you mean rowsort?)",
		"query I\nSELECT 1\n----\n1\n\n2":               "f:6: no such kind of record: 2",
		"skipif\nstatement ok\nSELECT 1":                "f:1: skipif takes one argument",
		"connection a\nonlyif mysql\n\nstatement ok\nx": "f:2: a condition must stand directly above its record",
		"hash-threshold many":                           `f:1: expected a count, not "many"`,
		"halt now":                                      "f:1: halt takes no argument",
	}
}

func TestMalformedFileIsRefusedWithItsLine(t *testing.T) {
	for text, want := range malformedFiles() {
		if _, err := parseFile("f", text); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%q: got error %v, want %s", text, err, want)
		}
	}
}

// FuzzParseFile holds that no text panics the reader, and that new results leave
// the rest of each record as it was.
func FuzzParseFile(f *testing.F) {
	for text := range malformedFiles() {
		f.Add(text)
	}
	f.Add(threeRows + "hash-threshold 8\n\nconnection a\nonlyif sett\nquery IT rowsort l\nSELECT 1\n# a\n----\n1 a\n\nhalt")
	f.Add("\ufeffquery I\r\nSELECT 1\r\n\r\nquery error a+\r\nSELECT")

	f.Fuzz(func(t *testing.T, text string) {
		before, err := parseFile("f", text)
		if err != nil {
			return
		}
		describe := func(r record, results []string) string {
			return fmt.Sprintf("%q", []any{r.header.text, r.connection, r.sql, results})
		}
		var edits []edit
		var want, got []string
		for _, r := range before.records {
			var results []string
			if r.expect == expectRows {
				results = []string{"new", "result"}
				edits = append(edits, resultEdit(&r, results))
			}
			want = append(want, describe(r, results))
		}
		after, err := parseFile("f", before.edited(edits))
		if err != nil {
			t.Fatal(err)
		}
		for _, r := range after.records {
			got = append(got, describe(r, r.expectedLines()))
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	})
}
