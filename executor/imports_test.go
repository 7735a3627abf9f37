package executor

import (
	"go/build"
	"strings"
	"testing"
)

func TestOnlyThePlanIsImportedOfThePlanner(t *testing.T) {
	executor, err := build.ImportDir(".", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range executor.Imports {
		if strings.Contains(path, "/planner") && !strings.HasSuffix(path, "/planner/plan") {
			t.Errorf("the executor imports %s", path)
		}
	}
}
