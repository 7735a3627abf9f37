package bucket_test

import (
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/settdb/sett/internal/archive/bucket"
	"github.com/settdb/sett/internal/archive/bucket/buckettest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFolder(t *testing.T, dir string) bucket.Bucket {
	b, _, err := bucket.Open((&url.URL{Scheme: "file", Path: filepath.ToSlash(dir)}).String())
	check(t, err)
	return b
}

func TestFolderKeepsTheContract(t *testing.T) {
	buckettest.Run(t, func(t *testing.T) bucket.Bucket { return openFolder(t, t.TempDir()) })
}

func TestMemoryKeepsTheContract(t *testing.T) {
	buckettest.Run(t, func(*testing.T) bucket.Bucket { return &buckettest.Memory{} })
}

func TestAnAbsentFolderIsNotAnEmptyOne(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "two", "levels, and a space")
	b := openFolder(t, dir)
	_, openErr := b.Open(ctx, "identity", 0)
	_, listErr := b.List(ctx, "data/", "", 1)
	for _, err := range []error{openErr, listErr, b.Create(ctx, "data/1", strings.NewReader("x"), 1), b.Delete(ctx, []string{"data/1"})} {
		if !errors.Is(err, bucket.ErrNoFolder) || errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v", err)
		}
	}
	check(t, b.Create(ctx, "identity", strings.NewReader("x"), 1))
	check(t, b.Create(ctx, "data/1", strings.NewReader("x"), 1))
	check(t, b.Delete(ctx, []string{"data/1"}))
	if _, err := os.Stat(filepath.Join(dir, "data")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a folder that was emptied is still there: %v", err)
	}
}

func TestSweepRemovesOnlyUploadsThatStoppedLongAgo(t *testing.T) {
	dir := t.TempDir()
	b := openFolder(t, dir)
	check(t, b.Create(t.Context(), "identity", strings.NewReader("x"), 1))
	killed, running := filepath.Join(dir, ".uploads", "1"), filepath.Join(dir, ".uploads", "2")
	check(t, errors.Join(os.WriteFile(killed, nil, 0o600), os.WriteFile(running, nil, 0o600)))
	check(t, os.Chtimes(killed, time.Time{}, time.Now().Add(-time.Hour)))
	check(t, b.Sweep(t.Context()))
	if left, _ := filepath.Glob(filepath.Join(dir, ".uploads", "*")); len(left) != 1 || left[0] != running {
		t.Errorf("%q are left", left)
	}
}

func TestBadURLsAreExplainedWithoutTheirSecrets(t *testing.T) {
	for address, want := range map[string]string{
		"s3://bucket/prefix":            "ext/s3",
		"gs://bucket":                   `unknown scheme "gs"`,
		"/a/path":                       "file:///path",
		"":                              "file:///path",
		"file:relative":                 "file:///path",
		"file://relative/path":          "three slashes",
		"file://":                       "three slashes",
		"s3://key:SECRET@bucket/prefix": "AWS variables",
		"s3://SECRET@bucket":            "AWS variables",
		"s3://key:SECRET/x@bucket":      "no credentials",
		"s3://key:12/SECRET@bucket":     "AWS variables",
		"s3://key:/SECRET@bucket":       "AWS variables",
		"s3://bucket?secret=SECRET":     "AWS variables",
		"s3://bucket#SECRET":            "AWS variables",
		"s3://key:SECRET%zz@bucket":     "no credentials",
		"key:SECRET@bucket":             "no credentials",
	} {
		_, shown, err := bucket.Open(address)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(shown+err.Error(), "SECRET") {
			t.Errorf("%q: shown as %q, with the error %v; want %q", address, shown, err, want)
		}
	}
}
