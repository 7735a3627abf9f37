package value

import (
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/settdb/sett/internal/sqlerr"
)

// FuzzDecodeKey holds that any bytes are either reported as damage or give values
// that are no larger than they, and whose own keys give them back.
func FuzzDecodeKey(f *testing.F) {
	for i, v := range awkwardValues(rand.New(rand.NewPCG(4, 4))) {
		if desc := i%2 == 0; i%5 == 0 {
			f.Add(AppendKey(AppendKey(nil, v, Binary, desc), Text("a\x00"), Binary, desc), desc)
		}
	}
	f.Fuzz(func(t *testing.T, key []byte, desc bool) {
		for len(key) > 0 {
			size, err := KeySize(key, desc)
			if err != nil {
				if !errors.Is(err, sqlerr.ErrCorrupt) {
					t.Fatalf("got %v, want ErrCorrupt", err)
				}
				return
			}
			for _, affinity := range []Affinity{AffinityBlob, AffinityReal} {
				v := DecodeKey(key[:size], affinity, desc)
				again := AppendKey(nil, v, Binary, desc)
				if len(v.data) > size || Compare(DecodeKey(again, affinity, desc), v, Binary) != 0 {
					t.Fatalf("%x gives %s, whose key is %x", key[:size], v.SQL(), again)
				}
			}
			key = key[size:]
		}
	})
}
