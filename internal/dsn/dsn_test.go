package dsn

import "testing"

func TestLeafCacheTakesASize(t *testing.T) {
	for name, want := range map[string]int64{
		"data":                     256 << 20,
		":memory:":                 256 << 20,
		"data?leaf_cache=0":        0,
		"data?leaf_cache=16MiB":    16 << 20,
		":memory:?leaf_cache=40kB": 40_000,
	} {
		if config, err := Parse(name); err != nil || config.Store.LeafCache != want {
			t.Errorf("%s gives %d bytes and %v, want %d", name, config.Store.LeafCache, err, want)
		}
	}
}
