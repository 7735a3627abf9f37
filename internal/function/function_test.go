package function_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/function"
	"github.com/settdb/sett/internal/function/calendar"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/internal/value/valuetest"
)

func call(env function.Env, name string, args ...value.Value) (value.Value, error) {
	f, err := function.FindScalar(name, len(args))
	if err != nil {
		return value.Null, err
	}
	return f.Call(&env, args)
}

// checker returns a function that compares a call's result with the one wanted.
func checker(t *testing.T, env function.Env) func(want value.Value, name string, args ...value.Value) {
	return func(want value.Value, name string, args ...value.Value) {
		t.Helper()
		if got, err := call(env, name, args...); err != nil || !cmp.Equal(want, got) {
			t.Errorf("%s gives %s, %v; want %s", name, got.SQL(), err, want.SQL())
		}
	}
}

func TestScalarsGiveSQLitesResults(t *testing.T) {
	for _, topic := range []string{"core", "pattern", "format", "math", "time", "json"} {
		valuetest.Check(t, filepath.Join("testdata", topic+".txt"), func(name string, args []value.Value) ([]value.Value, error) {
			v, err := call(function.Env{}, name, args...)
			return []value.Value{v}, err
		})
	}
}

func TestTablesGiveSQLitesRows(t *testing.T) {
	valuetest.Check(t, "testdata/tables.txt", func(name string, args []value.Value) ([]value.Value, error) {
		table, err := function.FindTable(name, len(args))
		if err != nil {
			return nil, err
		}
		rows, err := table.Open(args)
		var all, row []value.Value
		for more := err == nil; more; more = row != nil {
			row, err = rows.Next()
			all = append(all, row...)
		}
		return all, err
	})
}

// slide returns an aggregate's result at each row, over it and some preceding ones.
func slide(name string, preceding int, rows [][]value.Value) (results []value.Value, err error) {
	f, err := function.FindAggregate(name, len(rows[0]))
	if err != nil {
		return nil, err
	}
	state := f.New(value.Binary)
	for i := range rows {
		entering := rows[i : i+1]
		if slider, slides := state.(function.Slider); !slides {
			state, entering = f.New(value.Binary), rows[max(i-preceding, 0):i+1]
		} else if i > preceding {
			err = errors.Join(err, slider.Inverse(rows[i-preceding-1]))
		}
		for _, row := range entering {
			err = errors.Join(err, state.Step(row))
		}
		result, resultErr := state.Result()
		results, err = append(results, result), errors.Join(err, resultErr)
	}
	return results, err
}

func TestAggregatesGiveSQLitesResultsOverASlidingFrame(t *testing.T) {
	valuetest.Check(t, "testdata/aggregates.txt", func(name string, in []value.Value) ([]value.Value, error) {
		return slide(name, int(in[1].Int()), slices.Collect(slices.Chunk(in[2:], int(in[0].Int()))))
	})
}

func TestSlidingConcatenationKeepsEmptyText(t *testing.T) {
	got, err := slide("group_concat", 1, [][]value.Value{{value.Text("a")}, {value.Text("")}, {value.Text("b")}, {value.Text("c")}})
	want := []value.Value{value.Text("a"), value.Text("a,"), value.Text(",b"), value.Text("b,c")}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestMaxChoosesTheFirstGreatestRow(t *testing.T) {
	f, _ := function.FindAggregate("MAX", 1)
	state := f.New(value.NoCase).(function.Chooser)
	var got []bool
	for _, v := range []value.Value{value.Null, value.Text("a"), value.Null, value.Text("B"), value.Text("b")} {
		if err := state.Step([]value.Value{v}); err != nil {
			t.Fatal(err)
		}
		got = append(got, state.Chose())
	}
	if diff := cmp.Diff([]bool{true, true, false, true, false}, got); diff != "" {
		t.Error(diff)
	}
}

func TestLookupTellsAnUnknownNameFromAWrongCount(t *testing.T) {
	for _, c := range []struct {
		name              string
		args              int
		scalar, aggregate string
	}{
		{"ABS", 1, "found", "none"}, {"abs", 2, "error", "none"}, {"nothing", 1, "none", "none"},
		{"min", 1, "none", "found"}, {"min", 2, "found", "none"}, {"min", 0, "error", "error"},
		{"count", 0, "none", "found"}, {"count", 2, "none", "error"},
	} {
		got := []string{outcome(function.FindScalar(c.name, c.args)), outcome(function.FindAggregate(c.name, c.args))}
		if diff := cmp.Diff([]string{c.scalar, c.aggregate}, got); diff != "" {
			t.Errorf("%s with %d arguments: %s", c.name, c.args, diff)
		}
	}
}

func outcome[F any](f *F, err error) string {
	switch {
	case err != nil:
		return "error"
	case f == nil:
		return "none"
	}
	return "found"
}

func TestFunctionsReadTheirEnvironment(t *testing.T) {
	now := func() time.Time { return time.Date(2024, 2, 29, 23, 30, 0, 250e6, time.FixedZone("", -3600)) }
	check := checker(t, function.Env{Now: now, Collation: value.NoCase, LastInsertID: 1, Changes: 2, TotalChanges: 3})
	check(value.Text("2024-03-01 00:30:00"), "current_timestamp")
	check(value.Text("2024-03-01"), "date", value.Text("NOW"))
	check(value.Text("00:30:00.250"), "time", value.Text("subsec"))
	check(value.Null, "nullif", value.Text("a"), value.Text("A"))
	check(value.Text("B"), "max", value.Text("a"), value.Text("B"))
	check(value.Int(1), "last_insert_rowid")
	check(value.Int(2), "changes")
	check(value.Int(3), "total_changes")
}

func TestWithoutAClockOnlyFixedTimesWork(t *testing.T) {
	for _, args := range [][]value.Value{nil, {value.Text("now")}, {value.Text("2024-01-01"), value.Text("localtime")}} {
		if _, err := call(function.Env{}, "date", args...); !errors.Is(err, calendar.ErrNoClock) {
			t.Errorf("date(%s) gives %v", valuetest.Format(args), err)
		}
	}
}

func TestRandomBlobsDifferAndHaveTheirSize(t *testing.T) {
	a, _ := call(function.Env{}, "randomblob", value.Int(16))
	b, _ := call(function.Env{}, "randomblob", value.Int(16))
	if len(a.Text()) != 16 || a.Equal(b) {
		t.Errorf("got %s and %s", a.SQL(), b.SQL())
	}
}

func TestInputPastALimitIsRefused(t *testing.T) {
	repeat := func(s string, n int) value.Value { return value.Text(strings.Repeat(s, n)) }
	nested := func(n int) value.Value { return value.Text(strings.Repeat("[", n) + strings.Repeat("]", n)) }
	megabytes := repeat("x", 2<<20)
	checker(t, function.Env{})(nested(1000), "json", nested(1000))
	for _, c := range []struct {
		want, name string
		args       []value.Value
	}{
		{"too big", "zeroblob", []value.Value{value.Int(value.MaxSize + 1)}},
		{"too big", "randomblob", []value.Value{value.Int(value.MaxSize + 1)}},
		{"too big", "replace", []value.Value{megabytes, value.Text("x"), megabytes}},
		{"too big", "concat", slices.Repeat([]value.Value{megabytes}, 500)},
		{"too big", "format", []value.Value{value.Text("%2000000000s")}},
		{"too big", "format", []value.Value{value.Text("%.2000000000c")}},
		{"too big", "format", []value.Value{value.Text("%,.900000000d")}},
		{"too big", "format", []value.Value{value.Text("%02000000000f")}},
		{"too complex", "like", []value.Value{repeat("%", 50_001), value.Text("")}},
		{"1000 levels", "json", []value.Value{nested(1001)}},
		{"1000 levels", "json_set", []value.Value{nested(1), value.Text("$[0]"), value.JSON(nested(1000).Text())}},
		{"too deep", "json_set", []value.Value{value.Text("{}"), value.Text("$" + strings.Repeat(".a", 1001)), value.Null}},
	} {
		if _, err := call(function.Env{}, c.name, c.args...); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s(%.30s...) gives %v, want %q", c.name, c.args[0].SQL(), err, c.want)
		}
	}
}

func TestPatternsWithManyWildcardsFinish(t *testing.T) {
	check, text := checker(t, function.Env{}), value.Text(strings.Repeat("a", 1000))
	check(value.Int(0), "like", value.Text(strings.Repeat("%a", 200)+"b"), text)
	check(value.Int(0), "glob", value.Text(strings.Repeat("*[a]", 200)+"b"), text)
}

func TestPatternPrefixEndsAtTheFirstWildcard(t *testing.T) {
	for pattern, want := range map[string][2]string{
		"ab%c*": {"ab", "ab%c"}, "é[x]_": {"é[x]", "é"}, "plain": {"plain", "plain"},
		"a\x00b": {"a", "a"}, "a\xffb": {"a", "a"}, "aé\x80": {"a", "a"},
	} {
		got := [2]string{function.PatternPrefix(pattern, false), function.PatternPrefix(pattern, true)}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%q: %s", pattern, diff)
		}
	}
}

func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/functions.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range function.Names() {
		if !strings.Contains(string(page), "`"+name+"(") && !strings.Contains(string(page), "`"+name+"`") {
			t.Errorf("%s is missing", name)
		}
	}
}
