package s3

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
)

// archiveName fits the names of bucket.Bucket, so that Sweep spares most uploads of other programs under the same prefix.
var archiveName = regexp.MustCompile(`^[a-z0-9/-]+$`)

// Sweep aborts the uploads that have long had no new part. S3 does not say whether their process lives, so only time can tell.
func (f *folder) Sweep(ctx context.Context) error {
	for afterKey, afterID := "", ""; ; {
		page, err := f.client.ListMultipartUploads(ctx, f.bucket, f.root, afterKey, afterID, "", bucket.MaxPage)
		if err != nil {
			return f.explain(ctx, "ListMultipartUploads", err)
		}
		for _, u := range page.Uploads {
			if name, inside := strings.CutPrefix(u.Key, f.root); inside && archiveName.MatchString(name) {
				if err := f.abortIfAbandoned(ctx, u); err != nil {
					return err
				}
			}
		}
		if !page.IsTruncated || page.NextKeyMarker == afterKey && page.NextUploadIDMarker == afterID {
			return nil
		}
		afterKey, afterID = page.NextKeyMarker, page.NextUploadIDMarker
	}
}

func (f *folder) abortIfAbandoned(ctx context.Context, u minio.ObjectMultipartInfo) error {
	active := u.Initiated // SeaweedFS leaves this out. With no part either, the upload may be new, and holds nothing.
	for after, more := 0, true; more; {
		page, err := f.client.ListObjectParts(ctx, f.bucket, u.Key, u.UploadID, after, bucket.MaxPage)
		if uploadIsGone(err) {
			return nil
		}
		if err != nil {
			return f.explain(ctx, "ListParts", err)
		}
		for _, part := range page.ObjectParts {
			if part.LastModified.After(active) {
				active = part.LastModified
			}
		}
		after, more = page.NextPartNumberMarker, page.IsTruncated && page.NextPartNumberMarker > after
	}
	if active.IsZero() || time.Since(active) < f.limits.abandonedAfter {
		return nil
	}
	if err := f.client.AbortMultipartUpload(ctx, f.bucket, u.Key, u.UploadID); !uploadIsGone(err) {
		return f.explain(ctx, "AbortMultipartUpload", err)
	}
	return nil
}
