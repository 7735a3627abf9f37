package sqltests

import (
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The numbers are SQLite's CAST(x AS INTEGER), printf('%.3f', x) and CAST(x AS TEXT).
func TestValuesAreRenderedByTypeLetter(t *testing.T) {
	for _, test := range []struct {
		value any
		want  [3]string
	}{
		{nil, [3]string{"NULL", "NULL", "NULL"}},
		{int64(math.MaxInt64), [3]string{"9223372036854775807", "9223372036854776000.000", "9223372036854775807"}},
		{-2.9, [3]string{"-2", "-2.900", "-2.9"}},
		{0.0625, [3]string{"0", "0.063", "0.0625"}},
		{-0.0001, [3]string{"0", "-0.000", "-0.0001"}},
		{999.9996, [3]string{"999", "1000.000", "999.9996"}},
		{math.Inf(-1), [3]string{"-9223372036854775808", "-Inf", "-Inf"}},
		{"", [3]string{"0", "0.000", "(empty)"}},
		{"12.5 kg", [3]string{"12", "12.500", "12.5 kg"}},
		{"é\n", [3]string{"0", "0.000", "@@@"}},
		{[]byte("7\x00a"), [3]string{"7", "7.000", "7@a"}},
	} {
		got := [3]string{render(test.value, 'I'), render(test.value, 'R'), render(test.value, 'T')}
		if diff := cmp.Diff(test.want, got); diff != "" {
			t.Errorf("%#v: %s", test.value, diff)
		}
	}
}
