package main

import (
	"os"
	"strings"
	"testing"

	"github.com/settdb/sett/internal/etcdtest"
)

func TestMain(m *testing.M) {
	if os.Getenv(dsnVariable) != "" {
		main()
		return
	}
	m.Run()
}

func TestTheServiceOutlivesItsPrimary(t *testing.T) {
	etcdtest.Need(t)
	var output strings.Builder
	if err := demonstrate(t.Context(), &output); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + output.String())
	before, after, _ := strings.Cut(output.String(), "Killing")
	if !strings.Contains(before, "1. bo 95\n2. ada 70\n3. cy 20\n") || !strings.Contains(after, "1. ada 110\n2. bo 95\n3. di 60\n4. cy 20\n") {
		t.Error("a board is wrong")
	}
}
