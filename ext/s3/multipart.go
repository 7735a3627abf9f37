package s3

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
)

// A large object goes to S3 in numbered parts, and appears only when a last request completes the upload. That request
// carries the condition. Until an upload is completed or aborted, S3 keeps its parts and charges for them.

const (
	// maxParts is S3's limit.
	maxParts = 10_000
	// A body's length is not known ahead, so parts start small and double after each thousand, five times.
	// From 8 MiB, that holds at most 256 MiB in memory, and allows an object of 1,528,000 MiB.
	partsPerSize = 1000
	maxDoublings = 5

	// tries is how often one step of an upload is made, before all of the upload is given up.
	tries = 7
	// abortTime bounds the abort of a failed upload, which is made even if the context has ended.
	abortTime = time.Second
)

func partSize(first int64, number int) int64 {
	return first << min((number-1)/partsPerSize, maxDoublings)
}

// An upload is one object on its way, in parts.
type upload struct {
	*folder
	key, id string
	parts   []minio.CompletePart
	// unsettled says that a request to complete the upload got no clear answer, so that the server may be at it still.
	unsettled bool
}

func (f *folder) putInParts(ctx context.Context, name string, part []byte, rest *source) (err error) {
	u := &upload{folder: f, key: f.root + name}
	if err := u.persist(ctx, "CreateMultipartUpload", func() (err error) {
		u.id, err = f.client.NewMultipartUpload(ctx, f.bucket, u.key, minio.PutObjectOptions{})
		return err
	}); err != nil {
		return err
	}
	defer func() {
		// An abort frees the parts, and S3 does not promise what that does to a completion that is under way.
		// What is not aborted here, or fails to be, is left to Sweep.
		if err != nil && !u.unsettled {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTime)
			defer cancel()
			_ = u.persist(ctx, "AbortMultipartUpload", func() error { return f.client.AbortMultipartUpload(ctx, f.bucket, u.key, u.id) })
		}
	}()
	for len(part) > 0 {
		if err := u.send(ctx, part); err != nil {
			return err
		}
		if rest.ended {
			break
		}
		if part, err = rest.next(partSize(f.limits.firstPart, len(u.parts)+1)); err != nil {
			return err
		}
	}
	return u.complete(ctx)
}

func (u *upload) send(ctx context.Context, content []byte) error {
	number := len(u.parts) + 1
	if number > maxParts {
		return fmt.Errorf("%w: the object is too large for S3's limit of %d parts", bucket.ErrRefused, maxParts)
	}
	options := minio.PutObjectPartOptions{DisableContentSha256: true}
	options.Md5Base64, options.Sha256Hex = checksums(content)
	return u.persist(ctx, "UploadPart", func() error {
		part, err := u.client.PutObjectPart(ctx, u.bucket, u.key, u.id, number, bytes.NewReader(content), int64(len(content)), options)
		if err == nil {
			u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: part.ETag})
		}
		return err
	})
}

func (u *upload) complete(ctx context.Context) error {
	gone := false
	err := u.persist(ctx, "CompleteMultipartUpload", func() error {
		// minio-go finds the error that S3 may send after the status 200.
		_, err := u.client.CompleteMultipartUpload(ctx, u.bucket, u.key, u.id, u.parts, ifAbsent())
		status := statusOf(err)
		u.unsettled = u.unsettled || status < http.StatusBadRequest || status >= http.StatusInternalServerError
		gone = codeOf(err) == "NoSuchUpload"
		return err
	})
	if gone { // An earlier try may have completed it.
		if object, openErr := u.Open(ctx, u.key[len(u.root):], 0); openErr == nil {
			_ = object.Close() // Nothing was read.
			return fs.ErrExist
		}
	}
	return err
}

// persist repeats a step of an upload while its failure may pass, with pauses that double.
func (u *upload) persist(ctx context.Context, operation string, step func() error) error {
	for try, pause := 1, u.limits.firstPause; ; try, pause = try+1, 2*pause {
		failure := step()
		err := u.explain(ctx, operation, failure)
		// After a 409, S3 asks for a new upload.
		final := errors.Is(err, bucket.ErrRefused) || errors.Is(err, fs.ErrExist) ||
			statusOf(failure) == http.StatusConflict || codeOf(failure) == "ConditionalRequestConflict" || uploadIsGone(failure)
		if err == nil || final || try == tries {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

// uploadIsGone does not use codeOf, since minio-go rebuilds this error for an abort.
func uploadIsGone(err error) bool { return minio.ToErrorResponse(err).Code == "NoSuchUpload" }
