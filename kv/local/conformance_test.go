package local_test

import (
	"testing"

	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/kvtest"
	"github.com/settdb/sett/kv/local"
)

func TestConformance(t *testing.T) {
	const none, tiny, usual = 0, 24 << 10, kv.DefaultLeafCache // a tiny cache holds a few leaves
	for name, subject := range map[string]kvtest.Subject{
		"Memory":                {Options: kv.Options{LeafCache: usual}},
		"MemoryTinyCache":       {Options: kv.Options{LeafCache: tiny}},
		"MemorySpilling":        {Options: kv.Options{LeafCache: usual, SpillBytes: 1000}},
		"MemorySpillingNoCache": {Options: kv.Options{LeafCache: none, SpillBytes: 2000}},
		"DiskNoCache":           {OnDisk: true, Options: kv.Options{LeafCache: none}},
		"DiskSpilling":          {OnDisk: true, Options: kv.Options{LeafCache: usual, SpillBytes: 3000, NoSync: true}},
		"DiskSpillingTinyCache": {OnDisk: true, Options: kv.Options{LeafCache: tiny, SpillBytes: 5000, NoSync: true}},
	} {
		subject.Open = local.Open
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			kvtest.Run(t, subject)
		})
	}
}
