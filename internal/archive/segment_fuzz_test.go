package archive

import (
	"bytes"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/klauspost/compress/s2"

	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/kv/commitlog"
)

func sampleSegment(writes ...[]byte) *segment {
	s := (&segment{to: cursorAt(commitlog.Position{Number: 6, Sum: 7, Time: 8})}).successor()
	for i, w := range writes {
		s.add(commitlog.Entry{Number: s.to.commit.Number + 1, Part: s.to.part, Parent: s.to.sum, Last: i%3 != 1, Time: int64(9 + i), Writes: w})
	}
	return s
}

// FuzzSegmentReader gives the reader its input at each depth: as the object, as what is inside the
// checksums, and as what is inside the compression. What it accepts must be a chain that survives being written again.
func FuzzSegmentReader(f *testing.F) {
	sealed := func(a *Archive, data []byte) []byte {
		object, _ := a.envelope("database", folder{}.segmentName(1)).Seal(data) // the key is valid
		return object
	}
	for _, s := range []*segment{sampleSegment(), sampleSegment([]byte("a"), []byte("bb")), sampleSegment([]byte("a"), []byte{}, bytes.Repeat([]byte("c"), 300))} {
		raw, err := s2.Decode(nil, s.encode())
		check(f, err)
		for _, encrypted := range []bool{false, true} {
			f.Add(raw, encrypted)
			f.Add(s.encode(), encrypted)
			f.Add(sealed(New(nil, "", map[bool][]byte{true: testKey}[encrypted]), s.encode()), encrypted)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte, encrypted bool) {
		b := &buckettest.Memory{}
		in := folder{archive: New(b, "memory", map[bool][]byte{true: testKey}[encrypted]), database: "database"}
		for _, object := range [][]byte{data, sealed(in.archive, data), sealed(in.archive, s2.Encode(nil, data))} {
			b.Set(in.segmentName(1), object)
			s, err := in.readSegment(t.Context(), 1)
			if err != nil {
				if damage := asDamage(err); damage == nil || damage.Object != in.segmentName(1) {
					t.Fatalf("%v does not name the object", err)
				}
				continue
			}
			again, err := decodeSegment(s.encode())
			check(t, err)
			if again.number = 1; !reflect.DeepEqual(s, again) {
				t.Fatalf("%+v became %+v", s, again)
			}
		}
	})
}

func TestTheLargestSegmentIsReadAndNoLargerOne(t *testing.T) {
	noise := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	const largest = commitlog.MaxEntrySize - 32
	s := sampleSegment(noise[:largest], noise[1<<20:][:largest], noise[2<<20:][:largest], noise[3<<20:][:largest-20], noise[4<<20:][:largest])
	in := folder{archive: New(&buckettest.Memory{}, "memory", testKey)}
	check(t, in.archive.write(t.Context(), "", in.segmentName(1), s.encode()))
	if got, err := in.readSegment(t.Context(), 1); err != nil || got.to != s.to {
		t.Fatal(err)
	}
	zeros := make([]byte, largest)
	if _, err := decodeSegment(sampleSegment(zeros, zeros, zeros, zeros, zeros, zeros).encode()); err == nil {
		t.Error("a segment that is too large was read")
	}
}
