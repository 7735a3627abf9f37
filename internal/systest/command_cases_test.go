package systest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// underBothPlanners runs a test on a new database with the optimizer, and on one without.
func underBothPlanners(t *testing.T, name string, test func(*testing.T, runner)) {
	for _, optimizer := range []string{"on", "off"} {
		t.Run(name+"/optimizer="+optimizer, func(t *testing.T) { test(t, openDB(t, ":memory:?optimizer="+optimizer)) })
	}
}

// respValues gives rows as Redis's protocol has them, where a score is text.
func respValues(rows [][]any) []any {
	values := slices.Concat(rows...)
	for i, v := range values {
		if score, ok := v.(float64); ok && math.IsInf(score, 0) {
			values[i] = strings.TrimPrefix(strings.ToLower(fmt.Sprint(score)), "+")
		} else if ok {
			values[i] = strconv.FormatFloat(score, 'f', -1, 64)
		}
	}
	return values
}

// jsonValues flattens a reply, whose numbers are integers.
func jsonValues(reply any) (values []any) {
	switch r := reply.(type) {
	case float64:
		return []any{int64(r)}
	case []any:
		for _, item := range r {
			values = append(values, jsonValues(item)...)
		}
		return values
	}
	return []any{reply}
}

func documentedShape(command string, reply any) (values []any) {
	switch strings.ToUpper(strings.Fields(command)[0]) {
	case "ZSCAN": // no cursor
		return jsonValues(reply)[1:]
	case "ZMPOP", "BZMPOP": // the key in each row
		for _, popped := range reply.([]any)[1].([]any) {
			values = append(values, jsonValues([]any{reply.([]any)[0], popped})...)
		}
		return values
	}
	return jsonValues(reply)
}

func TestCommandsPassTheRedisCompatibilityCases(t *testing.T) {
	data, err := os.ReadFile(repository + "/../shared/data/redis-sorted-sets.json")
	if errors.Is(err, fs.ErrNotExist) {
		t.Skipf("the cases are absent: %v", err)
	}
	var cases []struct {
		Name    string
		Command []string
		Result  []any
	}
	if err := errors.Join(err, json.Unmarshal(data, &cases)); err != nil || len(cases) == 0 {
		t.Fatalf("read %d cases: %v", len(cases), err)
	}
	for _, c := range cases {
		underBothPlanners(t, c.Name, func(t *testing.T, db runner) {
			for i, command := range c.Command {
				want := documentedShape(command, c.Result[i])
				if diff := cmp.Diff(want, respValues(query(t, db, command)), cmpopts.EquateEmpty()); diff != "" {
					t.Errorf("%s (-want +got):\n%s", command, diff)
				}
			}
		})
	}
}

func fileLines(t *testing.T, path string) []string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}

// An .out file is what redis-cli printed: a value a line, and a blank line for nil, for an empty list and after an error.
func TestCommandsPrintWhatRedisDid(t *testing.T) {
	scripts, err := filepath.Glob("testdata/redis/*.redis")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("found %d scripts: %v", len(scripts), err)
	}
	for _, script := range scripts {
		underBothPlanners(t, filepath.Base(script), func(t *testing.T, db runner) {
			var got []string
			for _, command := range fileLines(t, script) {
				rows, err := tryQuery(t.Context(), db, command)
				if err != nil {
					reason, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), strings.Fields(command)[0]+": "), ": ")
					got = append(got, "ERR "+reason)
				}
				if len(rows) == 0 || rows[0][0] == nil {
					rows = [][]any{{""}}
				}
				for _, v := range respValues(rows) {
					got = append(got, fmt.Sprint(v))
				}
			}
			if diff := cmp.Diff(fileLines(t, strings.TrimSuffix(script, ".redis")+".out"), got); diff != "" {
				t.Errorf("(-Redis +Sett):\n%s", diff)
			}
		})
	}
}
