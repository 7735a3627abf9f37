package lsm

import (
	"os/exec"
	"runtime/debug"
	"strings"
	"testing"
)

func TestAnUnverifiedBadgerIsRefused(t *testing.T) {
	built := func(badger debug.Module) error {
		return checkDependencies(&debug.BuildInfo{Deps: []*debug.Module{{Path: "golang.org/x/sys", Version: "v0.41.0"}, &badger}})
	}
	verified := debug.Module{Path: badgerModule, Version: verifiedVersion}
	check(t, built(verified))
	check(t, built(debug.Module{Path: badgerModule, Version: "v4.10.0", Replace: &verified}))
	for _, other := range []debug.Module{
		{Path: badgerModule, Version: "v4.10.0"},
		{Path: badgerModule, Version: verifiedVersion, Replace: &debug.Module{Path: "../badger"}},
	} {
		if err := built(other); err == nil || !strings.Contains(err.Error(), badgerModule+"@"+verifiedVersion) {
			t.Errorf("%+v: the error does not name the version to require: %v", other, err)
		}
	}
}

func TestTheVerifiedBadgerIsTheOneRequired(t *testing.T) {
	version, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Version}}", badgerModule).Output()
	check(t, err)
	equal(t, "version", verifiedVersion, strings.TrimSpace(string(version)))
}
