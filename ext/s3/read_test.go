package s3

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
	"github.com/settdb/sett/internal/s3test"
)

func TestContract(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket {
		medium := small
		medium.firstPart = 100_000
		return newRig(t, medium)
	})
}

// fill stores some empty objects, with neighbours that are not the bucket's.
func (r rig) fill(count int) (objects []bucket.Object) {
	r.fake.with(func() {
		for _, key := range []string{"da", "db", "db-2/x", "db/", "db/" + probeName, "db/log/", "db2/x"} {
			r.fake.objects[key] = nil
		}
		for i := range count {
			objects = append(objects, bucket.Object{Name: fmt.Sprintf("log/%04d", i)})
			r.fake.objects["db/"+objects[i].Name] = nil
		}
	})
	return objects
}

func TestListFillsItsPageFromShortOnes(t *testing.T) {
	r := newRig(t, small)
	all := r.fill(1200)
	for _, pageSize := range []int{1000, 333} {
		r.fake.with(func() { r.fake.pageSize = pageSize })
		first := must(r.List(t.Context(), "", "", bucket.MaxPage))
		rest := must(r.List(t.Context(), "log/", first[len(first)-1].Name, bucket.MaxPage))
		if diff := cmp.Diff([][]bucket.Object{all[:1000], all[1000:]}, [][]bucket.Object{first, rest}); diff != "" {
			t.Errorf("pages of %d: %s", pageSize, diff)
		}
	}
	r.fake.answer("ListObjectsV2", 1, 200, "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>a</NextContinuationToken></ListBucketResult>")
	if diff := cmp.Diff(all[:2], must(r.List(t.Context(), "", "", 2))); diff != "" {
		t.Errorf("after an empty page: %s", diff)
	}
}

func TestNoBadPagePassesForTheEnd(t *testing.T) {
	r := newRig(t, small)
	for _, page := range []string{
		"",
		"<html><body>Please log in.</body></html>",
		errorDocument("InternalError"),
		"<ListBucketResult><Contents><Key>db/log/2</Key></Contents>",
		"<ListBucketResult><IsTruncated>true</IsTruncated></ListBucketResult>",
		"<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken></ListBucketResult>",
		"<ListBucketResult><Contents><Key>db/log/3</Key></Contents><Contents><Key>db/log/2</Key></Contents></ListBucketResult>",
		"<ListBucketResult><Contents><Key>db/log/1</Key></Contents></ListBucketResult>",
		"<ListBucketResult><Contents><Key>x</Key></Contents></ListBucketResult>",
	} {
		r.fake.answer("ListObjectsV2", 10, 200, page)
		objects, err := r.List(t.Context(), "log/", "log/1", 10)
		if wantOutage(t, err); err == nil {
			t.Errorf("%s gave %v", page, objects)
		}
	}
}

func TestCutAndStalledAnswersFail(t *testing.T) {
	impatient := small
	impatient.stall = 50 * time.Millisecond
	for _, kind := range []s3test.Kind{s3test.CutAnswer, s3test.CutQuietly, s3test.StallRequest, s3test.StallAnswer} {
		t.Run(string(kind), func(t *testing.T) {
			r := newRig(t, impatient)
			r.fill(20)
			r.fake.with(func() { r.fake.objects["db/name"] = randomBytes(10_000) })
			r.proxy.Inflict(func(*http.Request) s3test.Fault { return s3test.Fault{Kind: kind, Size: 0.5} })
			for call, err := range everyCall(t.Context(), r) {
				if call != "Create" { // whose answer is all in its status
					wantOutage(t, err)
				}
			}
			_, err := read(t.Context(), r, "absent", 0)
			wantOutage(t, err)
			if kind == s3test.StallRequest {
				wantError(t, err, nil, "stalled")
			}
		})
	}
}

func TestASlowAnswerIsNoStall(t *testing.T) {
	impatient := small
	impatient.stall = 400 * time.Millisecond
	r := newRig(t, impatient)
	s3test.Setenv(t, serve(t, r.fake)) // The proxy would gather the whole answer first.
	r.fake.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		for i := 0; i < 50 && s3test.Operation(r) == "CompleteMultipartUpload"; i++ {
			fmt.Fprint(w, " ")
			w.(http.Flusher).Flush()
			time.Sleep(impatient.stall / 40)
		}
		return false
	}
	check(t, stream(t.Context(), openAt(t, s3test.Bucket, impatient), "name", randomBytes(150)))
}

func TestReadingFromAnOffset(t *testing.T) {
	r, content := newRig(t, small), randomBytes(50)
	check(t, create(t.Context(), r, "name", content))
	if diff := cmp.Diff(content[49:], must(read(t.Context(), r, "name", 49))); diff != "" {
		t.Error(diff)
	}
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		r.Header.Del("Range")
		return s3test.Fault{}
	})
	_, err := read(t.Context(), r, "name", 10)
	wantError(t, err, nil, "not the range")
}

func TestDeleteSeesFailuresInsideItsAnswer(t *testing.T) {
	r := newRig(t, small)
	failure := func(code string) error {
		r.fake.answer("DeleteObjects", 1, 200, "<DeleteResult><Deleted><Key>db/a</Key></Deleted><Error><Key>db/b</Key><Code>"+code+"</Code></Error></DeleteResult>")
		return r.Delete(t.Context(), []string{"a", "b"})
	}
	check(t, failure("NoSuchKey"))
	wantOutage(t, failure("InternalError"))
	wantError(t, failure("AccessDenied"), bucket.ErrRefused, "DeleteObjects")
	r.fake.answer("DeleteObjects", 1, 200, errorDocument("InternalError"))
	wantError(t, r.Delete(t.Context(), []string{"a"}), nil, "InternalError")
}
