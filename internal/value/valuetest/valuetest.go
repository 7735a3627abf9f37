// Package valuetest reads the files of cases that test values and functions. A case
// is a line of fields between tabs: a name, inputs, => and then outputs or an error.
//
//	substr	"text"	2	=>	"ext"
//	abs	-9223372036854775808	=>	error: integer overflow
//
// A value is NULL, a number, or a Go string: text, or after x a blob, or after j
// text with the JSON mark. A line that starts with # is a comment.
//
// This package is internal to Sett and may change.
package valuetest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/value"
)

// Check runs every case of a file through compute. An expected error must be part
// of the actual one.
func Check(t *testing.T, path string, compute func(name string, inputs []value.Value) ([]value.Value, error)) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(strings.TrimSuffix(string(data), "\n"), "\n") {
		if strings.HasPrefix(line, "#") {
			continue
		}
		call, want, _ := strings.Cut(line, "\t=>")
		fields := strings.Split(call, "\t")
		inputs := make([]value.Value, len(fields)-1)
		for j, field := range fields[1:] {
			if inputs[j], err = parse(field); err != nil {
				t.Fatalf("%s:%d: %v", path, i+1, err)
			}
		}
		outputs, err := compute(fields[0], inputs)
		got := Format(outputs)
		if err != nil {
			if part, ok := strings.CutPrefix(want, "\terror: "); ok && strings.Contains(err.Error(), part) {
				continue
			}
			got = "\terror: " + err.Error()
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:%d: %s (-want +got):\n%s", path, i+1, call, diff)
		}
	}
}

// Format writes values as fields, each after a tab.
func Format(values []value.Value) string {
	var b strings.Builder
	for _, v := range values {
		switch {
		case v.IsJSON():
			fmt.Fprintf(&b, "\tj%q", v.Text())
		case v.Kind() == value.KindText:
			fmt.Fprintf(&b, "\t%q", v.Text())
		case v.Kind() == value.KindBlob:
			fmt.Fprintf(&b, "\tx%q", v.Text())
		case v.Kind() == value.KindInt:
			fmt.Fprintf(&b, "\t%d", v.Int())
		case v.Kind() == value.KindReal:
			number := strconv.FormatFloat(v.Real(), 'g', -1, 64)
			if !strings.ContainsAny(number, ".eI") {
				number += ".0"
			}
			b.WriteString("\t" + number)
		default:
			b.WriteString("\tNULL")
		}
	}
	return b.String()
}

func parse(field string) (value.Value, error) {
	if mark, _, quoted := strings.Cut(field, `"`); quoted {
		s, err := strconv.Unquote(field[len(mark):])
		switch mark {
		case "x":
			return value.Blob(s), err
		case "j":
			return value.JSON(s), err
		}
		return value.Text(s), err
	}
	if field == "NULL" {
		return value.Null, nil
	}
	if n, err := strconv.ParseInt(field, 10, 64); err == nil {
		return value.Int(n), nil
	}
	f, err := strconv.ParseFloat(field, 64)
	return value.Real(f), err
}
