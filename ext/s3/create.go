package s3

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/minio/minio-go/v7"

	"github.com/settdb/sett/internal/archive/bucket"
)

// probeName is the object on which checkConditions tries the server. It stays, and List leaves it out.
const probeName = ".conditional-write-probe"

// Create sends a body that is smaller than one part with one request, and a larger one in parts.
func (f *folder) Create(ctx context.Context, name string, body io.Reader, size int64) error {
	if err := f.checkConditions(ctx); err != nil {
		return err
	}
	source := &source{body: body, size: size}
	first, err := source.next(f.limits.firstPart)
	if err != nil {
		return err
	}
	if source.ended {
		return f.put(ctx, name, first)
	}
	return f.putInParts(ctx, name, first, source)
}

// checkConditions refuses a server that ignores If-None-Match, as older ones do. There, two
// databases could overwrite each other's objects. A server proves itself by refusing to create one name twice.
//
// Only one of a folder's callers tries that at a time. SeaweedFS keeps concurrent writes of one name waiting, for seconds each.
func (f *folder) checkConditions(ctx context.Context) error {
	select {
	case f.probing <- struct{}{}:
		defer func() { <-f.probing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if f.conditionsWork {
		return nil
	}
	for range 2 {
		err := f.put(ctx, probeName, []byte("Sett writes this object twice, to see that the server refuses the second write.\n"))
		if errors.Is(err, fs.ErrExist) {
			f.conditionsWork = true
			return nil
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the S3 server at %s ignores If-None-Match, so it could let one object overwrite another",
		bucket.ErrRefused, f.client.EndpointURL().Host)
}

// put answers 412 with fs.ErrExist. A 409 means that a concurrent request got in the way, and does not
// say that the object is there. So it is an ordinary failure, which the archive repeats.
func (f *folder) put(ctx context.Context, name string, content []byte) error {
	md5Base64, sha256Hex := checksums(content)
	_, err := f.client.PutObject(ctx, f.bucket, f.root+name, bytes.NewReader(content), int64(len(content)), md5Base64, sha256Hex, ifAbsent())
	return f.explain(ctx, "PutObject", err)
}

func ifAbsent() minio.PutObjectOptions {
	// The body's hash is signed as a whole, which every server understands, and not chunk by chunk.
	options := minio.PutObjectOptions{DisableContentSha256: true}
	options.SetMatchETagExcept("*")
	return options
}

// checksums let the server refuse a body that was changed on its way. A bucket with Object Lock demands the MD5.
func checksums(content []byte) (md5Base64, sha256Hex string) {
	short, long := md5.Sum(content), sha256.Sum256(content)
	return base64.StdEncoding.EncodeToString(short[:]), hex.EncodeToString(long[:])
}

// A source cuts a body into parts, and holds one at a time.
type source struct {
	body   io.Reader
	size   int64 // or -1 if it is not known
	read   int64
	ended  bool
	buffer bytes.Buffer
}

// next returns the next bytes, which are fewer than length only at the end. They are valid until the next call.
func (s *source) next(length int64) ([]byte, error) {
	room := length
	if s.size >= 0 {
		room = min(length, s.size)
	}
	s.buffer.Reset()
	s.buffer.Grow(int(room) + bytes.MinRead)
	// io.ReadFull would not do: it cannot tell a body that has ended from one that fails with io.ErrUnexpectedEOF.
	n, err := s.buffer.ReadFrom(io.LimitReader(s.body, length))
	s.read, s.ended = s.read+n, n < length
	if err == nil && s.ended && s.size >= 0 && s.read != s.size {
		err = fmt.Errorf("an object for S3 has %d bytes, and was to have %d", s.read, s.size)
	}
	return s.buffer.Bytes(), err
}
