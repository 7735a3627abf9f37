package calendar_test

import (
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/settdb/sett/internal/function/calendar"
	"github.com/settdb/sett/internal/value"
	"github.com/settdb/sett/internal/value/valuetest"
)

func TestLocalTimeFollowsTheZonesRules(t *testing.T) {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	valuetest.Check(t, "testdata/new_york.txt", func(_ string, args []value.Value) ([]value.Value, error) {
		m, ok, err := calendar.Evaluate(calendar.Clock{Now: time.Now, Zone: zone}, args)
		if !ok {
			return []value.Value{value.Null}, err
		}
		return []value.Value{value.Text(m.Date() + " " + m.Time())}, nil
	})
}
