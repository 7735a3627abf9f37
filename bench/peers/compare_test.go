package main

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARatioIsTheMedianOverTheBestPeerOfEachRun(t *testing.T) {
	results := resultsOf([]figures{
		{"queue_relaxed_x8": {"sett": 60, "mattn": 10, "modernc": 20}, "queue_relaxed_x8_1conn": {"sett": 999, "mattn": 30}},
		{"queue_relaxed_x8": {"sett": 10, "mattn": 10, "modernc": 20}},
		{"queue_relaxed_x8": {"sett": 40, "mattn": 10}},
	})
	want := []result{{target{"queue_relaxed_x8", 1, 0}, 40, 2, 0}}
	if diff := cmp.Diff(want, results, cmp.AllowUnexported(result{}, target{})); diff != "" {
		t.Error(diff)
	}
}

func TestEveryWorkloadPassesItsChecksAndGetsARow(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "run", ".", "-rows", "5000", "-seconds", "0.01", "-runs", "1").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, target := range targets {
		if !strings.Contains(string(output), "| `"+target.workload+"` |") {
			t.Errorf("no row for %s in:\n%s", target.workload, output)
		}
	}
}
