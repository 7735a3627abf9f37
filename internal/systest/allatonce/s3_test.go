//go:build linux

package allatonce

import (
	"flag"
	"testing"

	_ "github.com/settdb/sett/ext/s3" // for archives at s3://
	"github.com/settdb/sett/internal/s3test"
)

var faultShare = flag.Float64("faults", 0.1, "the share of the requests to SeaweedFS that are dropped, delayed or cut")

// TestAllAtOnceOnSeaweedFS has the archives on a real S3 server, behind a proxy that harms the requests of
// victims and of restores alike. They are kept so briefly that old objects are deleted all the time.
func TestAllAtOnceOnSeaweedFS(t *testing.T) {
	proxy := s3test.NewProxy(t, s3test.Start(t).URL)
	proxy.Inflict(s3test.Randomly(*seed, *faultShare))
	s3test.Setenv(t, proxy.URL)
	useFlagDefaults(t, map[string]string{"archive": "s3://" + s3test.Bucket, "archive-keep": "3s", "strikes": "kill=4", "moments": "2"})
	h := newHarness(t)
	h.settle = proxy.Settle
	h.playAll(t)
	t.Logf("requests: %v; faults: %v", proxy.Requests(), proxy.Faults())
	if h.summary.restoredMoments == 0 || len(proxy.Faults()) == 0 && *faultShare > 0 || proxy.Requests()["DeleteObjects"] == 0 {
		t.Error("the run shows too little, unless it has restored a moment, met a fault and deleted an object")
	}
}

// useFlagDefaults changes, for one test, those of some flags that the command line has not set.
func useFlagDefaults(t *testing.T, values map[string]string) {
	flag.Visit(func(f *flag.Flag) { delete(values, f.Name) })
	for name, value := range values {
		f := flag.Lookup(name)
		report(t, f.Value.Set(value))
		t.Cleanup(func() { report(t, f.Value.Set(f.DefValue)) })
	}
}
