package systest

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett"
)

// A joiner is group_concat without Inverse. It keeps its arguments, which a scan would otherwise overwrite.
type joiner struct{ parts []string }

func (j *joiner) Step(text string) { j.parts = append(j.parts, text) }

func (j *joiner) Value() *string {
	if len(j.parts) == 0 {
		return nil
	}
	return new(strings.Join(j.parts, ","))
}

type slidingJoiner struct{ joiner }

func (j *slidingJoiner) Inverse(string) { j.parts = j.parts[1:] }

func TestAggregatesAgreeWithGroupConcat(t *testing.T) {
	states := 0
	db := openWith(t, ":memory:",
		sett.WithAggregate("joined", func() *joiner { return new(joiner) }),
		sett.WithAggregate("slid", func() *slidingJoiner { states++; return new(slidingJoiner) }))
	exec(t, db, `CREATE TABLE t (id INTEGER PRIMARY KEY, g, x);
		WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
		INSERT INTO t SELECT i, i % 7, iif(i % 5, 'text ' || (i % 40), NULL) FROM n`)
	const moving = "SELECT %s(x) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING) FROM t"
	for _, form := range []string{
		"SELECT %s(x) FROM t", "SELECT %s(x) FROM t WHERE 0", "SELECT g, %s(x) FROM t GROUP BY g", moving,
		"SELECT %s(DISTINCT x ORDER BY x DESC) FILTER (WHERE g > 2) FROM t", "SELECT %s(x) OVER (PARTITION BY g ORDER BY id) FROM t",
		"SELECT %s(x) OVER (ORDER BY id ROWS BETWEEN 2 PRECEDING AND 2 FOLLOWING EXCLUDE CURRENT ROW) FROM t",
	} {
		want := query(t, db, fmt.Sprintf(form, "group_concat"))
		for _, name := range []string{"joined", "slid"} {
			if diff := cmp.Diff(want, query(t, db, fmt.Sprintf(form, name))); diff != "" {
				t.Errorf("%s:\n%s", fmt.Sprintf(form, name), diff)
			}
		}
	}
	states = 0
	if query(t, db, fmt.Sprintf(moving, "slid")); states != 1 {
		t.Errorf("a moving window made %d states, although they have Inverse", states)
	}
}

var errNegative = errors.New("negative")

type reciprocal struct{ sum int }

func (r *reciprocal) Step(n int) error {
	if r.sum += n; n < 0 {
		return errNegative
	}
	return nil
}

func (r *reciprocal) Value() int { return 1 / r.sum }

func TestFailingAggregateFailsOnlyItsStatement(t *testing.T) {
	db := openWith(t, ":memory:",
		sett.WithAggregate("reciprocal", func() *reciprocal { return new(reciprocal) }),
		sett.WithAggregate("unborn", func() *reciprocal { panic("no state") }))
	if _, err := tryQuery(t.Context(), db, "SELECT reciprocal(-1)"); !errors.Is(err, errNegative) {
		t.Errorf("got %v, want the error of Step", err)
	}
	for statement, want := range map[string]string{
		"SELECT reciprocal(0)": "reciprocal(): it panicked", "SELECT unborn(1) OVER ()": "no state",
		"SELECT reciprocal('x')": "argument 1", "SELECT reciprocal(1, 2)": "wrong number", "SELECT 1 WHERE reciprocal(1)": "misuse",
	} {
		_, err := tryQuery(t.Context(), db, statement)
		wantError(t, err, want)
	}
	wantRows(t, db, "SELECT reciprocal(1)", []any{1})
}

func TestUnfitAggregatesAndCollationsAreRefused(t *testing.T) {
	for want, option := range map[string]sett.Option{
		"returns a state":      sett.WithAggregate("a", joiner{}),
		"lacks the method":     sett.WithAggregate("a", func() joiner { return joiner{} }),
		"a built-in function":  sett.WithAggregate("sum", func() *joiner { return nil }),
		"a built-in collation": sett.WithCollation("nocase", strings.Compare),
		"not a Go function":    sett.WithCollation("c", nil),
	} {
		_, err := sett.Open(":memory:", option)
		wantError(t, err, want)
	}
}

func TestFunctionMayReturnAnyUint64(t *testing.T) {
	db := openWith(t, ":memory:", sett.WithFunction("below_max", func(n uint64) uint64 { return math.MaxUint64 - n }))
	wantRows(t, db, "SELECT below_max(0), below_max(9223372036854775807)", []any{-1, math.MinInt64})
}

func TestProgramKeepsANameThatWasBuiltInLater(t *testing.T) {
	db := openWith(t, ":memory:",
		sett.WithFunction("median", func(a, b int) int { return (a + b) / 2 }), sett.WithPureFunction("jsonb", strings.ToUpper))
	wantRows(t, db, "SELECT median(2, 6), jsonb('x')", []any{4, "X"})
	wantRows(t, db, "SELECT median(3)", []any{3.0})
}
