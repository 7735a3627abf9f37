package s3

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/s3test"
)

// TestSeaweedFS has all that needs a real server, which takes seconds to start.
func TestSeaweedFS(t *testing.T) {
	server := s3test.Start(t)
	s3test.Setenv(t, server.URL)
	prefixes := 0
	fresh := func(t *testing.T, limits limits) bucket.Bucket {
		prefixes++
		return openAt(t, fmt.Sprintf("%s/test %d/é", s3test.Bucket, prefixes), limits)
	}
	unfinished := func(t *testing.T) int {
		page, err := server.Client.ListMultipartUploads(t.Context(), s3test.Bucket, fmt.Sprintf("test %d/", prefixes), "", "", "", 1000)
		check(t, err)
		return len(page.Uploads)
	}

	t.Run("contract", func(t *testing.T) {
		buckettest.Run(t, func(t *testing.T) bucket.Bucket { return fresh(t, usualLimits) })
	})

	t.Run("no region", func(t *testing.T) {
		t.Setenv("AWS_REGION", "")
		b := fresh(t, usualLimits)
		check(t, create(t.Context(), b, "object", []byte("content")))
		wantContent(t, b, "object", []byte("content"))
	})

	t.Run("a listing of several pages", func(t *testing.T) {
		b := fresh(t, usualLimits)
		var want []bucket.Object
		var names []string
		for i := range 1100 {
			name := fmt.Sprintf("log/%02d/%04d", i/400, i)
			want, names = append(want, bucket.Object{Name: name, Size: int64(i % 7)}), append(names, name)
		}
		var writers sync.WaitGroup
		for share := range slices.Chunk(want, 100) {
			writers.Go(func() {
				for _, object := range share {
					if err := create(t.Context(), b, object.Name, randomBytes(int(object.Size))); err != nil {
						t.Error(err)
					}
				}
			})
		}
		writers.Wait()
		for _, from := range []int{0, 1, 99, 100, 101, 400, 1099, 1100} {
			after := ""
			if from > 0 {
				after = names[from-1]
			}
			got, err := b.List(t.Context(), "", after, bucket.MaxPage)
			check(t, err)
			if diff := cmp.Diff(want[from:min(from+bucket.MaxPage, len(want))], append([]bucket.Object{}, got...)); diff != "" {
				t.Errorf("after %q: %s", after, diff)
			}
		}
		check(t, b.Delete(t.Context(), names[:bucket.MaxPage]))
		if diff := cmp.Diff(want[bucket.MaxPage:], must(b.List(t.Context(), "log/", "", bucket.MaxPage))); diff != "" {
			t.Error(diff)
		}
	})

	large := randomBytes(2*int(usualLimits.firstPart) + 1)
	t.Run("parts", func(t *testing.T) {
		b := fresh(t, usualLimits)
		check(t, stream(t.Context(), b, "large", large))
		wantError(t, stream(t.Context(), b, "large", large[1:]), fs.ErrExist, "CompleteMultipartUpload")
		wantContent(t, b, "large", large)
		broken := errors.New("the body is broken")
		wantError(t, b.Create(t.Context(), "broken", io.MultiReader(strings.NewReader(string(large)), iotest.ErrReader(broken)), -1), broken, "")
		_, err := read(t.Context(), b, "broken", 0)
		wantError(t, err, fs.ErrNotExist, "")
		if n := unfinished(t); n != 0 {
			t.Errorf("%d uploads were not aborted", n)
		}
	})

	t.Run("parts under faults", func(t *testing.T) {
		proxy := s3test.NewProxy(t, server.URL)
		s3test.Setenv(t, proxy.URL)
		b, content := fresh(t, usualLimits), large[:usualLimits.firstPart+1]
		for operation, kinds := range map[string][]s3test.Kind{
			"UploadPart":              {s3test.CutRequest, s3test.LateRequest, s3test.DropAnswer},
			"CompleteMultipartUpload": {s3test.CutRequest, s3test.LateRequest, s3test.DropAnswer, s3test.CutQuietly},
		} {
			for i, kind := range kinds {
				name := fmt.Sprintf("%s-%d", strings.ToLower(operation), i)
				proxy.Inflict(once(operation, kind))
				if err := stream(t.Context(), b, name, content); err != nil && !errors.Is(err, fs.ErrExist) {
					t.Fatalf("%s of %s: %v", kind, operation, err)
				}
				proxy.Settle()
				wantContent(t, b, name, content)
			}
		}
	})

	t.Run("an upload whose process died", func(t *testing.T) {
		eager := usualLimits
		eager.abandonedAfter = 0
		b := fresh(t, usualLimits)
		key := b.(*folder).root + "dead"
		id := must(server.Client.NewMultipartUpload(t.Context(), s3test.Bucket, key, minio.PutObjectOptions{}))
		must(server.Client.PutObjectPart(t.Context(), s3test.Bucket, key, id, 1, strings.NewReader("part"), 4, minio.PutObjectPartOptions{}))
		check(t, b.Sweep(t.Context()))
		if n := unfinished(t); n != 1 {
			t.Fatalf("%d uploads are left, want the young one", n)
		}
		check(t, openAt(t, s3test.Bucket+"/"+b.(*folder).root, eager).Sweep(t.Context()))
		if n := unfinished(t); n != 0 {
			t.Fatalf("%d uploads are left", n)
		}
	})

	t.Run("restores while old objects are deleted", func(t *testing.T) { testRestoresBesidePruning(t, server) })
	t.Run("a large database, and those that may not use its archive", func(t *testing.T) { testLargeDatabase(t, server) })

	for _, c := range []struct{ name, variable, value, bucket, want string }{
		{"a wrong access key", "AWS_ACCESS_KEY_ID", "UNKNOWNKEY", s3test.Bucket, "does not know the access key"},
		{"a wrong secret", "AWS_SECRET_ACCESS_KEY", "not-the-secret", s3test.Bucket, "the secret key is wrong"},
		{"a wrong secret and no region", "AWS_SECRET_ACCESS_KEY", "not-the-secret", s3test.Bucket, "the secret key is wrong"},
		{"a missing bucket", "AWS_SECRET_ACCESS_KEY", s3test.SecretKey, "missing", "the bucket does not exist"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Setenv(c.variable, c.value)
			if strings.HasSuffix(c.name, "no region") {
				t.Setenv("AWS_REGION", "")
			}
			for call, err := range everyCall(t.Context(), openAt(t, c.bucket+"/refused", usualLimits)) {
				// SeaweedFS takes a write to a missing bucket as a wish to make it, and denies that.
				denied := c.bucket != s3test.Bucket && call == "Create"
				if !errors.Is(err, bucket.ErrRefused) || !denied && !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), c.value) {
					t.Errorf("%s: got %v, want a refusal with %q", call, err, c.want)
				}
			}
		})
	}
}
