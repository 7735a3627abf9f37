package repl

import (
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/settdb/sett"
)

func TestStatsShowsEveryCounter(t *testing.T) {
	got := pipe(t, "CREATE TABLE t (x);\nBEGIN READ ONLY;\n.stats")
	var want strings.Builder
	for _, field := range reflect.VisibleFields(reflect.TypeFor[sett.Stats]()) {
		figure := `[\d.e-]+`
		if field.Name == "Commits" || field.Name == "Snapshots" {
			figure = `[1-9]`
		}
		if kind := field.Type.Kind(); kind == reflect.Struct || kind == reflect.String { // a time or an error of the archive, and there is none
			figure = ""
		}
		name := regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(field.Name, "_$0")
		want.WriteString(strings.ToLower(name) + `\|` + figure + `\n`)
	}
	if !regexp.MustCompile("^" + want.String() + "$").MatchString(got.Stdout) {
		t.Errorf("got %+v, want a line for each field of Stats", got)
	}
}

func TestFeedsAndSetsAreShownWhenAskedByName(t *testing.T) {
	const schema = "CREATE TABLE t (id INTEGER PRIMARY KEY); CREATE CHANGEFEED t_feed ON t;\n"
	const index = "CREATE INDEX zsets_by_score ON zsets (key, score) RANKED;\n"
	for command, want := range map[string]string{
		".tables": "t\n", ".tables %": "t\n", ".tables t_feed": "t_feed\n", `.tables T\_FEED`: "t_feed\n", ".tables ZSETS": "zsets\n",
		".schema t_feed": "CREATE CHANGEFEED t_feed ON t;\n", ".schema z%": "", ".schema zsets_by_score": index,
		".schema zsets": "CREATE TABLE zsets (key TEXT, member TEXT, score REAL NOT NULL, PRIMARY KEY (key, member)) STRICT;\n" + index,
		".s t_feed":     "CREATE CHANGEFEED t_feed ON t;\n",
	} {
		if got := pipe(t, schema+command); got.Stdout != want {
			t.Errorf("%s gave %+v, want %q", command, got, want)
		}
	}
}
