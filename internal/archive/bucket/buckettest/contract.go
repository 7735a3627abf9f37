// Package buckettest checks any implementation of bucket.Bucket, and has one in memory whose requests can fail.
package buckettest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/settdb/sett/internal/archive/bucket"
)

// Run checks the promises of bucket.Bucket. Each call of open returns another bucket, which is empty.
func Run(t *testing.T, open func(*testing.T) bucket.Bucket) {
	for _, test := range []struct {
		name string
		run  func(tester)
	}{
		{"ReadsWhatWasCreated", readsWhatWasCreated},
		{"CreatesOnlyIfAbsent", createsOnlyIfAbsent},
		{"OneOfManyCreatorsWins", oneOfManyCreatorsWins},
		{"ShowsNoPartOfAnObject", showsNoPartOfAnObject},
		{"ListsInOrderByPages", listsInOrderByPages},
		{"Deletes", deletes},
		{"HeedsItsContext", heedsItsContext},
	} {
		t.Run(test.name, func(t *testing.T) {
			b := tester{t, open(t)}
			test.run(b)
			b.check(b.bucket.Close())
		})
	}
}

type tester struct {
	*testing.T
	bucket bucket.Bucket
}

func (t tester) check(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (t tester) create(name string, data []byte, sized bool) error {
	if sized {
		return t.bucket.Create(t.Context(), name, bytes.NewReader(data), int64(len(data)))
	}
	return t.bucket.Create(t.Context(), name, iotest.HalfReader(bytes.NewReader(data)), -1)
}

func (t tester) read(name string, offset int64) ([]byte, error) {
	body, err := t.bucket.Open(t.Context(), name, offset)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func (t tester) wantObject(name string, offset int64, want []byte) {
	t.Helper()
	if got, err := t.read(name, offset); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s from %d: got %d bytes (%v), which are not the %d that were written", name, offset, len(got), err, len(want))
	}
}

func (t tester) wantList(prefix, after string, limit int, want ...string) {
	t.Helper()
	page, err := t.bucket.List(t.Context(), prefix, after, limit)
	t.check(err)
	var got []string
	for _, object := range page {
		got = append(got, object.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("List(%q, %q, %d) = %q, want %q", prefix, after, limit, got, want)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data) // it never fails
	return data
}

func readsWhatWasCreated(t tester) {
	for i, size := range []int{1, 1000, 300_000} {
		for _, sized := range []bool{true, false} {
			name, data := fmt.Sprintf("a/%d/%t", i, sized), noise(size)
			t.check(t.create(name, data, sized))
			for _, offset := range []int{0, size / 2, size - 1} {
				t.wantObject(name, int64(offset), data[offset:])
			}
		}
		page, err := t.bucket.List(t.Context(), fmt.Sprintf("a/%d/", i), "", 10)
		if err != nil || len(page) != 2 || page[0].Size != int64(size) || page[1].Size != int64(size) {
			t.Fatalf("two objects of %d bytes are listed as %v, %v", size, page, err)
		}
	}
	for _, name := range []string{"absent", "a/absent", "b/c/absent"} {
		if _, err := t.bucket.Open(t.Context(), name, 0); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("opening %s: %v", name, err)
		}
	}
}

func createsOnlyIfAbsent(t tester) {
	t.check(t.create("a/b", []byte("first"), true))
	for _, sized := range []bool{true, false} {
		if err := t.create("a/b", []byte("second"), sized); !errors.Is(err, fs.ErrExist) {
			t.Errorf("creating it again, with a size (%t): %v", sized, err)
		}
	}
	t.wantObject("a/b", 0, []byte("first"))
}

func oneOfManyCreatorsWins(t tester) {
	// The races run side by side, since SeaweedFS makes each loser wait a second for its turn.
	var races [5][8]error
	var creators sync.WaitGroup
	for race := range races {
		for i := range races[race] {
			creators.Go(func() { races[race][i] = t.create(fmt.Sprint("race/", race), noise(1000+i), true) })
		}
	}
	creators.Wait()
	for race := range races {
		name, errs := fmt.Sprint("race/", race), races[race][:]
		winner := slices.Index(errs, nil)
		if winner < 0 || slices.Contains(errs[winner+1:], nil) {
			t.Fatalf("exactly one is to succeed: %v", errs)
		}
		t.wantObject(name, 0, noise(1000+winner))
	}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func showsNoPartOfAnObject(t tester) {
	var midway []bucket.Object
	broken := readerFunc(func([]byte) (int, error) {
		midway, _ = t.bucket.List(t.Context(), "", "", 10)
		return 0, errors.New("the body broke")
	})
	if err := t.bucket.Create(t.Context(), "a/b", io.MultiReader(bytes.NewReader(noise(200_000)), broken), -1); err == nil || len(midway) > 0 {
		t.Fatalf("with a body that fails, Create returned %v, and %v was listed meanwhile", err, midway)
	}
	t.wantList("", "", 10)
	t.check(t.create("a/b", []byte("whole"), false))
	t.check(t.bucket.Sweep(t.Context()))
	t.wantObject("a/b", 0, []byte("whole"))
}

func listsInOrderByPages(t tester) {
	t.wantList("", "", 10)
	names := []string{"data/1-a/c/1", "data/1-a/s/000/001", "data/1-a/s/000/002", "data/1-a/s/001/000", "data/1-b/c/1", "data/2-a/s/000/001", "histories/1", "identity"}
	for _, name := range slices.Backward(names) {
		t.check(t.create(name, []byte(name), true))
	}
	// The archive lists after names that do not exist, and skips a folder with a "~".
	afters := append([]string{"", "data/1", "data/2", "data/1-a/~", "data/1-a/s/000/000", "data/1-a/s/000/500", "data/1-a/s/007/000", "z"}, names...)
	for _, prefix := range []string{"", "data/", "data/1-a/s/", "absent/"} {
		for _, after := range afters {
			if after != "" && !strings.HasPrefix(after, prefix) {
				continue
			}
			want := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name <= after || !strings.HasPrefix(name, prefix) })
			for _, limit := range []int{1, 2, bucket.MaxPage} {
				t.wantList(prefix, after, limit, want[:min(limit, len(want))]...)
			}
		}
	}
}

func deletes(t tester) {
	for _, name := range []string{"a/b/1", "a/b/2", "a/c/1", "a/d/1"} {
		t.check(t.create(name, []byte("old"), true))
	}
	t.check(t.bucket.Delete(t.Context(), []string{"a/b/1", "a/b/2", "a/b/absent", "a/c/1", "x/absent"}))
	t.wantList("a/", "", 1, "a/d/1")
	if _, err := t.read("a/b/1", 0); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading a deleted object: %v", err)
	}
	t.check(t.create("a/b/1", []byte("new"), true))
	t.wantObject("a/b/1", 0, []byte("new"))
}

func heedsItsContext(t tester) {
	t.check(t.create("a", []byte("kept"), true))
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, openErr := t.bucket.Open(ctx, "a", 0)
	_, listErr := t.bucket.List(ctx, "", "", 10)
	for call, err := range map[string]error{
		"Create": t.bucket.Create(ctx, "b", strings.NewReader("b"), 1), "Open": openErr, "List": listErr, "Delete": t.bucket.Delete(ctx, []string{"a"}),
	} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("%s with a cancelled context: %v", call, err)
		}
	}
	t.wantList("", "", 10, "a")
}
