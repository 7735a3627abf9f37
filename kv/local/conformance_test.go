package local_test

import (
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/kvtest"
	"github.com/settdb/sett/kv/local"
)

func TestConformance(t *testing.T) {
	for name, subject := range map[string]kvtest.Subject{
		"Memory":         {},
		"MemorySpilling": {Options: kv.Options{SpillBytes: 1000}},
		"Disk":           {OnDisk: true},
		"DiskSpilling":   {OnDisk: true, Options: kv.Options{SpillBytes: 3000, NoSync: true}},
	} {
		subject.Open = local.Open
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kvtest.Run(t, subject)
		})
	}
}
