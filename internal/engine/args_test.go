package engine

import (
	"database/sql/driver"
	"fmt"
	"testing"

	"github.com/settdb/sett/internal/govalue"
	"github.com/settdb/sett/parser"
)

// Once the first statement has been served, the names are wiped. A second search of the
// arguments, which would make the cost quadratic, finds nothing.
func TestTheNamesOfArgumentsAreReadOnce(t *testing.T) {
	const count = 1000
	binder := argumentBinder{inScript: true, times: &govalue.TimeFormat{}}
	for i := range count {
		binder.given = append(binder.given, driver.NamedValue{Name: fmt.Sprint("a", i), Value: int64(i)})
	}
	// Of two arguments with one name the first counts.
	binder.given = append(binder.given, driver.NamedValue{Name: "a7", Value: int64(-1)})
	for i := range count {
		values, err := binder.take(&statement{Parsed: &parser.Parsed{Params: []string{fmt.Sprint(":a", i)}}}, nil)
		if err != nil || values[0].Int() != int64(i) {
			t.Fatalf(":a%d is %v, %v", i, values, err)
		}
		if i == 0 {
			for j := range binder.given {
				binder.given[j].Name = "wiped"
			}
		}
	}
}
