package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestARatioIsTheMedianOverTheBestPeerOfEachRun(t *testing.T) {
	results := resultsOf([]figures{
		{"queue_relaxed_x8": {"sett": 60, "mattn": 10, "modernc": 20}, "queue_relaxed_x8_1conn": {"sett": 999, "mattn": 30}},
		{"queue_relaxed_x8": {"sett": 10, "mattn": 10, "modernc": 20}},
		{"queue_relaxed_x8": {"sett": 40, "mattn": 10}},
	}, targets)
	want := []result{{target{"queue_relaxed_x8", 2, 0}, 40, 2, 0, 0}}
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
	for _, name := range lookups {
		if strings.Count(string(output), "| `"+name+"` |") != 2 {
			t.Errorf("no row of cold and warm rates for %s in:\n%s", name, output)
		}
	}
}

func TestPickedWorkloadsAreComparedWithABaseline(t *testing.T) {
	peers := filepath.Join(t.TempDir(), "peers.exe")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", peers, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	run := func(flags ...string) (string, error) {
		flags = append(flags, "-rows", "1000", "-seconds", "0.01", "-runs", "1", "-suite", "orders", "-baseline", peers)
		output, err := exec.CommandContext(t.Context(), peers, flags...).CombinedOutput()
		return string(output), err
	}
	for _, slice := range []string{"-slice=0", "-slice=2ms"} {
		output, err := run("-workloads", "pk_get", "-options", "leaf_cache=0", slice)
		if err != nil || !strings.Contains(output, "× baseline") || !strings.Contains(output, "`pk_get`") || strings.Contains(output, "`create_index`") {
			t.Errorf("%s gave %v and:\n%s", slice, err, output)
		}
	}
	for flag, want := range map[string]string{"-workloads=pk": `unknown workload "pk"`, "-options=leaf_cache=x": "not a size"} {
		if output, err := run(flag); err == nil || !strings.Contains(output, want) {
			t.Errorf("%s gave %v and:\n%s", flag, err, output)
		}
	}
}
