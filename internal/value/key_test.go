package value

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"testing"
)

// awkwardValues crowds around the places where an encoding can go wrong.
func awkwardValues(r *rand.Rand) []Value {
	values := []Value{Null, Real(math.Inf(1)), Real(math.Inf(-1)), Real(math.Copysign(0, -1)), Real(5e-324), Real(-5e-324)}
	for _, shift := range []int{0, 7, 8, 16, 31, 32, 52, 53, 54, 56, 62, 63} {
		for _, n := range []int64{1<<shift - 1, 1 << shift, 1<<shift + 1} {
			for _, n := range []int64{n, -n} {
				f := float64(n)
				values = append(values, Int(n), Real(f), Real(math.Nextafter(f, math.Inf(1))), Real(math.Nextafter(f, math.Inf(-1))))
			}
		}
	}
	const alphabet = "\x00\x01\x02 aAbZ[\xfe\xff"
	for range 120 {
		text := make([]byte, r.IntN(4))
		for i := range text {
			text[i] = alphabet[r.IntN(len(alphabet))]
		}
		values = append(values, Text(string(text)), Blob(string(text)), Real(math.Float64frombits(r.Uint64())))
	}
	return values
}

func eachKeyForm(test func(c Collation, desc bool)) {
	for _, c := range []Collation{Binary, NoCase, RTrim} {
		test(c, false)
		test(c, true)
	}
}

func TestKeyOrderIsValueOrderAndNoKeyStartsAnother(t *testing.T) {
	values := awkwardValues(rand.New(rand.NewPCG(1, 1)))
	eachKeyForm(func(c Collation, desc bool) {
		keys := make([][]byte, len(values))
		for i, v := range values {
			keys[i] = AppendKey(nil, v, c, desc)
		}
		for i, a := range values {
			for j, b := range values {
				want := cmp.Compare(Compare(a, b, c), 0)
				if desc {
					want = -want
				}
				if got := bytes.Compare(keys[i], keys[j]); got != want || want != 0 && bytes.HasPrefix(keys[i], keys[j]) {
					t.Fatalf("%s, desc %v: %s is %x and %s is %x, but they compare as %d", c, desc, a.SQL(), keys[i], b.SQL(), keys[j], want)
				}
			}
		}
	})
}

func TestKeyGivesBackAnEqualValueAndKnowsWhenItIsTheSame(t *testing.T) {
	values := awkwardValues(rand.New(rand.NewPCG(2, 2)))
	eachKeyForm(func(c Collation, desc bool) {
		for _, affinity := range []Affinity{AffinityBlob, AffinityReal} {
			for _, v := range values {
				v = affinity.Apply(v)
				key := AppendKey(nil, v, c, desc)
				if size, err := KeySize(append(key, 0, 0xff), desc); size != len(key) || err != nil {
					t.Fatalf("KeySize(%x) = %d, %v", key, size, err)
				}
				if _, err := KeySize(key[:len(key)-1], desc); err == nil {
					t.Fatalf("KeySize accepts %x without its last byte", key)
				}
				got := DecodeKey(key, affinity, desc)
				if Compare(got, v, c) != 0 || Identical(got, v) != KeyIsExact(v, c, affinity) {
					t.Fatalf("%s, desc %v: %s comes back as %s; exact: %v", c, desc, v.SQL(), got.SQL(), KeyIsExact(v, c, affinity))
				}
			}
		}
	})
}

func TestRecordGivesBackEachFieldExactly(t *testing.T) {
	values := awkwardValues(rand.New(rand.NewPCG(3, 3)))
	var record []byte
	for i, v := range values {
		record = AppendField(record, i, v)
	}
	for i, want := range values {
		var field Field
		rest, err := field.Read(record)
		if err != nil || field.Skipped != i || !Identical(field.Value(), want) {
			t.Fatalf("field %d is %s after %d skipped (%v), want %s", i, field.Value().SQL(), field.Skipped, err, want.SQL())
		}
		if _, err := field.Read(record[:len(record)-len(rest)-1]); err == nil {
			t.Fatalf("field %d is read without its last byte", i)
		}
		record = rest
	}
}

// The bytes are worked out from docs/format.md. Changing them changes the stored format.
func TestStoredBytesAreTheDocumentedOnes(t *testing.T) {
	for _, test := range []struct {
		value      Value
		key, field string
	}{
		{Null, "05", "09"},
		{Int(0), "1900", "00"},
		{Int(7), "1a0700", "010e"},
		{Int(-1), "18ff00", "0101"},
		{Int(256), "1b010000", "020200"},
		{Real(1.5), "1a0101bff8000000000000", "0a3ff8000000000000"},
		{Text("a\x00"), "3061010100", "0b026100"},
		{Blob("\xff"), "40ff00", "0c01ff"},
	} {
		key, field := hex.EncodeToString(AppendKey(nil, test.value, Binary, false)), hex.EncodeToString(AppendField(nil, 0, test.value))
		if key != test.key || field != test.field {
			t.Errorf("%s is key %s and field %s, want %s and %s", test.value.SQL(), key, field, test.key, test.field)
		}
	}
}
