package main

import (
	"context"
	"fmt"
	"time"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/clock"
	"github.com/settdb/sett/internal/testhook"
)

// The clock is the test's own, so that a slow machine gives the same output.
func Example() {
	now := clock.NewManual(time.Unix(1_800_000_000, 0))
	if err := run(context.Background(), now.Advance, testhook.WithClock(now).(sett.Option)); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 0s: admitted
	// 400ms: admitted
	// 500ms: admitted
	// 600ms: too many requests
	// 1.1s: admitted
	// 1.2s: too many requests
	// 2.2s: signed out
}
