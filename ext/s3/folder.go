package s3

import (
	"context"
	"fmt"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
)

// A folder is a bucket.Bucket: the keys of one S3 bucket that start with root.
type folder struct {
	client       *minio.Core
	transport    transport
	bucket, root string
	limits       limits

	// probing has room for one caller of checkConditions, and guards conditionsWork.
	probing        chan struct{}
	conditionsWork bool
}

func (f *folder) List(ctx context.Context, prefix, after string, limit int) ([]bucket.Object, error) {
	// One more is asked for, since the first page at the top also has probeName.
	options := minio.ListObjectsOptions{Prefix: f.root + prefix, Recursive: true, MaxKeys: min(limit+1, bucket.MaxPage), FetchOwner: new(false)}
	if after != "" {
		options.StartAfter = f.root + after
	}
	var page []bucket.Object
	last := options.StartAfter
	// S3 may end a page early, even with no key in it. The iterator goes on until a page says that it is the last.
	for object := range f.client.ListObjectsIter(ctx, f.bucket, options) {
		if object.Err != nil {
			return nil, f.explain(ctx, "ListObjectsV2", object.Err)
		}
		if object.Key <= last || !strings.HasPrefix(object.Key, options.Prefix) {
			return nil, fmt.Errorf("S3's ListObjectsV2 at %s: the keys are out of order, or not those that were asked for", f.client.EndpointURL().Host)
		}
		last = object.Key
		// A key that ends with a slash is how a console shows an empty folder.
		if name := object.Key[len(f.root):]; name != probeName && !strings.HasSuffix(object.Key, "/") {
			page = append(page, bucket.Object{Name: name, Size: object.Size})
		}
		if len(page) == limit {
			return page, nil
		}
	}
	if err := ctx.Err(); err != nil { // The iterator ends without a word when its context does.
		return nil, err
	}
	return page, nil
}

func (f *folder) Delete(ctx context.Context, names []string) error {
	objects := func(yield func(minio.ObjectInfo) bool) {
		for _, name := range names {
			if !yield(minio.ObjectInfo{Key: f.root + name}) {
				return
			}
		}
	}
	results, err := f.client.RemoveObjectsWithIter(ctx, f.bucket, objects, minio.RemoveObjectsOptions{})
	if err != nil {
		return f.explain(ctx, "DeleteObjects", err)
	}
	for result := range results {
		err := result.Err
		if failure, ok := err.(minio.ErrorResponse); ok && failure.StatusCode == 0 { //nolint:errorlint // A wrapped one is of the whole request.
			err = errorInsideOK(failure.Code) // the failure of one key
		}
		if err != nil && codeOf(err) != "NoSuchKey" {
			return f.explain(ctx, "DeleteObjects", err)
		}
	}
	return ctx.Err() // As in List.
}

func (f *folder) Close() error {
	f.transport.CloseIdleConnections()
	return nil
}
