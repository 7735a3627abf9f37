package zcommand

import (
	"maps"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/parser"
)

func TestEveryCommandHasATranslation(t *testing.T) {
	if diff := cmp.Diff(parser.Commands(), slices.Sorted(maps.Keys(translations))); diff != "" {
		t.Errorf("(-commands +translations):\n%s", diff)
	}
}
