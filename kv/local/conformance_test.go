package local_test

import (
	"errors"
	"testing"

	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/kv"
	"github.com/settdb/sett/kv/commitlog"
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

func TestConformanceWithALog(t *testing.T) {
	if !effort.Long() {
		t.Skip("the log's own model test covers most of this; set SETT_LONG=1")
	}
	open := func(opts kv.Options) (kv.Store, error) {
		s, err := local.Open(opts)
		if err == nil && !s.Log().Span().Started {
			err = errors.Join(s.Log().Start(t.Context(), commitlog.Position{}), s.Log().Limit(1<<20))
		}
		return s, err
	}
	kvtest.Run(t, kvtest.Subject{Open: open, OnDisk: true, Options: kv.Options{LeafCache: kv.DefaultLeafCache, SpillBytes: 3000, NoSync: true}})
}
