package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/effort"
	"github.com/settdb/sett/internal/s3test"
)

// wantNothingKept checks that neither the object "name" nor an unfinished upload is there.
func (r rig) wantNothingKept(t *testing.T) {
	t.Helper()
	r.fake.with(func() {
		if _, stored := r.fake.objects["db/name"]; stored || len(r.fake.uploads) > 0 {
			t.Errorf("the object is stored: %t; unfinished uploads: %d", stored, len(r.fake.uploads))
		}
	})
}

func TestRequestsForEachSize(t *testing.T) {
	for size, parts := range map[int]int{0: 0, 99: 0, 100: 1, 101: 2, 200: 2, 250: 3} {
		for _, send := range []func(context.Context, bucket.Bucket, string, []byte) error{create, stream} {
			r, content := newRig(t, small), randomBytes(size)
			check(t, send(t.Context(), r, "name", content))
			want := map[string]int{"PutObject": 2 + 1} // The first two try the server's conditions.
			if parts > 0 {
				want = map[string]int{"PutObject": 2, "CreateMultipartUpload": 1, "UploadPart": parts, "CompleteMultipartUpload": 1}
			}
			if diff := cmp.Diff(want, r.proxy.Requests()); diff != "" {
				t.Errorf("%d bytes: %s", size, diff)
			}
			wantError(t, send(t.Context(), r, "name", randomBytes(size+1)), fs.ErrExist, "")
			wantContent(t, r, "name", content)
			check(t, r.Delete(t.Context(), []string{"name"}))
			r.wantNothingKept(t)
		}
	}
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	r := newRig(t, small)
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		r.Header.Del("If-None-Match")
		return s3test.Fault{}
	})
	for range 2 {
		wantError(t, create(t.Context(), r, "name", nil), bucket.ErrRefused, "ignores If-None-Match")
	}
	r.wantNothingKept(t)
}

func TestConcurrentFirstWritesTryTheServerOnce(t *testing.T) {
	r := newRig(t, small)
	var probes atomic.Int64
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		if strings.HasSuffix(r.URL.Path, probeName) {
			probes.Add(1)
		}
		return s3test.Fault{}
	})
	var writers sync.WaitGroup
	for i := range 8 {
		writers.Go(func() {
			if err := create(t.Context(), r, fmt.Sprint("name", i), nil); err != nil {
				t.Error(err)
			}
		})
	}
	if writers.Wait(); probes.Load() != 2 {
		t.Errorf("the probe was written %d times, want 2", probes.Load())
	}
}

func TestAWriteThatWaitsForAnothersProbeHeedsItsContext(t *testing.T) {
	r := newRig(t, small)
	arrived, release := make(chan struct{}), make(chan struct{})
	hold := sync.OnceFunc(func() { close(arrived); <-release })
	r.proxy.Inflict(func(*http.Request) s3test.Fault { hold(); return s3test.Fault{} })
	first := make(chan error, 1)
	go func() { first <- create(t.Context(), r, "first", nil) }()
	<-arrived
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	err := create(brief, r, "second", nil)
	close(release)
	wantError(t, err, context.DeadlineExceeded, "")
	check(t, <-first)
}

func TestAWriteWhoseAnswerWasLost(t *testing.T) {
	r := newRig(t, small)
	check(t, create(t.Context(), r, "first", nil))
	r.proxy.Inflict(once("PutObject", s3test.DropAnswer))
	wantOutage(t, create(t.Context(), r, "name", []byte("content")))
	wantError(t, create(t.Context(), r, "name", []byte("content")), fs.ErrExist, "")
	wantContent(t, r, "name", []byte("content"))
}

func TestABadBodyStoresNothing(t *testing.T) {
	r := newRig(t, small)
	for _, length := range []int{0, 50, 100, 250} {
		for _, failure := range []error{io.ErrUnexpectedEOF, errors.New("broken")} {
			body := io.MultiReader(bytes.NewReader(randomBytes(length)), iotest.ErrReader(failure))
			wantError(t, r.Create(t.Context(), "name", body, -1), failure, "")
		}
		wantError(t, r.Create(t.Context(), "name", bytes.NewReader(randomBytes(length)), int64(length+1)), nil, "was to have")
		r.wantNothingKept(t)
	}
}

func TestEachStepOfAnUploadIsRepeated(t *testing.T) {
	r, content := newRig(t, small), randomBytes(250)
	for _, operation := range []string{"CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"} {
		for i, kind := range s3test.PassingKinds[:effort.Pick(2, 3, len(s3test.PassingKinds))] {
			name := fmt.Sprint(operation, i)
			r.proxy.Inflict(once(operation, kind))
			if err := stream(t.Context(), r, name, content); !errors.Is(err, fs.ErrExist) {
				check(t, err)
			}
			r.proxy.Settle()
			wantContent(t, r, name, content)
		}
	}
}

func TestAnswersToACompletion(t *testing.T) {
	content := randomBytes(250)
	for name, body := range map[string]string{"an error": "\n " + errorDocument("InternalError"), "only white space": "  ", "half a result": "<CompleteMultipartUploadResult><Buck"} {
		t.Run("200 with "+name, func(t *testing.T) {
			r := newRig(t, small)
			r.fake.answer("CompleteMultipartUpload", 1, 200, body)
			check(t, stream(t.Context(), r, "name", content))
			wantContent(t, r, "name", content)
		})
	}
	t.Run("409", func(t *testing.T) {
		r := newRig(t, small)
		r.fake.answer("CompleteMultipartUpload", 1, 409, errorDocument("ConditionalRequestConflict"))
		wantOutage(t, stream(t.Context(), r, "name", content))
		r.wantNothingKept(t)
	})
	t.Run("the upload is gone", func(t *testing.T) {
		r := newRig(t, small)
		r.fake.answer("CompleteMultipartUpload", 1, 404, errorDocument("NoSuchUpload"))
		wantOutage(t, stream(t.Context(), r, "name", content))
	})
	t.Run("lost", func(t *testing.T) {
		r := newRig(t, small)
		r.proxy.Inflict(once("CompleteMultipartUpload", s3test.DropAnswer))
		wantError(t, stream(t.Context(), r, "name", content), fs.ErrExist, "")
		wantContent(t, r, "name", content)
		if r.proxy.Requests()["AbortMultipartUpload"] > 0 {
			t.Error("an upload was aborted that the server may have been completing")
		}
	})
}

func TestAFailedUploadIsAborted(t *testing.T) {
	r := newRig(t, small)
	r.fake.answer("UploadPart", 100, 400, errorDocument("IncompleteBody"))
	wantOutage(t, stream(t.Context(), r, "name", randomBytes(250)))
	if got := r.proxy.Requests()["UploadPart"]; got != tries {
		t.Errorf("the part was sent %d times, want %d", got, tries)
	}
	r.wantNothingKept(t)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		if s3test.Operation(r) != "UploadPart" {
			return s3test.Fault{}
		}
		cancel()
		return s3test.Fault{Kind: s3test.StallRequest}
	})
	wantError(t, stream(ctx, r, "name", randomBytes(250)), context.Canceled, "")
	r.wantNothingKept(t)
}

func TestAnUploadReadsOnlyOnePartAhead(t *testing.T) {
	r, body := newRig(t, small), bytes.NewReader(randomBytes(350))
	var unread []int
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		if s3test.Operation(r) == "UploadPart" {
			unread = append(unread, body.Len())
		}
		return s3test.Fault{}
	})
	check(t, r.Create(t.Context(), "name", body, -1))
	r.proxy.Inflict(nil)
	if diff := cmp.Diff([]int{250, 150, 50, 0}, unread); diff != "" {
		t.Error(diff)
	}
}

func TestPartsKeepToTheLimitsOfS3(t *testing.T) {
	var total int64
	for number := 1; number <= 10_000; number++ {
		size := partSize(usualLimits.firstPart, number)
		if total += size; size < 5<<20 || size > 256<<20 {
			t.Fatalf("part %d has %d bytes", number, size)
		}
	}
	if total != 1_528_000<<20 {
		t.Errorf("the largest object has %d MiB, which is not what the manual says", total>>20)
	}
	if !effort.Long() {
		return
	}
	tiny, fake := small, newFake()
	tiny.firstPart = 1
	s3test.Setenv(t, serve(t, fake))
	r, largest := rig{Bucket: openAt(t, s3test.Bucket+"/db", tiny), fake: fake}, randomBytes(int(total/usualLimits.firstPart))
	check(t, stream(t.Context(), r, "largest", largest))
	wantContent(t, r, "largest", largest)
	wantError(t, stream(t.Context(), r, "name", append(largest, 0)), bucket.ErrRefused, "10000 parts")
	r.wantNothingKept(t)
}

func TestSweepAbortsOnlyAbandonedUploadsOfItsOwn(t *testing.T) {
	r, now, old := newRig(t, small), time.Now(), time.Now().Add(-2*small.abandonedAfter)
	var want []string
	r.fake.with(func() {
		r.fake.pageSize = 2
		for _, u := range []struct {
			key     string
			started time.Time
			parts   []time.Time
			spared  bool
		}{
			{"db/young", now, nil, true},
			{"db/dead", old, nil, false},
			{"db/slow", old, []time.Time{old, old, now}, true},
			{"db/Film.mp4", old, nil, true},
			{"db2/dead", old, nil, true},
			{"db/undated", time.Time{}, nil, true},
			{"db/undated-and-dead", time.Time{}, []time.Time{old}, false},
		} {
			id := r.fake.startUpload(u.key, u.started)
			if r.fake.uploads[id].arrived = u.parts; u.spared {
				want = append(want, id)
			}
		}
	})
	check(t, r.Sweep(t.Context()))
	r.fake.with(func() {
		if diff := cmp.Diff(want, slices.Sorted(maps.Keys(r.fake.uploads))); diff != "" {
			t.Error(diff)
		}
	})
}
