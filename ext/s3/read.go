package s3

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/minio/minio-go/v7"
)

var errUnsureLength = errors.New("the answer does not state its length, or is not the range that was asked for")

func (f *folder) Open(ctx context.Context, name string, offset int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if offset > 0 {
		options.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	body, object, header, err := f.client.GetObject(ctx, f.bucket, f.root+name, options)
	if err != nil {
		return nil, f.explain(ctx, "GetObject", err)
	}
	// net/http holds a body to its stated length, so with one no cut goes unseen. A server may ignore
	// Range, and send the whole object.
	end, wanted := offset+object.Size, ""
	if offset > 0 {
		wanted = fmt.Sprintf("bytes %d-%d/%d", offset, end-1, end)
	}
	if object.Size < 0 || header.Get("Content-Range") != wanted {
		_ = body.Close() // The error below says more.
		return nil, f.explain(ctx, "GetObject", errUnsureLength)
	}
	return download{body, ctx, f}, nil
}

// A download explains its errors. In particular, a cut is not io.ErrUnexpectedEOF, which would say that the object is too short.
type download struct {
	io.ReadCloser
	ctx    context.Context
	folder *folder
}

func (d download) Read(p []byte) (int, error) {
	n, err := d.ReadCloser.Read(p)
	if err != io.EOF { //nolint:errorlint // Only io.EOF itself is the end.
		err = d.folder.explain(d.ctx, "GetObject", err)
	}
	return n, err
}
