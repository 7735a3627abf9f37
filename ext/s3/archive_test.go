package s3

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett"
	"github.com/settdb/sett/internal/archive"
	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/s3test"
)

var (
	seed    = flag.Uint64("seed", 1, "chooses the proxy's faults and the moments to restore")
	moments = flag.Int("moments", 10, "to how many random moments a running database's archive is restored")
)

// A window is a database whose commit n adds row n and deletes row n-width. So its highest row says all that it must hold.
type window struct {
	*sett.DB
	width, rowSize int

	mu             sync.Mutex
	sent, answered []time.Time // of commit n, at n-1
}

func openWindow(t *testing.T, dsn string, width, rowSize int, options ...sett.Option) *window {
	db, err := sett.Open(dsn, options...)
	check(t, err)
	t.Cleanup(func() { _ = db.Close() }) // A test that cares closes it itself.
	must(db.Exec(t.Context(), "CREATE TABLE t (n INTEGER PRIMARY KEY, body BLOB)"))
	return &window{DB: db, width: width, rowSize: rowSize}
}

func (w *window) body(n int) []byte {
	body := make([]byte, w.rowSize)
	must(rand.NewChaCha8([32]byte{byte(n), byte(n >> 8), byte(n >> 16)}).Read(body))
	return body
}

func (w *window) commit(ctx context.Context) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := len(w.sent) + 1
	w.sent = append(w.sent, time.Now())
	defer func() { w.answered = append(w.answered, time.Now()) }()
	return w.Update(ctx, func(tx *sett.Tx) error {
		_, insertErr := tx.Exec(ctx, "INSERT INTO t VALUES (?, ?)", n, w.body(n))
		_, deleteErr := tx.Exec(ctx, "DELETE FROM t WHERE n = ?", n-w.width)
		return errors.Join(insertErr, deleteErr)
	})
}

// bounds returns the commits that were answered before a moment, and those that were sent before it.
func (w *window) bounds(moment time.Time) (least, most int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return sort.Search(len(w.answered), func(i int) bool { return w.answered[i].After(moment) }),
		sort.Search(len(w.sent), func(i int) bool { return w.sent[i].After(moment) })
}

// restore holds a restored copy against the model, and returns its last commit.
func (w *window) restore(t *testing.T, from sett.ArchiveSource) (last int, err error) {
	dir := filepath.Join(t.TempDir(), "copy")
	defer os.RemoveAll(dir)
	if _, err := sett.RestoreArchive(t.Context(), dir+"?sync=off", from); err != nil {
		return 0, err
	}
	db := must(sett.Open(dir + "?mode=ro"))
	defer db.Close()
	var count int
	check(t, db.QueryRow(t.Context(), "SELECT count(*), coalesce(max(n), 0) FROM t").Scan(&count, &last))
	if count != min(last, w.width) {
		t.Fatalf("the copy has %d rows up to %d", count, last)
	}
	for n := last - count + 1; n <= last; n++ {
		var body []byte
		if err := db.QueryRow(t.Context(), "SELECT body FROM t WHERE n = ?", n).Scan(&body); err != nil || !bytes.Equal(body, w.body(n)) {
			t.Fatalf("row %d of %d is wrong: %v", n, last, err)
		}
	}
	return last, nil
}

// testRestoresBesidePruning restores while the database runs, so that the oldest objects go even as they are being read.
func testRestoresBesidePruning(t *testing.T, server *s3test.Server) {
	const keep = 4 * time.Second
	proxy := s3test.NewProxy(t, server.URL)
	s3test.Setenv(t, proxy.URL)
	url := "s3://" + s3test.Bucket + "/running"
	w := openWindow(t, fmt.Sprintf("%s?sync=off&archive=%s&archive_keep=%v", t.TempDir(), url, keep), 10, 30_000)
	check(t, w.WaitForArchive(t.Context()))
	began := time.Now()
	proxy.Inflict(s3test.Randomly(*seed, 0.15))

	running, stop := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stop()
	writer.Go(func() {
		for ; running.Err() == nil; time.Sleep(20 * time.Millisecond) {
			if err := w.commit(context.WithoutCancel(running)); err != nil {
				t.Error(err)
				return
			}
		}
	})

	random, restored, expired := rand.New(rand.NewPCG(*seed, 1)), 0, 0
	for deadline := time.Now().Add(time.Duration(*moments) * time.Minute / 2); restored < *moments || expired == 0; {
		if time.Now().After(deadline) {
			t.Fatalf("only %d moments were restored and %d had expired: %+v", restored, expired, w.Stats())
		}
		// The moments reach back past the retention, to where the deletions are.
		until := time.Now()
		check(t, w.WaitForArchive(t.Context()))
		moment := until.Add(-time.Duration(random.Int64N(int64(min(2*keep, until.Sub(began))))))
		if confirmed := w.Stats().ArchivedUntil; moment.After(confirmed) {
			continue
		}
		last, err := w.restore(t, sett.ArchiveSource{URL: url, At: moment})
		switch least, most := w.bounds(moment); {
		case errors.Is(err, archive.ErrOutside) && time.Since(moment) > keep:
			expired++
		case err != nil || last < least || last > most:
			t.Fatalf("seed %d: a restore to %v ago has commit %d (%v), want %d to %d", *seed, time.Since(moment), last, err, least, most)
		default:
			restored++
		}
		if random.IntN(3) == 0 {
			least, _ := w.bounds(until)
			if last, err := w.restore(t, sett.ArchiveSource{URL: url}); err != nil || last < least {
				t.Fatalf("seed %d: the latest commit is %d (%v), although %d was confirmed", *seed, last, err, least)
			}
		}
	}
	t.Logf("%d moments restored, %d expired; requests: %v; faults: %v", restored, expired, proxy.Requests(), proxy.Faults())
}

// testLargeDatabase has a checkpoint of several parts.
func testLargeDatabase(t *testing.T, server *s3test.Server) {
	proxy := s3test.NewProxy(t, server.URL)
	s3test.Setenv(t, proxy.URL)
	dir, url := t.TempDir(), "s3://"+s3test.Bucket+"/large"
	w := openWindow(t, dir, 100, 500_000)
	for range 40 {
		check(t, w.commit(t.Context()))
	}
	check(t, w.Close())

	proxy.Inflict(s3test.Randomly(*seed, 0.25))
	w.DB = must(sett.Open(dir + "?archive=" + url))
	defer w.Close()
	check(t, w.commit(t.Context()))
	check(t, w.WaitForArchive(t.Context()))
	proxy.Inflict(nil)
	check(t, w.Close())
	proxy.Inflict(s3test.Randomly(*seed, 0.25))
	if last, err := w.restore(t, sett.ArchiveSource{URL: url}); last != 41 || proxy.Requests()["UploadPart"] < 3 {
		t.Fatalf("restored commit %d (%v), after %v", last, err, proxy.Requests())
	}
	proxy.Inflict(nil)
	proxy.Settle()

	stored := func() (objects []string) {
		for object := range server.Client.ListObjectsIter(t.Context(), s3test.Bucket, minio.ListObjectsOptions{Prefix: "large/", Recursive: true}) {
			check(t, object.Err)
			objects = append(objects, fmt.Sprint(object.Key, object.ETag, object.LastModified))
		}
		return objects
	}
	before := stored()
	var log bytes.Buffer
	refuse := func(dsn string, want error) {
		t.Helper()
		db, err := sett.Open(dsn, sett.WithLogger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
		if wantError(t, err, want, "s3://"); err == nil {
			check(t, db.Close())
		}
		fmt.Fprintln(&log, err)
	}
	refuse(t.TempDir()+"?archive="+url, archive.ErrForeign)
	refuse(t.TempDir()+"?archive=s3://missing/large&archive_restore=on", bucket.ErrRefused)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
	refuse(dir+"?archive="+url, bucket.ErrRefused)
	refuse(t.TempDir()+"?archive_restore=on&archive="+url, bucket.ErrRefused)
	if diff := cmp.Diff(before, stored()); diff != "" {
		t.Errorf("a refused database has changed the archive: %s", diff)
	}
	for _, secret := range []string{s3test.AccessKey, s3test.SecretKey, "not-the-secret"} {
		if strings.Contains(log.String(), secret) {
			t.Errorf("%q is in %s", secret, &log)
		}
	}
}

// TestRequestsOfADatabase holds the manual's counts, since S3 charges for each request.
func TestRequestsOfADatabase(t *testing.T) {
	r := newRig(t, small)
	w := openWindow(t, t.TempDir()+"?sync=off&archive=s3://"+s3test.Bucket+"/db&archive_keep=1h", 10, 10)
	check(t, w.WaitForArchive(t.Context()))
	for r.proxy.Requests()["ListMultipartUploads"] == 0 { // which ends a look for old objects
		time.Sleep(5 * time.Millisecond)
	}
	var operations []string
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		operations = append(operations, s3test.Operation(r))
		return s3test.Fault{}
	})
	for range 3 {
		check(t, w.commit(t.Context()))
		check(t, w.WaitForArchive(t.Context()))
	}
	r.proxy.Inflict(nil)
	if diff := cmp.Diff([]string{"PutObject", "PutObject", "PutObject"}, operations); diff != "" {
		t.Errorf("three segments: %s", diff)
	}
	check(t, w.Close())

	// With so short a retention, an idle database looks for old objects all the time.
	var looks [][]string
	operations = nil
	done := make(chan struct{})
	r.proxy.Inflict(func(r *http.Request) s3test.Fault {
		if operations = append(operations, s3test.Operation(r)); s3test.Operation(r) == "ListMultipartUploads" {
			if looks, operations = append(looks, operations), nil; len(looks) == 2 {
				close(done)
			}
		}
		return s3test.Fault{}
	})
	db := must(sett.Open(t.TempDir() + "?sync=off&archive=s3://" + s3test.Bucket + "/idle&archive_keep=100ms"))
	<-done
	r.proxy.Inflict(nil)
	check(t, db.Close())
	if len(looks[1]) > 12 || slices.Contains(looks[1], "PutObject") {
		t.Errorf("a look for old objects took %v", looks[1])
	}
}
