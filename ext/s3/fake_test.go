package s3

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/xml"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/settdb/sett/internal/s3test"
)

// A fake is an S3 server in memory, written from S3's reference. It checks no signature, and allows parts of any size.
type fake struct {
	mu sync.Mutex
	// intercept may answer a request in the fake's place.
	intercept func(http.ResponseWriter, *http.Request) (answered bool)
	pageSize  int
	objects   map[string][]byte
	uploads   map[string]*fakeUpload
	lastID    int
}

type fakeUpload struct {
	key     string
	started time.Time
	parts   map[int][]byte
	arrived []time.Time // of the parts
}

func newFake() *fake {
	return &fake{pageSize: 1000, objects: map[string][]byte{}, uploads: map[string]*fakeUpload{}}
}

// with lets a test look at the fake or change it.
func (f *fake) with(use func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	use()
}

// answer has the next few requests for an operation answered with a status and a body.
func (f *fake) answer(operation string, times, status int, body string) {
	f.with(func() {
		f.intercept = func(w http.ResponseWriter, r *http.Request) bool {
			if s3test.Operation(r) != operation || times == 0 {
				return false
			}
			times--
			w.WriteHeader(status)
			fmt.Fprint(w, body)
			return true
		}
	})
}

func errorDocument(code string) string {
	return "<Error><Code>" + code + "</Code><Message>Something is wrong.</Message></Error>"
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprint(w, errorDocument(code))
}

func (f *fake) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.intercept != nil && f.intercept(w, r) {
		return
	}
	name, key, _ := strings.Cut(r.URL.Path[1:], "/")
	query, operation, sum := r.URL.Query(), s3test.Operation(r), md5.Sum(body)
	id := query.Get("uploadId")
	_, exists := f.objects[key]
	switch {
	case err != nil:
		refuse(w, 400, "IncompleteBody")
	case name != s3test.Bucket:
		refuse(w, 404, "NoSuchBucket")
	case r.Method == http.MethodPut && r.Header.Get("Content-MD5") != base64.StdEncoding.EncodeToString(sum[:]):
		refuse(w, 400, "BadDigest")
	case query.Has("uploadId") && f.uploads[id] == nil:
		refuse(w, 404, "NoSuchUpload")
	case r.Header.Get("If-None-Match") == "*" && exists:
		refuse(w, 412, "PreconditionFailed")
	case operation == "GetObject" && !exists:
		refuse(w, 404, "NoSuchKey")
	case operation == "GetObject":
		http.ServeContent(w, r, "", time.Now(), bytes.NewReader(f.objects[key]))
	case operation == "PutObject":
		f.objects[key] = body
	case operation == "GetBucketLocation":
		fmt.Fprint(w, "<LocationConstraint>eu-north-1</LocationConstraint>")
	case operation == "ListObjectsV2":
		f.list(w, query.Get("prefix"), max(query.Get("start-after"), query.Get("continuation-token")), must(strconv.Atoi(query.Get("max-keys"))))
	case operation == "DeleteObjects":
		f.delete(w, body)
	case operation == "CreateMultipartUpload":
		fmt.Fprintf(w, "<InitiateMultipartUploadResult><UploadId>%s</UploadId></InitiateMultipartUploadResult>", f.startUpload(key, time.Now()))
	case operation == "UploadPart":
		f.uploads[id].parts[must(strconv.Atoi(query.Get("partNumber")))] = body
		f.uploads[id].arrived = append(f.uploads[id].arrived, time.Now())
		w.Header().Set("ETag", fmt.Sprintf(`"%x"`, sum))
	case operation == "CompleteMultipartUpload":
		f.complete(w, id, body)
	case operation == "AbortMultipartUpload":
		delete(f.uploads, id)
		w.WriteHeader(204)
	case operation == "ListMultipartUploads":
		f.listUploads(w, query.Get("prefix"), query.Get("upload-id-marker"))
	case operation == "ListParts":
		f.listParts(w, f.uploads[id].arrived, must(strconv.Atoi(query.Get("part-number-marker"))))
	default:
		refuse(w, 501, "NotImplemented")
	}
}

func (f *fake) list(w io.Writer, prefix, after string, limit int) {
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(f.objects)), func(key string) bool { return key <= after || !strings.HasPrefix(key, prefix) })
	fmt.Fprint(w, "<ListBucketResult>")
	if limit = min(limit, f.pageSize); len(keys) > limit {
		keys = keys[:limit]
		fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextContinuationToken>%s</NextContinuationToken>", keys[limit-1])
	}
	for _, key := range keys {
		fmt.Fprintf(w, "<Contents><Key>%s</Key><Size>%d</Size></Contents>", key, len(f.objects[key]))
	}
	fmt.Fprint(w, "</ListBucketResult>")
}

func (f *fake) delete(w http.ResponseWriter, body []byte) {
	var request struct{ Object []struct{ Key string } }
	if xml.Unmarshal(body, &request) != nil || len(request.Object) == 0 || len(request.Object) > 1000 {
		refuse(w, 400, "MalformedXML")
		return
	}
	fmt.Fprint(w, "<DeleteResult>")
	for _, object := range request.Object {
		delete(f.objects, object.Key)
		fmt.Fprintf(w, "<Deleted><Key>%s</Key></Deleted>", object.Key)
	}
	fmt.Fprint(w, "</DeleteResult>")
}

func (f *fake) startUpload(key string, at time.Time) (id string) {
	f.lastID++
	id = fmt.Sprintf("upload-%05d", f.lastID)
	f.uploads[id] = &fakeUpload{key: key, started: at, parts: map[int][]byte{}}
	return id
}

func (f *fake) complete(w http.ResponseWriter, id string, body []byte) {
	var request struct {
		Part []struct {
			PartNumber int
			ETag       string
		}
	}
	if xml.Unmarshal(body, &request) != nil || len(request.Part) > 10_000 {
		refuse(w, 400, "MalformedXML")
		return
	}
	var content []byte
	for _, listed := range request.Part {
		part := f.uploads[id].parts[listed.PartNumber]
		if strings.Trim(listed.ETag, `"`) != fmt.Sprintf("%x", md5.Sum(part)) {
			refuse(w, 400, "InvalidPart")
			return
		}
		content = append(content, part...)
	}
	f.objects[f.uploads[id].key] = content
	delete(f.uploads, id)
	fmt.Fprintf(w, "  \n<CompleteMultipartUploadResult><Bucket>%s</Bucket></CompleteMultipartUploadResult>", s3test.Bucket)
}

func (f *fake) listUploads(w io.Writer, prefix, after string) {
	ids := slices.DeleteFunc(slices.Sorted(maps.Keys(f.uploads)), func(id string) bool { return id <= after || !strings.HasPrefix(f.uploads[id].key, prefix) })
	fmt.Fprint(w, "<ListMultipartUploadsResult>")
	if len(ids) > f.pageSize {
		ids = ids[:f.pageSize]
		last := ids[len(ids)-1]
		fmt.Fprintf(w, "<IsTruncated>true</IsTruncated><NextKeyMarker>%s</NextKeyMarker><NextUploadIdMarker>%s</NextUploadIdMarker>", f.uploads[last].key, last)
	}
	for _, id := range ids {
		fmt.Fprintf(w, "<Upload><Key>%s</Key><UploadId>%s</UploadId><Initiated>%s</Initiated></Upload>", f.uploads[id].key, id, f.uploads[id].started.Format(time.RFC3339Nano))
	}
	fmt.Fprint(w, "</ListMultipartUploadsResult>")
}

func (f *fake) listParts(w io.Writer, arrived []time.Time, after int) {
	end := min(after+f.pageSize, len(arrived))
	fmt.Fprintf(w, "<ListPartsResult><IsTruncated>%t</IsTruncated><NextPartNumberMarker>%d</NextPartNumberMarker>", end < len(arrived), end)
	for _, at := range arrived[after:end] {
		fmt.Fprintf(w, "<Part><LastModified>%s</LastModified></Part>", at.Format(time.RFC3339Nano))
	}
	fmt.Fprint(w, "</ListPartsResult>")
}
