package s3

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/s3test"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) }

// small has parts that only the fake accepts.
var small = limits{firstPart: 100, stall: time.Minute, firstPause: time.Millisecond, abandonedAfter: time.Hour}

// A rig is a bucket with the prefix "db", a proxy, and the fake, one behind the other.
type rig struct {
	bucket.Bucket
	proxy *s3test.Proxy
	fake  *fake
}

func newRig(t *testing.T, limits limits) rig {
	fake := newFake()
	proxy := s3test.NewProxy(t, serve(t, fake))
	s3test.Setenv(t, proxy.URL)
	return rig{openAt(t, s3test.Bucket+"/db", limits), proxy, fake}
}

func serve(t *testing.T, handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// openAt must follow s3test.Setenv.
func openAt(t *testing.T, location string, limits limits) bucket.Bucket {
	t.Helper()
	b, err := open(must(url.Parse("s3://"+location)), limits)
	check(t, err)
	t.Cleanup(func() { check(t, b.Close()) })
	return b
}

// once harms the first request for an operation.
func once(operation string, kind s3test.Kind) s3test.Plan {
	done := false
	return func(r *http.Request) s3test.Fault {
		if done || s3test.Operation(r) != operation {
			return s3test.Fault{}
		}
		done = true
		return s3test.Fault{Kind: kind, Size: 0.5}
	}
}

func randomBytes(length int) []byte {
	content := make([]byte, length)
	must(rand.NewChaCha8([32]byte{byte(length)}).Read(content))
	return content
}

func create(ctx context.Context, b bucket.Bucket, name string, content []byte) error {
	return b.Create(ctx, name, bytes.NewReader(content), int64(len(content)))
}

// stream creates an object whose length is not known ahead.
func stream(ctx context.Context, b bucket.Bucket, name string, content []byte) error {
	return b.Create(ctx, name, io.MultiReader(bytes.NewReader(content)), -1)
}

func read(ctx context.Context, b bucket.Bucket, name string, offset int64) ([]byte, error) {
	object, err := b.Open(ctx, name, offset)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return io.ReadAll(object)
}

func wantContent(t *testing.T, b bucket.Bucket, name string, want []byte) {
	t.Helper()
	if got, err := read(t.Context(), b, name, 0); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("%s has %d bytes (%v), which are not the %d that were written", name, len(got), err, len(want))
	}
}

// wantOutage checks that an error claims nothing about the bucket's content, and lets the archive try again.
func wantOutage(t *testing.T, err error) {
	t.Helper()
	for _, claim := range []error{nil, fs.ErrExist, fs.ErrNotExist, bucket.ErrRefused, io.EOF, io.ErrUnexpectedEOF} {
		if errors.Is(err, claim) {
			t.Errorf("got %v, want an outage", err)
		}
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
